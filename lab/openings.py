"""The start positions of a match: seeded, or from a PGN or EPD file. They are produced lazily."""

import itertools
import random
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import chess
import chess.pgn

from common.epd import detect_epd, read_epd
from common.errors import OneplyError
from common.fen import Chess960RequiredError
from common.pgn import read_entries
from engine.safeguards.draw_rules import is_game_over
from models.sample_positions import sample_games

SEED = 0
SEEDED_PLIES = 8
MAX_CONSECUTIVE_DUPLICATES = 10  # Then the seeded openings get one move longer.
PRELOADED_OPENING_COUNT = 200  # Read from a file before the first game, to show its errors early.
MAX_PLIES_WITH_RESULT = 32  # Opening books often keep the Result tag of the game that they cut.


def load_openings(
    path: Path | None, chess960: bool, game_count: int, report_skipped: Callable[[str], None]
) -> Callable[[int], chess.Board]:
    """Return a thread-safe function from an index to an opening. It wraps around at the end."""
    source = read_openings(path, chess960, report_skipped) if path else generate_openings(chess960)
    boards: list[chess.Board] = []
    lock = threading.Lock()

    def get_opening(index: int) -> chess.Board:
        with lock:
            boards.extend(itertools.islice(source, max(index + 1 - len(boards), 0)))
            return boards[index % len(boards)].copy()

    if path:
        get_opening(min((game_count - 1) // 2, PRELOADED_OPENING_COUNT - 1))
    return get_opening


def generate_openings(chess960: bool) -> Iterator[chess.Board]:
    """Distinct positions, the same in every run."""
    if chess960:
        yield from map(chess.Board.from_chess960_pos, random.Random(SEED).sample(range(960), 960))
        return
    seen_positions = set()
    for plies in itertools.count(SEEDED_PLIES, 2):
        duplicate_count = 0
        for board in sample_games(plies, SEED):
            if (position := board.epd()) not in seen_positions:
                seen_positions.add(position)
                duplicate_count = 0
                yield board
            elif (duplicate_count := duplicate_count + 1) >= MAX_CONSECUTIVE_DUPLICATES:
                break


def read_openings(
    path: Path, chess960: bool, report_skipped: Callable[[str], None]
) -> Iterator[chess.Board]:
    """Call `report_skipped` for each invalid entry and each finished game."""
    has_opening = False
    for location, board, has_ended in _read_positions(path, chess960, report_skipped):
        if board.chess960 and not chess960:
            raise OneplyError(f"{location} is a Chess960 game. Pass --chess960 to play it.")
        if has_ended or is_game_over(board):
            report_skipped(f"{location}: the game is already over, so it is not an opening")
        elif not all(board.move_stack):
            report_skipped(f"{location}: an opening cannot contain a null move")
        else:
            has_opening = True
            yield board
    if not has_opening:
        raise OneplyError(f"{path} contains no playable opening.")


def _read_positions(
    path: Path, chess960: bool, report_skipped: Callable[[str], None]
) -> Iterator[tuple[str, chess.Board, bool]]:
    is_epd, source = detect_epd(path)
    if is_epd:
        for record in read_epd(
            source, report_skipped, chess960=chess960, fatal_errors=(Chess960RequiredError,)
        ):
            yield f"{path}, line {record.line_number}", record.board, False
        return
    for entry in read_entries(source, chess960=chess960):
        if entry.game is not None:
            board = entry.game.end().board()
            yield entry.location, board, _has_ended(entry.game.headers, len(board.move_stack))
        elif entry.error_type is Chess960RequiredError:
            raise OneplyError(entry.error)
        elif entry.error:
            report_skipped(entry.error)


def _has_ended(headers: chess.pgn.Headers, ply_count: int) -> bool:
    """Whether the game ended by resignation, agreement or time, which its position cannot show."""
    has_result = headers["Result"] in ("1-0", "0-1", "1/2-1/2")
    return has_result and (ply_count > MAX_PLIES_WITH_RESULT or "Termination" in headers)
