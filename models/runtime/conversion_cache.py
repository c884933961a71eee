"""The int8 and fp16 copies of a network, made on first use and kept in the cache directory."""

import hashlib
from pathlib import Path
from typing import Literal

from common.atomic_write import write_atomically
from common.cache import get_cache_directory

CONVERSION_VERSION = 3  # Increment it when quantization.py writes other graphs.


def get_converted_path(path: Path, precision: Literal["fp32", "fp16", "int8"]) -> Path:
    if precision == "fp32":
        return path
    converted = _get_derived_path(path, f"v{CONVERSION_VERSION}.{precision}.onnx")
    if not converted.exists():
        from models.runtime.quantization import convert_precision  # Importing onnx is slow.

        for outdated in converted.parent.glob(f"*.{precision}.onnx"):
            if outdated != converted:  # Another thread may have just written it.
                outdated.unlink(missing_ok=True)
        with write_atomically(converted) as temporary_path:
            convert_precision(path, temporary_path, precision)
    return converted


def get_int8_marker_path(path: Path) -> Path:
    """Return the path of a file that exists if `validate_int8` approved `path`."""
    return _get_derived_path(path, "int8-approved")


def _get_derived_path(path: Path, suffix: str) -> Path:
    """The name has the size and mtime of `path`, so that a change invalidates the cache."""
    path_hash = hashlib.sha256(bytes(path.resolve())).hexdigest()[:12]
    file_status = path.stat()
    directory = get_cache_directory() / "derived" / f"{path.stem}-{path_hash}"
    return directory / f"{file_status.st_size}-{file_status.st_mtime_ns}.{suffix}"
