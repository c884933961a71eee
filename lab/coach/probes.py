"""Linear probes from the bundled network's activations to concepts, trained on first use."""

import logging
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import chess
import numpy as np
from numpy.typing import NDArray

from engine.profile.features import FEATURES, extract_features
from lab.coach.cache import ArrayCache, hash_file
from lab.coach.concepts import CONCEPTS, label_concepts
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.activations import ActivationReader
from models.network import logit

logger = logging.getLogger(__name__)

FloatArray = NDArray[np.float64]

CACHE_VERSION = 2  # Increment it when a concept's rule or the training changes.
SELF_PLAY_POSITION_COUNT = 5000
MAX_GAME_PLIES = 110
SAMPLING_TEMPERATURE = 0.1  # In logits of win probability.
LABELED_MOVE_COUNT = 5  # The best moves of each position.
MAX_EXAMPLES_PER_CONCEPT = 350
REGULARIZATION = 100.0  # The L2 penalty, on standardized inputs.
_FORCING_INDICES = [list(FEATURES).index(name) for name in ("capture", "check", "threat")]


class ProbeExample(NamedTuple):
    board: chess.Board
    move: chess.Move


class Probes(NamedTuple):
    """Logistic regressions on standardized inputs, each with its two classes weighted equally."""

    means: FloatArray
    deviations: FloatArray
    weights: FloatArray  # [len(CONCEPTS), input_size]
    intercepts: FloatArray

    def standardize(self, inputs: FloatArray) -> FloatArray:
        return (inputs - self.means) / self.deviations

    def compute_logits(self, inputs: FloatArray) -> FloatArray:
        logits: FloatArray = self.standardize(inputs) @ self.weights.T + self.intercepts
        return logits


def load_probes(reader: ActivationReader) -> Probes:
    """The cache key has the network's hash, so another bundled network gets probes of its own."""

    def compute_table() -> FloatArray:
        logger.warning("Training the concept probes. This happens once.")
        examples = generate_examples(reader)
        probes = fit_probes(embed_examples(reader, examples), label_examples(examples))
        rows = np.vstack([probes.means, probes.deviations, probes.weights])
        return np.column_stack([rows, [0, 0, *probes.intercepts]])

    cache = ArrayCache("probes", CACHE_VERSION, hash_file(BUNDLED_WEIGHTS))
    table = cache.load_or_compute(CONCEPTS, compute_table)
    return Probes(table[0, :-1], table[1, :-1], table[2:, :-1], table[2:, -1])


def embed_examples(reader: ActivationReader, examples: Sequence[ProbeExample]) -> FloatArray:
    return np.array([reader.compute_pooled(*example).ravel() for example in examples], np.float64)


def label_examples(examples: Sequence[ProbeExample]) -> NDArray[np.bool_]:
    return np.array([label_concepts(*example) for example in examples])


def fit_probes(
    inputs: FloatArray, labels: NDArray[np.bool_], regularization: float = REGULARIZATION
) -> Probes:
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(inputs)
    standardized = scaler.transform(inputs)
    model = LogisticRegression(alpha=regularization, class_weight="balanced", max_iter=1000)
    rows = np.array(
        [np.append(model.fit(standardized, y).coef_, model.intercept_) for y in labels.T]
    )
    return Probes(scaler.mean_, scaler.scale_, rows[:, :-1], rows[:, -1])


def generate_examples(reader: ActivationReader) -> list[ProbeExample]:
    """Good moves from seeded self-play. Rare concepts are kept and frequent ones are sampled."""
    generator = random.Random(0)
    strata = defaultdict(list)
    for board, moves in _generate_positions(reader, generator):
        is_forcing = extract_features(board, moves, None)[:, _FORCING_INDICES].any(axis=1)
        for move, is_forcing_move in zip(moves, is_forcing, strict=True):
            # Without forcing moves as negatives, the fork probe would detect any threat.
            default = "forcing" if is_forcing_move else "quiet"
            stratum = next(compress(CONCEPTS, label_concepts(board, move)), default)
            strata[stratum].append(ProbeExample(board, move))
    return [
        example
        for name, examples in strata.items()
        for example in generator.sample(
            examples, min(len(examples), MAX_EXAMPLES_PER_CONCEPT * (1 if name in CONCEPTS else 2))
        )
    ]


def _generate_positions(
    reader: ActivationReader, generator: random.Random
) -> Iterator[tuple[chess.Board, list[chess.Move]]]:
    board = chess.Board()
    for _ in range(SELF_PLAY_POSITION_COUNT):
        if board.ply() >= MAX_GAME_PLIES or board.is_game_over():
            board.reset()
        moves = list(board.legal_moves)
        logits = logit(reader.single_row_network.evaluate(board, moves).clip(1e-6, 1 - 1e-6))
        best_moves = [moves[index] for index in np.argsort(-logits)[:LABELED_MOVE_COUNT]]
        yield board.copy(stack=False), best_moves
        weights = np.exp((logits - logits.max()) / SAMPLING_TEMPERATURE)
        board.push(generator.choices(moves, weights.tolist())[0])
