"""Line-by-line reading and writing of text files, plain or compressed with Zstandard."""

import codecs
import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Literal, NamedTuple, TextIO, cast

from common.errors import OneplyError
from common.files import write_atomically


class DecodedLines(NamedTuple):
    """The lines of a source that is already open, for reading a stream again after a lookahead."""

    name: str
    lines: Iterator[str]


type TextSource = Path | str | IO[bytes] | DecodedLines  # A str is content, not a path.

MAX_LINE_LENGTH = 1_000_000
_BLOCK_SIZE = 2**16
_ENCODINGS = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "cp1252")


def get_source_name(source: TextSource) -> str:
    return str(source if isinstance(source, Path) else getattr(source, "name", "input"))


def read_text_lines(source: TextSource) -> Iterator[str]:
    """Lazily yield the lines of `source`, with line endings translated to LF."""
    if isinstance(source, DecodedLines):
        yield from source.lines
        return
    name = get_source_name(source)
    for number, line in enumerate(_split_lines(_read_text(source)), 1):
        if len(line) > MAX_LINE_LENGTH:
            raise OneplyError(
                f"{name}, line {number}: exceeds the limit of {MAX_LINE_LENGTH:,} characters."
            )
        if number == 1 and "\0" in line:
            raise OneplyError(f"{name} contains binary data. Expected text or a .zst file.")
        yield line.removeprefix("\ufeff")


def detect_encoding(path: Path) -> str:
    """Return the encoding in which `read_text_lines` reads `path`."""
    with _open_binary(path, "rb", _is_compressed(path)) as file:
        block = next((block for block in _read_blocks(file) if not _is_ascii(block)), b"")
    encoding = _detect_block_encoding(block)
    if encoding == "utf-16":  # That codec would append another byte order mark.
        return "utf-16-be" if block.startswith(codecs.BOM_UTF16_BE) else "utf-16-le"
    return encoding


def has_8_bit_encoding(path: Path) -> bool:
    """Whether `path` is neither UTF-8 nor UTF-16, so that its characters can only be guessed."""
    return not detect_encoding(path).startswith("utf")


@contextmanager
def write_text_file(path: Path) -> Iterator[TextIO]:
    """Replace `path` atomically with UTF-8 text, compressed if its suffix is .zst."""
    with (
        write_atomically(path) as temporary_path,
        _open_binary(temporary_path, "wb", _is_compressed(path)) as binary_file,
        io.TextIOWrapper(binary_file, encoding="utf-8") as file,
    ):
        yield file


def append_text(path: Path, text: str, encoding: str) -> None:
    """A .zst file gets one complete frame."""
    with _open_binary(path, "ab", _is_compressed(path)) as file:
        file.write(text.encode(encoding, errors="replace"))


def _read_text(source: Path | str | IO[bytes]) -> Iterator[str]:
    if isinstance(source, str):
        yield source
        return
    try:
        if isinstance(source, Path):
            with _open_binary(source, "rb", _is_compressed(source)) as file:
                yield from _decode_blocks(_read_blocks(file))
        else:
            yield from _decode_blocks(_read_blocks(source))
    except UnicodeDecodeError as error:
        raise OneplyError(
            f"{get_source_name(source)} is not valid UTF-8, UTF-16 or Windows-1252 throughout. "
            "Save it as UTF-8."
        ) from error


def _read_blocks(file: IO[bytes]) -> Iterator[bytes]:
    """Yield what is available, without waiting for a pipe to fill a block."""
    for block in iter(partial(cast(io.BufferedIOBase, file).read1, _BLOCK_SIZE), b""):
        # A pipe or a block's end can cut the evidence for an encoding, even within a character.
        yield block if _is_ascii(block) else block + file.read(_BLOCK_SIZE)


def _decode_blocks(blocks: Iterator[bytes]) -> Iterator[str]:
    """A file has one encoding. It is detected once, in the first block that is not ASCII."""
    for block in blocks:
        if _is_ascii(block):
            yield block.decode()
        else:
            yield from codecs.iterdecode(chain([block], blocks), _detect_block_encoding(block))


def _is_ascii(block: bytes) -> bool:
    return block.isascii() and b"\0" not in block  # UTF-16 can be ASCII and zeros.


def _detect_block_encoding(block: bytes) -> str:
    import chardet  # Deferred: ASCII input never needs it.

    result = chardet.detect(block, include_encodings=_ENCODINGS, compat_names=False)
    return result["encoding"] or "utf-8"


def _split_lines(texts: Iterator[str]) -> Iterator[str]:
    """Stop after a line that exceeds MAX_LINE_LENGTH, without reading the rest of it."""
    decoder, incomplete_line = io.IncrementalNewlineDecoder(None, translate=True), ""
    for text in texts:
        *lines, incomplete_line = (incomplete_line + decoder.decode(text)).split("\n")
        yield from (f"{line}\n" for line in lines)
        if len(incomplete_line) > MAX_LINE_LENGTH:
            break
    if last_line := incomplete_line + decoder.decode("", final=True):
        yield last_line


def _is_compressed(path: Path) -> bool:
    if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip", ".7z"):
        raise OneplyError(f"{path}: {path.suffix} is not supported. Use plain text or .zst.")
    return path.suffix.lower() == ".zst"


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
