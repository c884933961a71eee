"""A Leela network's expected score, and its map to the common scale of Stockfish's centipawns.

Each network has its own curve: T1 is three times as steep as that scale, and Maia far less so. The
curve matches the quantiles of its advantages in labeled positions to those of the labels.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import chess
import numpy as np

from common.score_conversion import LOGITS_PER_CENTIPAWN
from models.leela import INPUT, VALUE, WDL
from models.leela.encoder import encode_position
from models.network import ValueArray, logit, sigmoid
from models.runtime.session import OnnxSession, Tensors
from models.sample_positions import read_labeled_positions

KNOT_COUNT = 5
MAX_SLOPE = 4  # Only an untrained network reaches it.
MAX_RAW_LOGIT, MAX_LOGIT = 17.0, 12.0  # The last knot, which is beyond any output.
MAX_BATCH_SIZE = 8
MIN_PROBABILITY = 1e-7  # Keeps every logit finite.


class Calibration(NamedTuple):
    """A piecewise linear function of the logit, symmetric about 0."""

    raw_logits: list[float]
    logits: list[float]

    def apply(self, raw_values: ValueArray) -> ValueArray:
        raw_logits = logit(raw_values)
        return sigmoid(np.sign(raw_logits) * np.interp(abs(raw_logits), *self))


def fit_calibration(session: OnnxSession) -> Calibration:
    boards, centipawns = zip(*read_labeled_positions(), strict=True)
    raw_logits = logit(compute_win_probabilities(evaluate_positions(session, boards)))
    labels = LOGITS_PER_CENTIPAWN * np.array(centipawns)
    x, y = (_compute_quantile_means(abs(values)) for values in (raw_logits, labels))
    x = x + np.arange(len(x)) * 1e-6  # Strictly increasing, even for a constant output.
    y = np.minimum(y, MAX_SLOPE * x)
    return Calibration([*x.tolist(), MAX_RAW_LOGIT], [*y.tolist(), MAX_LOGIT])


def compute_win_probabilities(outputs: Tensors) -> ValueArray:
    """The expected score of each row's side to move."""
    if WDL in outputs:
        wdl = outputs[WDL].astype(np.float64)
        # Dividing by the sum keeps the precision of a small loss probability.
        probabilities = wdl @ np.array([1, 0.5, 0]) / wdl.sum(axis=1)
    else:
        probabilities = (1 + outputs[VALUE][:, 0].astype(np.float64)) / 2
    return np.asarray(probabilities.clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))


def evaluate_positions(session: OnnxSession, boards: Sequence[chess.Board]) -> Tensors:
    """Return the concatenated outputs, with one row for each of `boards`."""
    planes = np.concatenate([encode_position(board) for board in boards])
    batch_size = session.fixed_batch_size or min(
        math.ceil(len(boards) / session.config.worker_count), MAX_BATCH_SIZE
    )
    starts = range(0, len(boards), batch_size)
    runs = session.run([{INPUT: planes[start : start + batch_size]} for start in starts])
    return {name: np.concatenate([run[name] for run in runs])[: len(boards)] for name in runs[0]}


def _compute_quantile_means(values: ValueArray) -> ValueArray:
    return np.array([0, *(part.mean() for part in np.array_split(np.sort(values), KNOT_COUNT))])
