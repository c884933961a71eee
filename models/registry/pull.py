"""Downloads networks and Syzygy tables into the cache, one process at a time."""

import importlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import chess.syzygy
import filelock
import pooch
import requests
from tqdm import tqdm

from common.errors import OneplyError
from common.files import get_cache_directory, get_syzygy_directory
from models.registry.catalog import CatalogEntry
from models.registry.install import install_checkpoint, install_lc0_file

SYZYGY_URL = "https://tablebase.lichess.ovh/tables/standard"
_SYZYGY_FILE_TYPES = {
    ".rtbw": ("3-4-5-wdl", chess.Board.tbw_magic),
    ".rtbz": ("3-4-5-dtz", chess.Board.tbz_magic),
}


def pull_network(entry: CatalogEntry, url: str, sha256: str) -> str:
    """Install the network at `entry.path`, and return its first move in SAN."""
    if entry.is_checkpoint:  # Fail on a missing extra before the download of up to 2 GB.
        importlib.import_module("models.deepmind.export")
    with _lock_temporary_directory() as directory:
        source = _download_file(url, directory, sha256)
        if not entry.is_checkpoint:
            return install_lc0_file(source, entry.path)
        staged_path = directory / "network.onnx"
        first_move = install_checkpoint(source, staged_path, entry.name)
        staged_path.replace(entry.path)
    return first_move


def pull_syzygy(piece_count: int, base_url: str | None) -> None:
    """Install each table as it arrives, so that a retry downloads only the missing ones."""
    directory, names = get_syzygy_directory(), chess.syzygy.tablenames(piece_count=piece_count)
    tables = [directory / f"{name}{suffix}" for name in names for suffix in _SYZYGY_FILE_TYPES]
    with _lock_temporary_directory() as temporary_directory:
        directory.mkdir(parents=True, exist_ok=True)
        for table in tqdm([table for table in tables if not table.exists()], unit="table"):
            subdirectory, magic = _SYZYGY_FILE_TYPES[table.suffix]
            url = f"{(base_url or SYZYGY_URL).rstrip('/')}/{subdirectory}/{table.name}"
            downloaded_path = _download_file(url, temporary_directory, sha256=None, progress=False)
            with downloaded_path.open("rb") as file:
                if file.read(4) != magic or downloaded_path.stat().st_size % 64 != 16:
                    raise OneplyError(f"{url} is truncated or not a Syzygy table. Try again later.")
            downloaded_path.replace(table)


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


def _download_file(url: str, directory: Path, sha256: str | None, *, progress: bool = True) -> Path:
    pooch.get_logger().setLevel("WARNING")
    try:
        with tqdm(total=1, unit="B", unit_scale=True, disable=not progress) as bar:
            downloader = pooch.HTTPDownloader(progressbar=bar, chunk_size=1 << 20)
            return Path(pooch.retrieve(url, sha256, "download", directory, downloader=downloader))
    except requests.RequestException as error:
        raise OneplyError(
            f"{url} could not be downloaded ({error}). Try again, or give another URL with --url."
        ) from error
    except ValueError as error:  # pooch's message gives both hashes.
        cause = str(error).split(". Deleted")[0]
        raise OneplyError(
            f"{url} was discarded: {cause}. Try again, or give the right hash with --sha256."
        ) from error
