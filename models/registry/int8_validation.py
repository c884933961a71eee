"""Compares a network's int8 and fp32 values on this machine, for `Precision=auto`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from models.bundled import BUNDLED_WEIGHTS
from models.bundled.sample_positions import sample_positions
from models.factory import get_onnx_path, open_network
from models.labelled_positions import read_labelled_positions
from models.network import Scores, ValueArray
from models.options import NetworkOptions, count_available_cores
from models.registry.selection import select_leela_mode
from models.runtime.conversion_cache import get_int8_marker_path
from models.runtime.errors import QuantizationUnsupportedError
from models.runtime.session import ExecutionConfig, RuntimePrecision

GAME_POSITION_COUNT = 120
MOVE_COUNT = 3  # The bundled network's best, since only errors among those change the move.
MAX_SIZE_RATIO = 0.6  # Convolutions stay in fp32, so a residual network gains nothing.
MAX_MEAN_ERROR = 0.006
MAX_MEAN_LOSS = 0.0007
STANDARD_ERROR_COUNT = 2  # Each mean must be this far below its maximum.


class Int8ValidationResult(NamedTuple):
    errors: ValueArray  # For each position, the mean error in win probability.
    losses: ValueArray  # For each position, the regret of int8's move by the fp32 preferences.

    @property
    def is_approved(self) -> bool:
        return all(
            sample.mean() + STANDARD_ERROR_COUNT * sample.std() / len(sample) ** 0.5 <= maximum
            for sample, maximum in ((self.errors, MAX_MEAN_ERROR), (self.losses, MAX_MEAN_LOSS))
        )

    def __str__(self) -> str:
        return (
            f"On {len(self.errors)} positions int8 differs from fp32 by {self.errors.mean():.4f} "
            f"on average and its choices lose {self.losses.mean():.4f}, so precision auto will "
            f"use {'int8' if self.is_approved else 'fp32'} on the CPU."
        )


def validate_int8(path: Path) -> Int8ValidationResult:
    """The positions differ from those on which `get_onnx_path` calibrates int8."""
    int8_size, fp32_size = (get_onnx_path(path, p).stat().st_size for p in ("int8", "fp32"))
    if int8_size > MAX_SIZE_RATIO * fp32_size:
        raise QuantizationUnsupportedError(f"{path} has too few matrices to gain from int8.")
    labelled = [board for index, (board, _) in enumerate(read_labelled_positions()) if index % 3]
    bundled_network, cases = open_network(BUNDLED_WEIGHTS, ExecutionConfig()), []
    for board in (*sample_positions(GAME_POSITION_COUNT), *labelled):
        moves = list(board.legal_moves)
        order = np.argsort(-bundled_network.compute_prior(board, moves).values)
        cases.append((board, [moves[index] for index in order[:MOVE_COUNT]]))

    def score_cases(precision: RuntimePrecision) -> list[Scores]:
        config = ExecutionConfig(precision=precision, worker_count=count_available_cores())
        # Local, so that one network is in memory at a time.
        network = open_network(path, config, select_leela_mode(NetworkOptions(), path))
        progress = tqdm(cases, desc=f"Checking {precision}", leave=False, disable=None)
        return [network.score_moves(board, moves) for board, moves in progress]

    pairs = list(zip(score_cases("int8"), score_cases("fp32"), strict=True))
    result = Int8ValidationResult(
        errors=np.array([np.abs(int8.values - fp32.values).mean() for int8, fp32 in pairs]),
        losses=np.array([_compute_regret(*pair) for pair in pairs]),
    )
    if result.is_approved:
        get_int8_marker_path(path).touch()
    return result


def _compute_regret(int8: Scores, fp32: Scores) -> float:
    return float(fp32.preferences.max() - fp32.preferences[int8.preferences.argmax()])
