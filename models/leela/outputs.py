"""Runs a Leela session on unrelated positions, and reads its value head."""

import math
from collections.abc import Sequence

import chess
import numpy as np

from models.leela import INPUT, VALUE, WDL
from models.leela.encoder import encode_position
from models.network import ValueArray
from models.runtime.session import OnnxSession, Tensors

MAX_BATCH_SIZE = 8
MIN_PROBABILITY = 1e-7  # Keeps every logit finite.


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
