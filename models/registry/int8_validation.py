"""Compares a network's int8 and fp32 values on this machine, for `Precision=auto`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from models.bundled import BUNDLED_WEIGHTS
from models.bundled.sample_positions import sample_positions
from models.factory import open_network
from models.options import count_available_cores
from models.runtime.conversion_cache import get_int8_marker_path
from models.runtime.session import ExecutionConfig

POSITION_COUNT = 48
MOVE_COUNT = 4  # The bundled network's best, since only errors among those change the move.
MAX_MEAN_ERROR = 0.004
MAX_MEAN_LOSS = 0.0005


class Int8ValidationResult(NamedTuple):
    mean_error: float  # In win probability, over all the moves compared.
    mean_loss: float  # The regret of int8's best move, by the fp32 values.

    @property
    def is_approved(self) -> bool:
        return self.mean_error <= MAX_MEAN_ERROR and self.mean_loss <= MAX_MEAN_LOSS

    def __str__(self) -> str:
        return (
            f"On {POSITION_COUNT} positions int8 differs from fp32 by {self.mean_error:.4f} on "
            f"average and its choices lose {self.mean_loss:.4f}, so precision auto will "
            f"use {'int8' if self.is_approved else 'fp32'} on the CPU."
        )


def validate_int8(path: Path) -> Int8ValidationResult:
    bundled_network = open_network(BUNDLED_WEIGHTS, ExecutionConfig())
    cases = []
    for board in sample_positions(POSITION_COUNT):
        moves = list(board.legal_moves)
        order = np.argsort(-bundled_network.evaluate(board, moves))
        cases.append((board, [moves[index] for index in order[:MOVE_COUNT]]))

    def evaluate_cases(config: ExecutionConfig) -> list[np.ndarray]:
        network = open_network(path, config)  # Local, so that one is in memory at a time.
        progress = tqdm(cases, desc=f"Checking {config.precision}", leave=False, disable=None)
        return [network.evaluate(board, moves) for board, moves in progress]

    int8_values = evaluate_cases(
        ExecutionConfig(precision="int8", worker_count=count_available_cores())
    )
    fp32_values = evaluate_cases(ExecutionConfig(worker_count=count_available_cores()))
    losses = [
        fp32.max() - fp32[int8.argmax()]
        for int8, fp32 in zip(int8_values, fp32_values, strict=True)
    ]
    result = Int8ValidationResult(
        mean_error=float(np.abs(np.concatenate(int8_values) - np.concatenate(fp32_values)).mean()),
        mean_loss=float(np.mean(losses)),
    )
    if result.is_approved:
        get_int8_marker_path(path).touch()
    return result
