"""Reading puzzles from a CSV file with the columns Moves, and FEN or PGN; Rating is optional."""

import csv
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, tee

import chess

from common.errors import OneplyError
from common.fen import parse_fen, push_uci_move
from common.pgn import read_game
from common.text_files import TextSource, get_source_name, read_text_lines

DELIMITERS = ",;\t|"
MAX_HEADER_LINE_NUMBER = 20
MIN_RATING, MAX_RATING = 100, 5000


@dataclass(frozen=True)
class Puzzle:
    board: chess.Board  # With the solver to move.
    line: list[chess.Move]  # The solver's moves, and the replies between them.
    rating: float | None
    ends_in_mate: bool
    puzzle_id: str | None


def read_puzzles(source: TextSource, report_bad_row: Callable[[str], None]) -> Iterator[Puzzle]:
    """Lazily yield the valid puzzles, and call `report_bad_row` for every other row."""
    name, lines = get_source_name(source), read_text_lines(source)
    header_line_number, delimiter, columns = _find_header(lines, name)
    for line_offset, cells in _read_rows(lines, delimiter):
        try:
            if isinstance(cells, csv.Error):
                raise OneplyError(f"malformed CSV, such as an unclosed quote: {cells}")
            if any(cells):
                yield _parse_puzzle(dict(zip(columns, cells, strict=False)))
        except OneplyError as error:
            report_bad_row(f"{name}, line {header_line_number + line_offset}: {error}")


def _find_header(lines: Iterator[str], source_name: str) -> tuple[int, str, list[str]]:
    """Return the header's line number, the delimiter and the lowercase column names."""
    for line_number, line in enumerate(islice(lines, MAX_HEADER_LINE_NUMBER), 1):
        for delimiter in DELIMITERS:
            _, cells = next(_read_rows(iter([line.lower()]), delimiter), (0, []))
            if isinstance(cells, list) and "moves" in cells and {"fen", "pgn"} & set(cells):
                return line_number, delimiter, cells
    raise OneplyError(
        f"{source_name} has no header row with the columns Moves, and FEN or PGN, "
        f"in its first {MAX_HEADER_LINE_NUMBER} lines."
    )


def _read_rows(lines: Iterator[str], delimiter: str) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """Yield each row with the number of its first line. After an error, resume at the next line."""
    line_number = 1
    while True:
        lines, lookahead = tee(lines)
        reader = csv.reader(lookahead, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            if (cells := next(reader, None)) is None:
                return
            yield line_number, [cell.strip() for cell in cells]
        except csv.Error as error:
            yield line_number, error
            next(lines)
            line_number += 1
        else:
            lines = lookahead
            line_number += reader.line_num


def _parse_puzzle(row: dict[str, str]) -> Puzzle:
    moves = row.get("moves", "").split()
    board = _parse_start_position(row)
    for move in moves:
        push_uci_move(board, move)
    if not moves or len(moves) % 2:
        raise OneplyError("Moves must be the opponent's move and then the solution, in UCI")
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
        raise OneplyError(f"PGN {error}") from error


def _parse_rating(text: str) -> float | None:
    if not text:
        return None
    try:
        rating = float(text)
    except ValueError:
        rating = math.nan
    if not MIN_RATING <= rating <= MAX_RATING:
        raise OneplyError(
            f"Rating must be a plain number from {MIN_RATING} to {MAX_RATING}, not {text[:20]!r}"
        )
    return rating
