"""Reading puzzles from a CSV file with the columns Moves, and FEN or PGN; Rating is optional."""

import csv
import math
import re
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import chess

from common.errors import OneplyError
from common.fen import parse_fen, push_uci_move
from common.pgn import read_game
from common.text_files import TextSource, get_source_name, read_lines

DELIMITERS = ",;\t|"
MAX_HEADER_LINE_NUMBER = 20
MAX_HEADER_LENGTH = 10_000
MIN_RATING, MAX_RATING = 100, 5000

_MOVES_REGEX = re.compile(r"[a-h][1-8][a-h][1-8][qrbn]? [a-h][1-8][a-h][1-8]", re.IGNORECASE)
_THOUSANDS_REGEX = re.compile(r"\A(\d)[,.'\s](\d{3})\Z")  # As a decimal, it would be out of range.


@dataclass(frozen=True)
class Puzzle:
    board: chess.Board  # With the solver to move.
    line: list[chess.Move]  # The solver's moves, and the replies between them.
    rating: float | None
    ends_in_mate: bool
    puzzle_id: str | None


def read_puzzles(source: TextSource, report_bad_row: Callable[[str], None]) -> Iterator[Puzzle]:
    """Lazily yield the valid puzzles, and call `report_bad_row` for every other row."""
    name, lines = get_source_name(source), read_lines(source)
    reader = _RowReader(lines, name)
    while True:
        try:
            if (row := reader.read_row()) is None:
                return
            puzzle = _parse_puzzle(row) if row else None
        except _RowError as error:
            report_bad_row(f"{name}, line {reader.line_number}: {error}")
            continue
        if puzzle:
            yield puzzle


class _RowError(Exception):
    """An error that affects one row only."""


class _RowReader:
    """A CSV reader that resumes at the next line when a stray quote merges several rows."""

    def __init__(self, lines: Iterator[str], source_name: str) -> None:
        self._lines = lines
        self._pending_lines: deque[str] = deque()
        self._row_lines: list[str] = []
        self.line_number, self._delimiter, self._columns = _find_header(lines, source_name)
        self.line_number += 1  # The first line of the current row.

    def read_row(self) -> dict[str, str] | None:
        """Return the next row, {} for a blank row or a repeated header, or None at the end."""
        self.line_number += len(self._row_lines)
        self._row_lines = []
        try:
            cells = _parse_cells(self._iterate_lines(), self._delimiter)
        except csv.Error as error:
            self._unread_continuation_lines()
            raise _RowError(f"malformed CSV, such as an unclosed quote: {error}") from error
        if not self._row_lines:
            return None
        if len(self._row_lines) > 1 and self._contains_other_rows(cells):
            self._unread_continuation_lines()
            raise _RowError("unclosed quote: the cell continues into the next row")
        if any(map(_MOVES_REGEX.match, cells[len(self._columns) :])):
            raise _RowError(f"{len(cells)} cells, but the header has {len(self._columns)}")
        if not any(cells) or [cell.lower() for cell in cells] == self._columns:
            return {}
        return dict(zip(self._columns, cells, strict=False))

    def _iterate_lines(self) -> Iterator[str]:
        while (
            line := self._pending_lines.popleft() if self._pending_lines else next(self._lines, "")
        ):
            self._row_lines.append(line)
            yield line

    def _unread_continuation_lines(self) -> None:
        self._pending_lines.extendleft(reversed(self._row_lines[1:]))
        del self._row_lines[1:]

    def _contains_other_rows(self, cells: list[str]) -> bool:
        return len(cells) > len(self._columns) or any(
            _MOVES_REGEX.match(part.strip('" '))
            for cell in cells
            if "\n" in cell and self._delimiter in cell
            for part in re.split(f"[\n{self._delimiter}]", cell)
        )


def _parse_cells(lines: Iterator[str], delimiter: str) -> list[str]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(reader, [])]


def _find_header(lines: Iterator[str], source_name: str) -> tuple[int, str, list[str]]:
    """Return the header's line number, the delimiter and the lowercase column names."""
    for line_number, line in enumerate(islice(lines, MAX_HEADER_LINE_NUMBER), 1):
        for delimiter in DELIMITERS:
            columns = _parse_cells(iter([line[:MAX_HEADER_LENGTH].lower()]), delimiter)
            if "moves" in columns and {"fen", "pgn"} & set(columns):
                return line_number, delimiter, columns
    raise OneplyError(
        f"{source_name} has no header row with the columns Moves, and FEN or PGN, "
        f"in its first {MAX_HEADER_LINE_NUMBER} lines."
    )


def _parse_puzzle(row: dict[str, str]) -> Puzzle:
    moves = row.get("moves", "").split()
    try:
        board = _parse_start_position(row)
        for move in moves:
            push_uci_move(board, move)
    except OneplyError as error:
        raise _RowError(error) from error
    if not moves or len(moves) % 2:
        raise _RowError("Moves must be the opponent's move and then the solution, in UCI")
    ends_in_mate = board.is_checkmate()
    line = [board.pop() for _ in moves[1:]][::-1]
    rating = _parse_rating(row.get("rating", ""))
    return Puzzle(board, line, rating, ends_in_mate, row.get("puzzleid") or None)


def _parse_start_position(row: dict[str, str]) -> chess.Board:
    if not row.get("pgn"):
        return parse_fen(row.get("fen", ""))
    try:
        return read_game(row["pgn"]).end().board()  # With its history, as in the paper.
    except OneplyError as error:
        raise _RowError(f"PGN {error}") from error


def _parse_rating(text: str) -> float | None:
    if not text:
        return None
    try:
        rating = float(_THOUSANDS_REGEX.sub(r"\1\2", text))
    except ValueError:
        rating = math.nan
    if not MIN_RATING <= rating <= MAX_RATING:
        raise _RowError(
            f"Rating must be a plain number from {MIN_RATING} to {MAX_RATING}, not {text[:20]!r}"
        )
    return rating
