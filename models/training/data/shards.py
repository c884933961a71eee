"""Labeled positions on disk: a directory of independent files, from any number of machines."""

import uuid
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from common.atomic_write import write_atomically
from common.errors import OneplyError
from models.bundled.encoding import PackedPosition, encode_positions

MAX_SHARDS_IN_MEMORY = 32


@dataclass(frozen=True)
class TrainingExample:
    position: PackedPosition
    moves: NDArray[np.uint8]
    scores: NDArray[np.int16]


@dataclass(frozen=True)
class ShardData:
    """The field names are the array names of a shard file.

    `moves` and `scores` are concatenated over the positions, `move_counts` rows each.
    """

    codes: NDArray[np.uint8]
    clocks: NDArray[np.uint8]
    move_counts: NDArray[np.uint8]
    moves: NDArray[np.uint8]
    scores: NDArray[np.int16]

    @classmethod
    def from_examples(cls, examples: Sequence[TrainingExample]) -> Self:
        return cls(
            *encode_positions([example.position for example in examples]),
            move_counts=np.array([len(example.moves) for example in examples], dtype=np.uint8),
            moves=np.concatenate([example.moves for example in examples]),
            scores=np.concatenate([example.scores for example in examples]),
        )

    def compute_move_offsets(self) -> NDArray[np.int64]:
        """Return the index in `moves` of each position's first move."""
        return np.cumsum(self.move_counts, dtype=np.int64) - self.move_counts


def write_shard(directory: Path, examples: Sequence[TrainingExample]) -> None:
    path = directory / f"{uuid.uuid4().hex}.npz"
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez_compressed(file, **vars(ShardData.from_examples(examples)))


def list_shards(directory: Path) -> list[Path]:
    return sorted(directory.glob("*.npz"))


def read_shards(paths: Sequence[Path]) -> ShardData:
    shards = [vars(_read_shard(path)) for path in paths]
    return ShardData(**{key: np.concatenate([s[key] for s in shards]) for key in shards[0]})


def _read_shard(path: Path) -> ShardData:
    try:
        with np.load(path) as file:
            return ShardData(**file)
    except (zipfile.BadZipFile, zlib.error, EOFError, TypeError, ValueError) as error:
        message = f"{path} is truncated or not a shard. Delete it or copy it again."
        raise OneplyError(message) from error


def select_shards(
    directory: Path, epoch_counts: Mapping[str, int], rng: np.random.Generator
) -> list[Path]:
    """Return the shards with the lowest `epoch_counts`, so that new labels are used first."""
    paths = list_shards(directory)
    paths.sort(key=lambda path: (epoch_counts.get(path.name, 0), rng.random()))
    return paths[:MAX_SHARDS_IN_MEMORY]
