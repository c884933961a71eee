"""Downloads networks and Syzygy tables into the cache, one process at a time."""

import importlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from common.cache import get_cache_directory
from common.errors import OneplyError
from models.registry.catalog import CatalogEntry
from models.registry.download import SYZYGY_URL, download_file, download_syzygy
from models.registry.install import install_network


def pull_syzygy(piece_count: int, url: str | None) -> None:
    with _lock_temporary_directory() as directory:
        download_syzygy(piece_count, url or SYZYGY_URL, directory)


def pull_network(entry: CatalogEntry, url: str, sha256: str | None) -> str:
    """Install the network at `entry.path`, and return its first move in SAN."""
    is_checkpoint = entry.url.endswith(".zip")
    # Fail on a missing extra before the download, which can be gigabytes.
    importlib.import_module("models.deepmind.graph" if is_checkpoint else "onnx")
    with _lock_temporary_directory() as directory:
        staged_path = directory / "network.onnx"
        source = download_file(url, directory, sha256)
        first_move = install_network(
            source, staged_path, is_checkpoint=is_checkpoint, name=entry.name
        )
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
