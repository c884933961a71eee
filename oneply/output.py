"""Terminal output. Control characters in untrusted text are escaped."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence

from common.reports import iterate_json_items


def escape_unprintable(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def print_lines(*lines: str) -> None:
    print(*map(escape_unprintable, lines), sep="\n", flush=True)


def print_warning(message: str) -> None:
    print(escape_unprintable(message), file=sys.stderr)


class ErrorCounter:
    """Prints and counts the errors of the entries that a command skips."""

    def __init__(self) -> None:
        self.count = 0

    def report(self, message: str) -> None:
        self.count += 1
        print_warning(message)


def print_json(report: object) -> None:
    """`report` may be, or contain, dataclasses: see `common.reports`."""
    print(json.dumps(report, indent=2, default=lambda value: dict(iterate_json_items(value))))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = [header, *([_format_cell(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    print_lines(*("  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in table))


def _format_cell(cell: object) -> str:
    return "-" if cell is None else escape_unprintable(str(cell))


def format_percent(fraction: float | None) -> str:
    return "-" if fraction is None else f"{fraction:.1%}"


def format_win_bar(win_probability: float, width: int) -> str:
    return f"{'#' * round(width * win_probability):.<{width}}"


def format_fractions(fractions: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {fraction:.1%}" for name, fraction in fractions.items())
