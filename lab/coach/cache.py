"""Arrays that are computed once, and stored in the cache directory under a hash of their inputs."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from common.files import get_cache_directory, write_atomically


class ArrayCache:
    def __init__(self, name: str, *inputs: object) -> None:
        """The `repr` of `inputs` and of a key must cover everything that an array depends on."""
        self._directory = get_cache_directory() / name / _hash_values(inputs)

    def load_or_compute(
        self, key: tuple[object, ...], compute: Callable[[], NDArray[Any]]
    ) -> NDArray[Any]:
        path = self._directory / f"{_hash_values(key)}.npy"
        try:
            array: NDArray[Any] = np.load(path)
        except OSError, ValueError, EOFError:  # Missing or corrupt.
            array = compute()
            with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
                np.save(file, array)
        return array


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _hash_values(values: tuple[object, ...]) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:24]
