"""EPD parsing. Operands stay text, so an operation that is not used cannot cause an error."""

import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import chess

from common.errors import OneplyError
from common.fen import parse_fen
from common.text_files import DecodedLines, TextSource, get_source_name, read_text_lines

FORMAT_DETECTION_LINE_COUNT = 20

_FEN_REGEX = re.compile(
    r"""\s*(?P<fen>
        (?:\w++/){4,}\w+
        (?:\s+[wb]\b (?:\s+(?:-|[kqa-h]{1,4}\b) (?:\s+(?:-|[a-h][1-8]\b)
            (?:\s+-?\d+\b(?!\.)){0,2})?)?)?
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_OPERATION_REGEX = re.compile(r"""([A-Za-z]\w*)((?:["“][^"”]*["”]|[^;])*)""")


class EpdRecord(NamedTuple):
    board: chess.Board
    operations: dict[str, str]  # Keys are lowercase opcodes; operands have no enclosing quotes.
    line_number: int


def split_fen(text: str) -> tuple[str, str]:
    """Split `text` into a leading FEN, which is not validated and may be "", and the remainder."""
    match = _FEN_REGEX.match(text)
    return (match["fen"], text[match.end() :].strip()) if match else ("", text.strip())


def detect_epd(source: TextSource) -> tuple[bool, TextSource]:
    """Return whether `source` is EPD rather than PGN, and a replacement for the consumed source."""
    lines, first_lines = read_text_lines(source), []
    is_epd = isinstance(source, Path) and any(s.lower() == ".epd" for s in source.suffixes)
    for line in islice(lines, FORMAT_DETECTION_LINE_COUNT):
        first_lines.append(line)
        is_epd |= bool(split_fen(line)[0])
        if is_epd or line.lstrip().startswith(("[", "{", "1.")):
            break
    return is_epd, DecodedLines(get_source_name(source), chain(first_lines, lines))


def _parse_epd(line: str, line_number: int, *, chess960: bool) -> EpdRecord:
    """Parse an EPD record, or a FEN with or without operations."""
    fen, remainder = split_fen(line)
    is_fen_complete = len(fen.split()) >= 4 or remainder[:1] in ("", ";")
    board = parse_fen(fen if is_fen_complete else line, chess960=chess960)  # Names a bad field.
    operations = {
        opcode.lower(): operands.strip().strip('"“”')
        for opcode, operands in _OPERATION_REGEX.findall(remainder)
    }
    for opcode in operations.keys() & {"hmvc", "fmvn"}:
        if not re.fullmatch(r"[0-9]{1,5}", operations[opcode]):
            raise OneplyError(f"{opcode} must be a whole number, not {operations[opcode][:20]!r}")
    board.halfmove_clock = int(operations.get("hmvc", board.halfmove_clock))
    board.fullmove_number = max(1, int(operations.get("fmvn", board.fullmove_number)))
    return EpdRecord(board, operations, line_number)


def read_epd(
    source: TextSource,
    report_error: Callable[[str], None] | None = None,
    *,
    chess960: bool = False,
    fatal_errors: tuple[type[OneplyError], ...] = (),
) -> Iterator[EpdRecord]:
    """Lazily yield the records of `source`, skipping blank lines, `#` lines and a title.

    An invalid record goes to `report_error`, or else raises OneplyError, as `fatal_errors` do.
    """
    name = get_source_name(source)
    has_record = False
    for line_number, line in enumerate(read_text_lines(source), 1):
        is_title = not has_record and line.count("/") < 4
        if is_title or not line.strip() or line.lstrip().startswith("#"):
            continue
        has_record = True
        try:
            record = _parse_epd(line, line_number, chess960=chess960)
        except OneplyError as error:
            message = f"{name}, line {line_number}: {error}"
            if report_error is None or isinstance(error, fatal_errors):
                raise OneplyError(message) from error
            report_error(message)
        else:
            yield record
    if not has_record:
        raise OneplyError(f"{name} contains no positions. Expected EPD, or a FEN on each line.")
