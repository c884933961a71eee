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

from common.errors import OneplyError
from common.files import write_atomically
from models.bundled.encoding import PackedPosition, encode_positions
from models.training.data.teacher import compute_win_probabilities

MAX_SHARDS_IN_MEMORY = 32
ONLY_MOVE_GAP = 0.12  # Win probability between the best move and the next.
MIN_BEST_VALUE = 0.55
# In pawns. A king can only capture safely, so its value is 0.
_VALUES_BY_CODE = np.array([0, 1, 3, 3, 5, 9, 0, 1, 3, 3, 5, 9, 0, 5, 5, 1])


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


def find_tactics(data: ShardData) -> NDArray[np.bool_]:
    """Mark each row in which only one move wins, and that is not an even or winning capture."""
    codes, moves, move_counts = data.codes, data.moves, data.move_counts
    values, move_offsets = compute_win_probabilities(data.scores), data.compute_move_offsets()
    rows = np.arange(len(codes))
    best_values = np.maximum.reduceat(values, move_offsets)
    is_near_best = values > np.repeat(best_values, move_counts) - ONLY_MOVE_GAP
    is_only_move = np.add.reduceat(is_near_best, move_offsets, dtype=np.int64) == 1
    best_indices = np.maximum.reduceat(is_near_best * np.arange(len(values)), move_offsets)
    origins, targets, _ = moves[best_indices].T
    victim_values = _VALUES_BY_CODE[codes[rows, targets]]
    mover_values = _VALUES_BY_CODE[codes[rows, origins]]
    is_plain_capture = (victim_values > 0) & (victim_values >= mover_values)
    return is_only_move & (move_counts > 1) & (best_values > MIN_BEST_VALUE) & ~is_plain_capture
