"""Downloads networks and Syzygy tables into the cache, one process at a time."""

import importlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from common.errors import OneplyError
from common.files import get_cache_directory
from models.registry.catalog import CatalogEntry
from models.registry.download import SYZYGY_URL, download_file, download_syzygy
from models.registry.install import install_checkpoint, install_lc0_file


def pull_syzygy(piece_count: int, url: str | None) -> None:
    with _lock_temporary_directory() as directory:
        download_syzygy(piece_count, url or SYZYGY_URL, directory)


def pull_network(entry: CatalogEntry, url: str, sha256: str) -> str:
    """Install the network at `entry.path`, and return its first move in SAN."""
    if entry.is_checkpoint:  # Fail on a missing extra before the download of up to 2 GB.
        importlib.import_module("models.deepmind.graph")
    with _lock_temporary_directory() as directory:
        source = download_file(url, directory, sha256)
        if not entry.is_checkpoint:
            return install_lc0_file(source, entry.path)
        staged_path = directory / "network.onnx"
        first_move = install_checkpoint(source, staged_path, entry.name)
        staged_path.replace(entry.path)
    return first_move


@contextmanager
def _lock_temporary_directory() -> Iterator[Path]:
    """Yield an empty directory at a fixed path, so that the files of a killed pull are deleted."""
    directory = get_cache_directory() / "partial"
    try:
        with filelock.FileLock(get_cache_directory() / "pull.lock", timeout=0):
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            try:
                yield directory
            finally:
                shutil.rmtree(directory, ignore_errors=True)
    except filelock.Timeout as error:
        raise OneplyError("Another `oneply pull` is running. Wait for it to end.") from error
