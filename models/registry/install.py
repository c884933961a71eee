"""Installs a network, provided that it loads and evaluates a position."""

import shutil
from pathlib import Path

import chess

from common.errors import OneplyError
from common.files import write_atomically
from models.factory import open_network
from models.network import Network
from models.options import NetworkOptions, count_available_cores
from models.registry.selection import select_leela_mode
from models.runtime.conversion_cache import get_derived_directory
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


def install_checkpoint(source: Path, target: Path, name: str = "") -> str:
    """Convert DeepMind's checkpoint `source`, and return the network's first move in SAN."""
    with write_atomically(target) as temporary_path:
        _convert_checkpoint(source, temporary_path)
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


def _open_on_every_core(path: Path) -> Network:
    config = ExecutionConfig(worker_count=count_available_cores())
    return open_network(path, config, select_leela_mode(NetworkOptions(), path))


def _convert_checkpoint(source: Path, target: Path) -> None:
    from models.deepmind.checkpoint import open_checkpoint  # These need the export extra.
    from models.deepmind.graph import build_model
    from models.runtime.precision import save_model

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
    return board.san(moves[network.score_moves(board, moves).preferences.argmax()])
