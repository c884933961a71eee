"""The text of a game, in training and in play: SAN and single spaces, as in `e4 e5 Nf3`."""

from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from pathlib import Path

import chess

from common.pgn import read_entries


def is_standard_start(board: chess.Board) -> bool:
    return board.epd() == chess.Board().epd()


def convert_to_san(board: chess.Board, moves: Iterable[chess.Move]) -> list[str]:
    """Push `moves` onto `board`, up to the first null move, and return their SAN."""
    return [board.san_and_push(move) for move in takewhile(bool, moves)]


def read_san_games(path: Path, report_error: Callable[[str], None]) -> Iterator[list[str]]:
    """Yield the SAN of each game that has moves and starts from the standard position."""
    for entry in read_entries(path):
        if entry.error:
            report_error(entry.error)
        if entry.game is None:
            continue
        if not is_standard_start(board := entry.game.board()):
            report_error(f"{entry.location}: move text needs the standard start position")
        elif words := convert_to_san(board, entry.game.mainline_moves()):
            yield words


def join_moves(words: Iterable[str]) -> str:
    return " ".join(words)
