"""Positions for calibration, checks, timings and openings: seeded games, and a labeled file."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import chess
import numpy as np

from common.sampling import sample_index
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.network import BundledActionValueNetwork
from models.runtime.session import ExecutionConfig, OnnxSession

TEMPERATURE = 0.015


def sample_games(plies: int, seed: int = 0) -> Iterator[chess.Board]:
    """Yield unfinished games of `plies` plies, indefinitely."""
    network = BundledActionValueNetwork(OnnxSession(BUNDLED_WEIGHTS, ExecutionConfig()))
    rng = np.random.default_rng(seed)
    while True:
        board = chess.Board()
        while board.ply() < plies and (moves := list(board.legal_moves)):
            board.push(moves[sample_index(network.evaluate(board, moves), TEMPERATURE, rng)])
        if not board.is_game_over():
            yield board


def sample_positions(count: int, seed: int = 0) -> list[chess.Board]:
    """Return every fifth position of games of 40 moves, with its history."""

    def generate_positions() -> Iterator[chess.Board]:
        for game in sample_games(80, seed):
            board = chess.Board()
            for move in game.move_stack:
                board.push(move)
                if board.ply() % 5 == 0:
                    yield board.copy()

    return list(itertools.islice(generate_positions(), count))


def read_labeled_positions() -> list[tuple[chess.Board, int]]:
    """Return positions from level to won, with Stockfish's centipawns for the side to move.

    `python -m benchmarks.calibration_positions` made the file.
    """
    lines = Path(__file__).with_suffix(".epd").read_text().splitlines()
    entries = map(chess.Board.from_epd, lines)
    return [(board, int(str(operations["ce"]))) for board, operations in entries]
