"""Line-by-line reading and writing of text files, plain or compressed with Zstandard."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, Literal, NamedTuple, TextIO, cast

from common.atomic_write import write_atomically
from common.errors import OneplyError


class DecodedLines(NamedTuple):
    """The lines of a source that is already open, for reading a stream again after a lookahead."""

    name: str
    lines: Iterator[str]


type TextSource = Path | str | IO[bytes] | TextIO | DecodedLines  # A str is content, not a path.

MAX_LINE_LENGTH = 1_000_000
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def get_source_name(source: TextSource) -> str:
    return str(source if isinstance(source, Path) else getattr(source, "name", "input"))


def read_lines(source: TextSource) -> Iterator[str]:
    """Lazily yield the lines of `source`, with line endings translated to LF."""
    if isinstance(source, DecodedLines):
        yield from source.lines
        return
    name = get_source_name(source)
    with _open_text(source) as file:
        is_undecoded = getattr(file, "encoding", None) == "latin-1" and file is not source
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
            if len(line) > MAX_LINE_LENGTH:
                raise OneplyError(
                    f"{name}, line {number}: exceeds the limit of {MAX_LINE_LENGTH:,} characters."
                )
            if number == 1 and "\0" in line:
                raise OneplyError(f"{name} contains binary data. Expected text or a .zst file.")
            if is_undecoded and not line.isascii():  # Concatenated files mix encodings.
                content = line.encode("latin-1")
                line = content.decode(_detect_encoding(content))
            yield line.removeprefix("\ufeff")


def has_8_bit_encoding(path: Path) -> bool:
    """Whether `path` is neither UTF-8 nor UTF-16, so that its characters can only be guessed."""
    with _open_binary(path, "rb", _is_compressed(path)) as file:
        if _detect_utf16(file):
            return False
        try:
            for _ in codecs.iterdecode(iter(partial(file.read, MAX_LINE_LENGTH), b""), "utf-8"):
                pass
        except UnicodeDecodeError:
            return True
    return False


@contextmanager
def write_text_file(path: Path) -> Iterator[TextIO]:
    """Replace `path` atomically with UTF-8 text, compressed if its suffix is .zst."""
    with (
        write_atomically(path) as temporary_path,
        _open_binary(temporary_path, "wb", _is_compressed(path)) as binary_file,
        io.TextIOWrapper(binary_file, encoding="utf-8") as file,
    ):
        yield file


def append_text(path: Path, text: str) -> None:
    """Append UTF-8, or UTF-16 to a UTF-16 file. A .zst file gets one complete frame."""
    encoding = "utf-8"
    if path.is_file() and path.stat().st_size:
        with _open_binary(path, "rb", _is_compressed(path)) as file:
            encoding = _detect_utf16(file) or encoding
    with _open_binary(path, "ab", _is_compressed(path)) as file:
        file.write(text.encode(encoding))


def _is_compressed(path: Path) -> bool:
    if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip", ".7z"):
        raise OneplyError(f"{path}: {path.suffix} is not supported. Use plain text or .zst.")
    return path.suffix.lower() == ".zst"


def _detect_encoding(content: bytes) -> str:
    import chardet  # Deferred: ASCII input never needs it.

    result = chardet.detect(content, max_bytes=len(content), include_encodings=_ENCODINGS)
    return (result["encoding"] or "utf-8").lower()


def _detect_utf16(file: Any) -> str | None:
    """Return the UTF-16 codec, with its byte order, if `file` starts with UTF-16 text."""
    prefix = file.peek(4096)[:4096]
    if b"\0" not in prefix and prefix[:2] not in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        return None
    encoding = _detect_encoding(prefix)
    if encoding == "utf-16":
        return "utf-16-be" if prefix.startswith(b"\xfe") else "utf-16-le"
    return encoding if encoding.startswith("utf-16") else None


@contextmanager
def _open_text(source: Path | str | IO[bytes] | TextIO) -> Iterator[TextIO]:
    """Open `source`. Bytes other than UTF-16 pass through as Latin-1, for `read_lines`."""
    if isinstance(source, str):
        yield io.StringIO(source, newline=None)
    elif isinstance(source, io.TextIOBase):
        yield cast(TextIO, source)
    elif isinstance(source, Path):
        with _open_binary(source, "rb", _is_compressed(source)) as file, _open_text(file) as text:
            yield text
    else:
        buffer = io.BufferedReader(cast(io.RawIOBase, source))
        text = io.TextIOWrapper(buffer, encoding=_detect_utf16(buffer) or "latin-1")
        try:
            yield text
        except UnicodeDecodeError as error:
            raise OneplyError(
                f"{get_source_name(source)} is not valid UTF-8, UTF-16 or Windows-1252. "
                "Save it as UTF-8."
            ) from error
        finally:
            if not source.closed:  # Otherwise garbage collection would close the caller's stream.
                text.detach().detach()


@contextmanager
def _open_binary(
    path: Path, mode: Literal["rb", "wb", "ab"], is_compressed: bool
) -> Iterator[IO[bytes]]:
    if not is_compressed:
        with path.open(mode) as file:
            yield file
        return
    from compression import zstd  # New in Python 3.14, and this module must import on 3.12.

    try:
        with zstd.open(path, mode) as compressed_file:
            yield cast(IO[bytes], compressed_file)
    except (zstd.ZstdError, EOFError) as error:
        raise OneplyError(f"{path} is truncated or is not a .zst file: {error}") from error
