"""Locations of cached files, and atomic replacement of a file."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from common.errors import OneplyError


def get_cache_directory() -> Path:
    override = os.environ.get("ONEPLY_CACHE")
    return Path(override) if override else platformdirs.user_cache_path("oneply", appauthor=False)


def get_syzygy_directory() -> Path:
    return get_cache_directory() / "syzygy"


def is_same_file(output_path: Path | None, input_path: Path | None) -> bool:
    """Whether writing `output_path` would change `input_path`, also through a link."""
    if not (output_path and input_path):
        return False
    return output_path.exists() and output_path.samefile(input_path)


def check_writable(path: Path) -> None:
    """Raise OneplyError now if `write_atomically(path)` would fail after a long computation."""
    if path.is_dir():
        raise OneplyError(f"{path} is a directory. Expected a file.")
    if path.exists() and not path.is_file():
        return
    directory = next(parent for parent in path.resolve().parents if parent.exists())
    if not (directory.is_dir() and os.access(directory, os.W_OK)):
        raise OneplyError(f"Cannot write {path}: {directory} is not a writable directory.")


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a unique temporary path, which replaces `path` only if the block succeeds.

    A reader sees the old content or the new. A symlink is followed, and a file keeps its mode.
    """
    if path.exists() and not path.is_file():  # A device or a pipe must not be replaced.
        yield path
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f"{target.name[:50]}.{secrets.token_hex(8)}.partial")
    try:
        if target.exists():
            temporary_path.touch(mode=0o600)  # The target may be private.
        yield temporary_path
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
    finally:
        temporary_path.unlink(missing_ok=True)
