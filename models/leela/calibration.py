"""Maps a Leela network's expected score to the common scale, which is Stockfish's centipawns.

Each network has its own curve: T1 is three times as steep as that scale, and Maia far less so. The
curve matches the quantiles of its advantages in labelled positions to those of the labels.
"""

from typing import NamedTuple

import numpy as np

from common.score_conversion import LOGITS_PER_CENTIPAWN
from models.labelled_positions import read_labelled_positions
from models.leela.outputs import compute_win_probabilities, evaluate_positions
from models.network import ValueArray, logit, sigmoid
from models.runtime.session import OnnxSession

KNOT_COUNT = 5
MAX_SLOPE = 4  # Only an untrained network reaches it.
MAX_RAW_LOGIT, MAX_LOGIT = 17.0, 12.0  # The last knot, which is beyond any output.


class Calibration(NamedTuple):
    """A piecewise linear function of the logit, symmetric about 0."""

    raw_logits: list[float]
    logits: list[float]

    def apply(self, raw_values: ValueArray) -> ValueArray:
        raw_logits = logit(raw_values)
        return sigmoid(np.sign(raw_logits) * np.interp(abs(raw_logits), *self))


def fit_calibration(session: OnnxSession) -> Calibration:
    boards, centipawns = zip(*read_labelled_positions(), strict=True)
    raw_logits = logit(compute_win_probabilities(evaluate_positions(session, boards)))
    labels = LOGITS_PER_CENTIPAWN * np.array(centipawns)
    x, y = (_compute_quantile_means(abs(values)) for values in (raw_logits, labels))
    x = x + np.arange(len(x)) * 1e-6  # Strictly increasing, even for a constant output.
    y = np.minimum(y, MAX_SLOPE * x)
    return Calibration([*x.tolist(), MAX_RAW_LOGIT], [*y.tolist(), MAX_LOGIT])


def _compute_quantile_means(values: ValueArray) -> ValueArray:
    return np.array([0, *(part.mean() for part in np.array_split(np.sort(values), KNOT_COUNT))])
