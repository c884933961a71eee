"""File access that survives a power failure, a full disk and a corrupt line."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json  # Twice as fast as json.loads.

from common.files import write_atomically


def write_durably(path: Path, text: str) -> None:
    """After a power failure, `path` has either its old content or `text`."""
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    with suppress(OSError):  # Windows cannot open a directory.
        descriptor = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def read_json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any] | None]]:
    """Yield each line's number and object, or None if the line is not a JSON object."""
    if not path.exists():
        return
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        for line_number, line in enumerate(file, start=1):
            if line.strip():
                try:
                    value = from_json(line)
                except ValueError:
                    value = None
                yield line_number, value if isinstance(value, dict) else None


def append_line(path: Path, line: str, *, fsync: bool) -> None:
    """On OSError the file keeps its previous size, so a retry cannot duplicate the line."""
    with path.open("a+b", buffering=0) as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - 1, 0))
        separator = b"" if file.read(1) in (b"", b"\n") else b"\n"  # After a truncated line.
        remaining = separator + line.encode() + b"\n"
        try:
            while remaining:
                remaining = remaining[file.write(remaining) :]
            if fsync:
                os.fsync(file.fileno())
        except OSError:
            file.truncate(size)
            raise
