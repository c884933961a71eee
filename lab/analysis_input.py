"""The input of an analysis: a FEN, EPD, a list of moves or PGN, from text, a file or stdin."""

import re
import select
import sys
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import chess

from common.epd import detect_epd, read_epd, split_fen
from common.errors import OneplyError
from common.pgn import PgnEntry, read_entries, read_game
from common.pgn.splitter import MOVE_PATTERN, RESULT_PATTERN
from common.text_files import DecodedLines, TextSource, read_text_lines

STDIN_TIMEOUT_SECONDS = 1
_INPUT_SUFFIXES = (".pgn", ".epd", ".fen", ".txt", ".zst")
_UCI_PREFIX_REGEX = re.compile(r"\A\s*(?:position\s+)?(?:fen\s+|startpos\b\s*)?(?:moves\b)?", re.I)
_MOVE_LIST_REGEX = re.compile(rf'[\d.…\s]*+(?:{MOVE_PATTERN})[^;"{{\[]*', re.VERBOSE)
_PGN_REGEX = re.compile(rf"[\[{{\n]|(?<!\S)[\d.]*+(?:{MOVE_PATTERN})", re.VERBOSE)
_RESULT_REGEX = re.compile(rf"\s(?:{RESULT_PATTERN})(?:\s|$)", re.VERBOSE)


class Position(NamedTuple):
    board: chess.Board  # With the moves that led to it.
    name: str = ""  # The EPD record's `id`.


class PositionInput(NamedTuple):
    positions: Iterator[Position]


class GameInput(NamedTuple):
    entries: Iterator[PgnEntry]


def select_source(argument: str) -> TextSource:
    """`argument` is text, a path, `-` for stdin, or empty for stdin if that has data."""
    if argument == "-":
        if not (source := _read_stdin()):
            raise OneplyError("stdin is empty. Expected a FEN, moves, EPD or PGN.")
        return source
    if not argument:
        return _read_stdin() if _is_stdin_ready() else ""
    is_path = argument.lower().endswith(_INPUT_SUFFIXES) or Path(argument).exists()
    return Path(argument) if is_path else argument


def parse_analysis_input(
    source: TextSource,
    report_error: Callable[[str], None] | None = None,
    *,
    chess960: bool = False,
    prefer_game: bool = False,
) -> PositionInput | GameInput:
    """Detect the format of `source`, and return its content lazily.

    A str with only moves, after an optional FEN, means the position after them, unless they end
    the game or `prefer_game` is set. An invalid EPD record goes to `report_error`, or else raises
    OneplyError.
    """
    if isinstance(source, str):
        source = _UCI_PREFIX_REGEX.sub("", source).strip() or chess.STARTING_FEN
        if pgn := _convert_move_list(source):
            board = read_game(pgn, chess960=chess960).end().board()
            if any(board.legal_moves) and not prefer_game:
                return PositionInput(iter([Position(board)]))
            source = pgn
        elif not (split_fen(source)[0] or _PGN_REGEX.search(source)):
            raise OneplyError(f"{source[:80]!r} is not a file, a FEN, a list of moves or PGN.")
    is_epd, source = detect_epd(source)
    if not is_epd:
        return GameInput(read_entries(source, chess960=chess960))
    records = read_epd(source, report_error, chess960=chess960)
    return PositionInput(Position(r.board, r.operations.get("id", "")) for r in records)


def _is_stdin_ready() -> bool:
    """Whether stdin has data. A parent process may pass down a pipe that it never writes to."""
    if sys.platform == "win32" or sys.stdin is None or sys.stdin.isatty():
        return False
    return bool(select.select([sys.stdin], [], [], STDIN_TIMEOUT_SECONDS)[0])


def _read_stdin() -> TextSource:
    """Return a single line as a str, so that it means the same as an argument."""
    lines = read_text_lines(sys.stdin.buffer)
    first_lines = list(islice(lines, 2))
    if len(first_lines) < 2:
        return "".join(first_lines).strip()
    return DecodedLines("stdin", chain(first_lines, lines))


def _convert_move_list(text: str) -> str | None:
    """Return `text` as PGN if it is one line: an optional FEN, then moves without a result."""
    fen, remainder = split_fen(text)
    moves = remainder.removeprefix("moves").strip()
    if "\n" in text or not _MOVE_LIST_REGEX.fullmatch(moves) or _RESULT_REGEX.search(moves):
        return None
    return f'[FEN "{fen}"] {moves}' if fen else moves
