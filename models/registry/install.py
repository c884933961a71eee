"""Installs a network atomically, after it has loaded and evaluated a position."""

import shutil
from pathlib import Path

import chess

from common.atomic_write import write_atomically
from common.errors import OneplyError
from models.factory import open_network
from models.network import Network
from models.options import count_available_cores
from models.runtime.session import ExecutionConfig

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


def install_network(source: Path, target: Path, *, is_checkpoint: bool, name: str = "") -> str:
    """Convert or move `source` to `target`, and return the network's first move in SAN."""
    with write_atomically(target) as temporary_path:
        if is_checkpoint:
            _convert_checkpoint(source, temporary_path)
        else:
            shutil.move(source, temporary_path)
        network = open_network(
            temporary_path, ExecutionConfig(worker_count=count_available_cores())
        )
        _check_published_values(network, name)
        return _select_first_move(network)


def _convert_checkpoint(source: Path, target: Path) -> None:
    from models.deepmind.checkpoint import open_checkpoint  # These need the export extra.
    from models.deepmind.graph import build_model
    from models.runtime.quantization import save_model

    with open_checkpoint(source, temporary_directory=target.parent) as checkpoint:
        save_model(build_model(checkpoint), target)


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
    return board.san(moves[network.evaluate(board, moves).argmax()])
