"""Files derived from a network, made on first use and kept in the cache directory."""

import hashlib
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from common.files import get_cache_directory, write_atomically

logger = logging.getLogger(__name__)

CONVERSION_VERSION = 5  # Increment it when the content of any derived file changes.
MAX_CONVERSION_SECONDS = 600


def get_derived_file(
    path: Path, suffix: str, description: str, create_file: Callable[[Path], object]
) -> Path:
    """Return the file that `create_file` derives from `path`. It replaces outdated ones."""
    derived = _get_derived_path(path, f"v{CONVERSION_VERSION}.{suffix}")
    if not derived.exists():
        logger.info(f"{path.name}: {description}. This happens once.")
        for outdated in derived.parent.glob(f"*{''.join(derived.suffixes[-2:])}"):
            if outdated != derived:  # Another thread may have just written it.
                outdated.unlink(missing_ok=True)
        for partial in derived.parent.glob("*.partial"):  # Left by a process that was killed.
            with suppress(FileNotFoundError):
                if time.time() - partial.stat().st_mtime > MAX_CONVERSION_SECONDS:
                    partial.unlink()
        with write_atomically(derived) as temporary_path:
            create_file(temporary_path)
    return derived


def get_int8_marker_path(path: Path) -> Path:
    """Return the path of a file that exists if `validate_int8` approved `path`."""
    return _get_derived_path(path, "int8-approved")


def get_derived_directory(path: Path) -> Path:
    path_hash = hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    return get_cache_directory() / "derived" / f"{path.stem}-{path_hash}"


def _get_derived_path(path: Path, suffix: str) -> Path:
    """The name has the size and mtime of `path`, so that a change invalidates the cache."""
    status = path.stat()
    return get_derived_directory(path) / f"{status.st_size}-{status.st_mtime_ns}.{suffix}"
