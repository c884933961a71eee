"""Downloads published networks and Syzygy tables."""

from pathlib import Path

import chess.syzygy
import pooch
import requests
from tqdm import tqdm

from common.errors import OneplyError
from common.files import get_syzygy_directory

SYZYGY_URL = "https://tablebase.lichess.ovh/tables/standard"
_SYZYGY_FILE_TYPES = {
    ".rtbw": ("3-4-5-wdl", chess.Board.tbw_magic),
    ".rtbz": ("3-4-5-dtz", chess.Board.tbz_magic),
}


def download_file(url: str, directory: Path, sha256: str | None, *, progress: bool = True) -> Path:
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


def download_syzygy(piece_count: int, base_url: str, temporary_directory: Path) -> None:
    """Install each table as it arrives, so that a retry downloads only the missing ones."""
    directory = get_syzygy_directory()
    directory.mkdir(parents=True, exist_ok=True)
    names = chess.syzygy.tablenames(piece_count=piece_count)
    tables = [directory / f"{name}{suffix}" for name in names for suffix in _SYZYGY_FILE_TYPES]
    for table in tqdm([table for table in tables if not table.exists()], unit="table"):
        subdirectory, magic = _SYZYGY_FILE_TYPES[table.suffix]
        url = f"{base_url.rstrip('/')}/{subdirectory}/{table.name}"
        downloaded_path = download_file(url, temporary_directory, sha256=None, progress=False)
        with downloaded_path.open("rb") as file:
            if file.read(4) != magic or downloaded_path.stat().st_size % 64 != 16:
                raise OneplyError(f"{url} is truncated or not a Syzygy table. Try again later.")
        downloaded_path.replace(table)
