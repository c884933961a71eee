"""The start positions of a match: seeded, or from a PGN or EPD file. They are produced lazily."""

import itertools
import logging
import random
import threading
from collections.abc import Iterator
from pathlib import Path

import chess
import chess.pgn

from common.epd import detect_epd, read_epd
from common.errors import OneplyError
from common.pgn import read_entries
from engine.safeguards.draw_rules import is_game_over
from models.bundled.sample_positions import sample_games

logger = logging.getLogger(__name__)

SEED = 0
SEEDED_PLIES = 8
MAX_CONSECUTIVE_DUPLICATES = 10  # Then the seeded openings get one move longer.
MAX_PLIES_WITH_RESULT = 32  # Opening books often keep the Result tag of the game that they cut.


class OpeningCycle:
    """A thread-safe cache of `boards`, which starts again from the first when they run out."""

    def __init__(self, boards: Iterator[chess.Board]) -> None:
        self._source = boards
        self._boards: list[chess.Board] = []
        self._lock = threading.Lock()

    def get_opening(self, index: int) -> chess.Board:
        with self._lock:
            self._boards += itertools.islice(self._source, max(index + 1 - len(self._boards), 0))
            return self._boards[index % len(self._boards)].copy()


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


class OpeningFile:
    """Skips invalid entries and finished games, and logs each."""

    def __init__(self, path: Path, chess960: bool) -> None:
        self.skipped_count = 0
        self._path, self._chess960 = path, chess960

    def read_openings(self) -> Iterator[chess.Board]:
        has_opening = False
        for location, board, has_ended in self._read_positions():
            if board.chess960 and not self._chess960:
                raise OneplyError(f"{location} is a Chess960 game. Pass --chess960 to play it.")
            if has_ended or is_game_over(board):
                self._skip_entry(f"{location}: the game is already over, so it is not an opening")
            elif not all(board.move_stack):
                self._skip_entry(f"{location}: an opening cannot contain a null move")
            else:
                has_opening = True
                yield board
        if not has_opening:
            raise OneplyError(f"{self._path} contains no playable opening.")

    def _read_positions(self) -> Iterator[tuple[str, chess.Board, bool]]:
        is_epd, source = detect_epd(self._path)
        if is_epd:
            for record in read_epd(source, self._skip_entry, chess960=self._chess960):
                yield f"{self._path}, line {record.line_number}", record.board, False
            return
        for entry in read_entries(source, chess960=self._chess960):
            if entry.game is not None:
                board = entry.game.end().board()
                yield entry.location, board, _has_ended(entry.game.headers, len(board.move_stack))
            elif entry.error:
                self._skip_entry(entry.error)

    def _skip_entry(self, message: str) -> None:
        if "--chess960" in message:  # From `parse_fen`: the flag is missing, so nothing is played.
            raise OneplyError(message)
        self.skipped_count += 1
        logger.warning(message)


def _has_ended(headers: chess.pgn.Headers, ply_count: int) -> bool:
    """Whether the game ended by resignation, agreement or time, which its position cannot show."""
    has_result = headers["Result"] in ("1-0", "0-1", "1/2-1/2")
    return has_result and (ply_count > MAX_PLIES_WITH_RESULT or "Termination" in headers)
