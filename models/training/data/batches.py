"""Shard data as batches of padded tensors."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from models.bundled.encoding import OPPONENT_CASTLING_ROOK, OWN_CASTLING_ROOK, list_pieces
from models.training.data.shards import ShardData, find_tactics
from models.training.data.teacher import compute_win_probabilities

TACTIC_REPEATS = 3
MOVE_SLOT_STEP = 8  # Few shapes mean few kernels to compile.


class BatchConfig(NamedTuple):
    size: int  # Rows per optimizer step.
    part_count: int  # Each part is one backward pass, of rows with similar piece counts.


CPU_BATCH_CONFIG = BatchConfig(size=256, part_count=8)
BFLOAT16_BATCH_CONFIG = BatchConfig(size=512, part_count=8)  # Twice the rows fit in cache.
GPU_BATCH_CONFIG = BatchConfig(size=1024, part_count=1)  # Kernel launches cost more than padding.


class Batch(NamedTuple):
    codes: Tensor
    squares: Tensor
    clocks: Tensor
    moves: Tensor
    values: Tensor  # [b, m]: each move's win probability
    legal: Tensor  # [b, m]: false for padding


def generate_batches(
    data: ShardData, config: BatchConfig, rng: np.random.Generator
) -> Iterator[list[Batch]]:
    """Yield one shuffled epoch. To limit padding, each part has a narrow range of piece counts."""
    move_offsets = data.compute_move_offsets()
    piece_counts = np.count_nonzero(data.codes, axis=1)
    rows = _repeat_tactics(data)
    order = rows[np.lexsort((rng.random(len(rows)), piece_counts[rows]))]
    batch_count = max(len(order) // config.size, 1)
    # The fullest boards come first, so that threads finish together.
    spans = np.array_split(order, config.part_count)[::-1]
    ranges = [np.array_split(span, batch_count) for span in spans]
    for indices in zip(*(rng.permutation(batch_count) for _ in ranges), strict=True):
        parts = [choices[index] for choices, index in zip(ranges, indices, strict=True)]
        yield [_make_batch(data, part, move_offsets[part], rng) for part in parts if part.size]


def _repeat_tactics(data: ShardData) -> NDArray[np.int64]:
    tactics = find_tactics(data)
    successors = np.roll(tactics, 1)  # Self-play stores the position after a tactic next.
    return np.repeat(np.arange(len(tactics)), np.where(tactics | successors, TACTIC_REPEATS, 1))


def _make_batch(
    data: ShardData,
    rows: NDArray[np.int64],
    move_offsets: NDArray[np.int64],
    rng: np.random.Generator,
) -> Batch:
    move_counts = data.move_counts[rows]
    slots = np.arange(math.ceil(move_counts.max() / MOVE_SLOT_STEP) * MOVE_SLOT_STEP)
    legal = slots < move_counts[:, None]
    indices = move_offsets[:, None] + slots * legal  # Padding repeats the first move.
    codes, moves = data.codes[rows], data.moves[indices]
    _mirror_files(codes, moves, rng)
    arrays = (
        *list_pieces(codes),
        data.clocks[rows].astype(np.float32),
        moves.astype(np.int64),
        compute_win_probabilities(data.scores[indices]),
        legal,
    )
    return Batch(*map(torch.from_numpy, arrays))


def _mirror_files(
    codes: NDArray[np.uint8], moves: NDArray[np.uint8], rng: np.random.Generator
) -> None:
    """Mirror half of the rows without castling rights, in which chess is symmetric."""
    can_castle = np.isin(codes, (OWN_CASTLING_ROOK, OPPONENT_CASTLING_ROOK)).any(axis=1)
    mirrored = ~can_castle & (rng.random(len(codes)) < 0.5)
    codes[mirrored] = codes[mirrored][:, np.arange(64) ^ 7]
    moves[mirrored, :, :2] ^= 7
