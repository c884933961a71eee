"""Positions of Stockfish's games, from level to won, each with Stockfish's score.

`python -m benchmarks.calibration_positions` made the file.
"""

from pathlib import Path

import chess


def read_labelled_positions() -> list[tuple[chess.Board, int]]:
    """Return each board, and its centipawns for the side to move."""
    lines = Path(__file__).with_suffix(".epd").read_text().splitlines()
    entries = map(chess.Board.from_epd, lines)
    return [(board, int(str(operations["ce"]))) for board, operations in entries]
