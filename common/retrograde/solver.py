"""Solves one endgame for White by retrograde analysis from the goal, one move at a time.

A set of positions is an array with an axis of 64 squares for the white king and for each other
piece. Its elements are bitboards of the black king's square. Where two pieces are on one square,
the one that moved last has captured the other.
"""

import functools
import operator
import threading
from collections.abc import Iterable
from typing import Literal

import chess
import numpy as np
from numpy.typing import NDArray

PositionSet = NDArray[np.uint64]

_ALL = np.uint64(chess.BB_ALL)
_NONE = np.uint64(0)
_ORTHOGONALS = [(0, 1), (0, -1), (1, 0), (-1, 0)]
_DIAGONALS = [(1, 1), (1, -1), (-1, 1), (-1, -1)]
_KNIGHT_STEPS = [(r, f) for r in (-2, -1, 1, 2) for f in (-2, -1, 1, 2) if abs(r) != abs(f)]
_STEPS = {chess.KING: _ORTHOGONALS + _DIAGONALS, chess.KNIGHT: _KNIGHT_STEPS}
_RAY_DIRECTIONS = {
    chess.BISHOP: _DIAGONALS,
    chess.ROOK: _ORTHOGONALS,
    chess.QUEEN: _ORTHOGONALS + _DIAGONALS,
}
_DISTANCE_BITS = 6
_MAX_THREE_PIECE_DISTANCE = 16  # With a rook.

# A conversion is a mate, or a capture or a promotion into a won endgame. Zeroing adds pawn moves.
Goal = Literal["mate", "conversion", "zeroing"]

_tables: dict[tuple[str, Goal], "EndgameTable"] = {}


def get_endgame_table(material_signature: str, goal: Goal = "conversion") -> "EndgameTable":
    """`material_signature` lists all pieces but the kings, such as "P", "BN" or "Qr"."""
    if material_signature != "P" and (material_signature.isupper() or goal == "zeroing"):
        goal = "conversion"  # The same table.
    key = material_signature, goal
    return _tables.get(key) or _tables.setdefault(key, EndgameTable(*key))


def is_table_cached(material_signature: str) -> bool:
    return (material_signature, "conversion") in _tables


class EndgameTable:
    def __init__(self, material_signature: str, goal: Goal) -> None:
        self._material_signature, self._goal = material_signature, goal
        self._pieces = [chess.Piece.from_symbol(symbol) for symbol in "K" + material_signature]
        axes = range(len(self._pieces))
        self._white_axes = [axis for axis in axes if self._pieces[axis].color == chess.WHITE]
        self._black_axes = [axis for axis in axes if self._pieces[axis].color == chess.BLACK]
        self._squares = np.indices((64,) * len(axes), dtype=np.uint64, sparse=True)
        self._square_bitboards = [np.uint64(1) << squares for squares in self._squares]
        self._unshared_square_masks = [self._compute_unshared_mask(axis) for axis in axes]
        distinct_squares = functools.reduce(operator.and_, self._unshared_square_masks)
        attacks = {axis: self._compute_attacks(axis) for axis in self._white_axes}
        in_check = _compute_union(attacks.values())
        self._white_to_move = distinct_squares & ~in_check
        white_in_check = _compute_union(
            self._generate_predecessors(self._get_same_square_mask(axis, 0), axis)
            for axis in self._black_axes
        )
        self._black_captures = self._list_black_captures(attacks)
        stalemate = ~in_check & ~self._generate_black_predecessors(self._white_to_move)
        self._black_to_move = distinct_squares & ~attacks[0] & ~white_in_check & ~stalemate
        self._won = np.zeros_like(distinct_squares)
        self._lost = np.zeros_like(distinct_squares)
        self._distance_bits = np.zeros((_DISTANCE_BITS, *distinct_squares.shape), dtype=np.uint64)
        self._lock = threading.Lock()
        self.depth = -1
        self.is_complete = False

    def solve(self, depth: int = 2**_DISTANCE_BITS - 1) -> "EndgameTable":
        """Find every position that is at most `depth` moves from the goal."""
        with self._lock:
            while self.depth < depth and not self.is_complete:
                self._solve_next_depth()
        return self

    def get_distance(self, squares: tuple[int, ...], black_king: int) -> int | None:
        """With Black to move, return White's moves to the goal, or None if no win is known."""
        if not int(self._lost[squares]) >> black_king & 1:
            return None
        planes = [int(plane[squares]) for plane in self._distance_bits]
        return sum((plane >> black_king & 1) << bit for bit, plane in enumerate(planes))

    def is_won(self, squares: tuple[int, ...], black_king: int) -> bool:
        """With White to move, return whether a win is known."""
        return bool(int(self._won[squares]) >> black_king & 1)

    def _solve_next_depth(self) -> None:
        lost = self._black_to_move & ~self._generate_black_predecessors(
            self._white_to_move & ~self._won
        )
        self.depth += 1
        newly_lost = lost & ~self._lost
        for bit in range(_DISTANCE_BITS):
            if self.depth >> bit & 1:
                self._distance_bits[bit] |= newly_lost
        self._lost = lost
        last_conversion_depth = _MAX_THREE_PIECE_DISTANCE if self._goal == "mate" else 0
        self.is_complete = self.depth > last_conversion_depth and not newly_lost.any()
        conversions = self._list_conversions() if self.depth <= last_conversion_depth else {}
        for axis in self._white_axes:
            goals = newly_lost | conversions[axis] if axis in conversions else newly_lost
            self._won |= self._generate_predecessors(goals, axis) & self._white_to_move

    def _generate_black_predecessors(self, targets: PositionSet) -> PositionSet:
        """Return where Black can move into `targets` or capture, which counts as no White win."""
        by_king, by_piece = self._black_captures
        others = (
            self._generate_predecessors(targets | by_piece, axis) for axis in self._black_axes
        )
        return _compute_union([_compute_king_steps(targets | by_king), *others])

    def _list_black_captures(
        self, attacks: dict[int, PositionSet]
    ) -> tuple[PositionSet, PositionSet]:
        by_king, by_piece = [], []
        for victim in self._white_axes[1:]:
            defended = _compute_union(attacks[axis] for axis in self._white_axes if axis != victim)
            by_king.append(self._square_bitboards[victim] & ~defended)
            by_piece += [
                self._get_same_square_mask(victim, axis) & ~defended for axis in self._black_axes
            ]
        return _compute_union(by_king), _compute_union(by_piece)

    def _list_conversions(self) -> dict[int, PositionSet]:
        """Return the captures or promotions that win at `self.depth`, by the axis of the piece."""
        if self._material_signature == "P":
            promoted = self._get_conversion_targets("Q") | self._get_conversion_targets("R")
            advanced = self._get_conversion_targets("P") if self._goal == "zeroing" else _NONE
            return {1: np.where(self._squares[1] >= chess.A8, promoted, advanced)}
        if not self._black_axes:
            return {}
        targets = self._get_conversion_targets(self._material_signature[0])[..., None]
        return {
            axis: self._get_same_square_mask(axis, self._black_axes[0]) & targets
            for axis in self._white_axes
        }

    def _get_conversion_targets(self, material_signature: str) -> PositionSet:
        """Return the lost positions of a smaller table; for mate, those at `self.depth`."""
        table = get_endgame_table(material_signature).solve()
        targets = table._lost
        if self._goal == "mate":
            for bit, plane in enumerate(table._distance_bits):
                targets = targets & (plane if self.depth >> bit & 1 else ~plane)
        return targets

    def _get_same_square_mask(self, axis: int, other: int) -> PositionSet:
        return np.where(self._squares[axis] == self._squares[other], _ALL, _NONE)

    def _compute_unshared_mask(self, axis: int) -> PositionSet:
        """Return the positions in which no other piece is on the square of the piece on `axis`."""
        others = [other for other in range(len(self._pieces)) if other != axis]
        return ~_compute_union(
            [
                self._square_bitboards[axis],
                *(self._get_same_square_mask(axis, other) for other in others),
            ]
        )

    def _compute_attacks(self, axis: int) -> PositionSet:
        """Return the positions in which the white piece on `axis` attacks the black king."""
        if self._pieces[axis].piece_type == chess.PAWN:
            attacks = np.array(chess.BB_PAWN_ATTACKS[chess.WHITE], dtype=np.uint64)
            return attacks[self._squares[axis]]
        return self._generate_predecessors(self._square_bitboards[axis], axis)

    def _generate_predecessors(self, targets: PositionSet, axis: int) -> PositionSet:
        """Return the positions from which the piece on `axis` can move into `targets`."""
        shape = self._unshared_square_masks[axis].shape
        targets = _move_axis_to_front(np.broadcast_to(targets, shape), axis)
        unshared = _move_axis_to_front(self._unshared_square_masks[axis], axis)
        sources = np.zeros_like(targets)
        piece_type = self._pieces[axis].piece_type
        if piece_type == chess.PAWN:
            sources[1:7] = targets[2:]
            sources[1] |= targets[3] & unshared[2]
        for ranks, files in _STEPS.get(piece_type, ()):
            (to_rank, rank), (to_file, file) = _get_step_slices(ranks), _get_step_slices(files)
            sources[rank, file] |= targets[to_rank, to_file]
        for ranks, files in _RAY_DIRECTIONS.get(piece_type, ()):
            if ranks:
                _add_sliding_predecessors(sources, targets, unshared, ranks, files)
            else:
                transposed = sources.swapaxes(0, 1), targets.swapaxes(0, 1), unshared.swapaxes(0, 1)
                _add_sliding_predecessors(*transposed, files, 0)
        return np.moveaxis(sources.reshape(shape), 0, axis)


def _add_sliding_predecessors(
    sources: PositionSet, targets: PositionSet, unshared: PositionSet, ranks: int, files: int
) -> None:
    """Update `sources` rank by rank, against the direction (`ranks`, `files`) of the ray."""
    to_file, file = _get_step_slices(files)
    reachable = np.zeros_like(sources[0])
    for rank in range(6, -1, -1) if ranks > 0 else range(1, 8):
        reached = targets[rank + ranks] | (reachable & unshared[rank + ranks])
        reachable[file] = reached[to_file]
        sources[rank] |= reachable


def _get_step_slices(step: int) -> tuple[slice, slice]:
    """Return the ranks or files that `step` can end on, and those that it starts from."""
    return slice(max(step, 0), 8 + min(step, 0)), slice(max(-step, 0), 8 + min(-step, 0))


def _move_axis_to_front(positions: PositionSet, axis: int) -> PositionSet:
    """Return `positions` as [rank, file, other axes] of the piece on `axis`."""
    return np.ascontiguousarray(np.moveaxis(positions, axis, 0)).reshape(8, 8, -1)


def _compute_king_steps(kings: PositionSet) -> PositionSet:
    file, rank = np.uint64(1), np.uint64(8)
    right = (kings & ~np.uint64(chess.BB_FILE_H)) << file
    left = (kings & ~np.uint64(chess.BB_FILE_A)) >> file
    row = left | kings | right
    return np.asarray(left | right | row << rank | row >> rank, dtype=np.uint64)


def _compute_union(sets: Iterable[PositionSet]) -> PositionSet:
    return functools.reduce(operator.or_, sets, np.zeros((), dtype=np.uint64))
