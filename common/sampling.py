"""Temperature sampling."""

import numpy as np
from numpy.typing import ArrayLike


def sample_index(scores: ArrayLike, temperature: float, rng: np.random.Generator) -> int:
    """Draw an index from the softmax of `scores / temperature`. A temperature of 0 is argmax."""
    scores = np.asarray(scores)
    return int(np.argmax(scores + rng.gumbel(size=len(scores)) * temperature))  # Gumbel-max trick.
