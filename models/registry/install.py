"""Installs a network if it loads and evaluates a position, and approves int8 if it is accurate."""

import shutil
from pathlib import Path
from typing import NamedTuple

import chess
import numpy as np
from tqdm import tqdm

from common.errors import OneplyError
from common.files import write_atomically
from models.bundled import BUNDLED_WEIGHTS
from models.factory import get_onnx_path, open_network
from models.network import Network, Scores, ValueArray
from models.options import NetworkOptions, count_available_cores
from models.registry.selection import select_leela_mode
from models.runtime.conversion_cache import get_derived_directory, get_int8_marker_path
from models.runtime.session import ExecutionConfig, QuantizationUnsupportedError, RuntimePrecision
from models.sample_positions import read_labeled_positions, sample_positions

# From DeepMind's own engine, as published in CrispStrobe/CrispChess (CC-BY-4.0 weights).
PUBLISHED_VALUES = {
    "9M": [
        (chess.STARTING_FEN, "e2e4", 0.533794),
        (chess.STARTING_FEN, "g2g4", 0.411762),
        ("6k1/5ppp/8/8/8/8/5PPP/3R2K1 w - - 0 1", "d1d5", 0.909777),
        ("rnbqkbnr/ppp1p1pp/8/3pPp2/8/8/PPPP1PPP/RNBQKBNR w KQkq f6 0 3", "d2d4", 0.610665),
    ]
}
PUBLISHED_TOLERANCE = 0.001

GAME_POSITION_COUNT = 120
VALIDATED_MOVE_COUNT = 3  # The bundled network's best: only errors among those change the move.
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


def install_checkpoint(source: Path, target: Path, name: str = "") -> str:
    """Convert DeepMind's checkpoint `source`, and return the network's first move in SAN."""
    from models.deepmind.export import build_model, open_checkpoint  # It needs the export extra.
    from models.runtime.precision import save_model

    with write_atomically(target) as temporary_path:
        with open_checkpoint(source, temporary_directory=temporary_path.parent) as checkpoint:
            save_model(build_model(checkpoint), temporary_path)
        network = _open_on_every_core(temporary_path)
        _check_published_values(network, name)
        return _select_first_move(network)


def install_lc0_file(source: Path, target: Path) -> str:
    """Move `source` to `target`, convert it, and return the network's first move in SAN."""
    source.replace(target)  # The derived files are keyed by this path.
    try:
        return _select_first_move(_open_on_every_core(target))
    except BaseException:
        shutil.rmtree(get_derived_directory(target), ignore_errors=True)
        target.unlink()
        raise


def validate_int8(path: Path) -> Int8ValidationResult:
    """The positions differ from those on which `get_onnx_path` calibrates int8."""
    int8_size, fp32_size = (get_onnx_path(path, p).stat().st_size for p in ("int8", "fp32"))
    if int8_size > MAX_SIZE_RATIO * fp32_size:
        raise QuantizationUnsupportedError(f"{path} has too few matrices to gain from int8.")
    labeled = [board for index, (board, _) in enumerate(read_labeled_positions()) if index % 3]
    bundled_network, cases = open_network(BUNDLED_WEIGHTS, ExecutionConfig()), []
    for board in (*sample_positions(GAME_POSITION_COUNT), *labeled):
        moves = list(board.legal_moves)
        order = np.argsort(-bundled_network.compute_prior(board, moves).values)
        cases.append((board, [moves[index] for index in order[:VALIDATED_MOVE_COUNT]]))

    def score_cases(precision: RuntimePrecision) -> list[Scores]:
        network = _open_on_every_core(path, precision)  # One network is in memory at a time.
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


def _open_on_every_core(path: Path, precision: RuntimePrecision = "fp32") -> Network:
    config = ExecutionConfig(precision=precision, worker_count=count_available_cores())
    return open_network(path, config, select_leela_mode(NetworkOptions(), path))


def _check_published_values(network: Network, name: str) -> None:
    for fen, move, published in PUBLISHED_VALUES.get(name, ()):
        (value,) = network.evaluate(chess.Board(fen), [chess.Move.from_uci(move)])
        if abs(value - published) > PUBLISHED_TOLERANCE:
            raise OneplyError(
                f"This is not {name}, and was discarded: it gives {move} {value:.4f} in {fen}, "
                f"where the published value is {published:.4f}."
            )


def _select_first_move(network: Network) -> str:
    board = chess.Board()
    moves = list(board.legal_moves)
    return board.san(moves[network.score_moves(board, moves).preferences.argmax()])


def _compute_regret(int8: Scores, fp32: Scores) -> float:
    return float(fp32.preferences.max() - fp32.preferences[int8.preferences.argmax()])
