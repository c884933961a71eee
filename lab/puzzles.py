"""The puzzle protocol of DeepMind's paper: every move must match, except that any mate counts."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import chess

from common.elo import (
    EloEstimate,
    compute_performance_rating,
    compute_wilson_interval,
    normalize_counts,
    round_interval,
)
from common.reports import INLINE, OMIT_IF_NONE, group_by
from engine.profile.features import PIECE_VALUES_IN_PAWNS
from lab.players import Player
from lab.puzzle_reader import Puzzle

RATING_BUCKET_WIDTH = 200
MAX_MATE_DEPTH = 5  # Longer mates are counted with this depth.
MATERIAL_BALANCES = ("behind", "level", "ahead")
MAX_LEVEL_PAWNS = 2


@dataclass(frozen=True, slots=True)
class WrongMove:
    """The position of the first wrong move. The moves are in SAN."""

    fen: str
    expected: str
    played: str


@dataclass(frozen=True, slots=True)
class PuzzleResult:
    puzzle_id: str | None
    wrong_move: WrongMove | None
    rating: float | None
    mate_in: int | None
    balance_index: int  # Into MATERIAL_BALANCES.
    first_win_probability: float | None
    sources: tuple[str, ...]

    @property
    def is_solved(self) -> bool:
        return self.wrong_move is None


@dataclass(frozen=True)
class SolveRate:
    solved: int
    total: int
    accuracy: float
    interval: tuple[float, float]


@dataclass(frozen=True)
class RatingBucket:
    from_: int
    to: int
    rate: SolveRate = field(metadata=INLINE)


@dataclass(frozen=True, kw_only=True)
class MateGroup:
    """The mates of one depth, or of one material balance."""

    mate_in: int | None = field(metadata=OMIT_IF_NONE)
    material: str | None = field(metadata=OMIT_IF_NONE)
    rate: SolveRate = field(metadata=INLINE)
    first_win_solved: float | None
    first_win_unsolved: float | None


@dataclass(frozen=True)
class PuzzleFailure:
    number: int  # Among the valid puzzles, from 1.
    id: str | None
    rating: float | None
    wrong_move: WrongMove = field(metadata=INLINE)


@dataclass(frozen=True, kw_only=True)
class PuzzleReport:
    engine: str
    rate: SolveRate = field(metadata=INLINE)
    elo: EloEstimate | None
    sources: dict[str, float]
    by_rating: list[RatingBucket]
    mates_by_depth: list[MateGroup]
    mates_by_material: list[MateGroup]
    bad_rows: int
    partial: bool
    failures: list[PuzzleFailure] | None = field(metadata=OMIT_IF_NONE)


def solve_puzzle(player: Player, puzzle: Puzzle) -> PuzzleResult:
    board = puzzle.board.copy()
    move_results, wrong_move = [], None
    for index, expected in enumerate(puzzle.line):
        if index % 2 == 0:
            move_results.append(player.select_move(board, game=puzzle))
            if (played := move_results[-1].move) != expected:
                if not board.gives_checkmate(played):
                    wrong_move = WrongMove(board.fen(), board.san(expected), board.san(played))
                break
        board.push(expected)
    mate_depth = min((len(puzzle.line) + 1) // 2, MAX_MATE_DEPTH)
    return PuzzleResult(
        puzzle_id=puzzle.puzzle_id,
        wrong_move=wrong_move,
        rating=puzzle.rating,
        mate_in=mate_depth if puzzle.ends_in_mate else None,
        balance_index=_classify_material(puzzle.board),
        first_win_probability=move_results[0].win_probability,
        sources=tuple(sys.intern(result.source) for result in move_results),
    )


def summarize_puzzles(
    results: Sequence[PuzzleResult],
    engine: str,
    *,
    bad_row_count: int = 0,
    is_partial: bool = False,
    lists_failures: bool = False,
) -> PuzzleReport:
    rated = [result for result in results if result.rating]
    mates = [result for result in results if result.mate_in]
    # A mate in one is played by rule, so it says nothing about the network.
    long_mates = [result for result in mates if result.mate_in != 1]
    ratings, scores = [r.rating or 0 for r in rated], [r.is_solved for r in rated]
    width = RATING_BUCKET_WIDTH
    by_rating = group_by(rated, lambda result: int(result.rating or 0) // width * width)
    by_depth = group_by(mates, lambda result: result.mate_in or 0)
    by_balance = group_by(long_mates, lambda result: result.balance_index)
    return PuzzleReport(
        engine=engine,
        rate=_compute_solve_rate(results),
        elo=compute_performance_rating(ratings, scores) if rated else None,
        sources=normalize_counts(Counter(source for r in results for source in r.sources)),
        by_rating=[
            RatingBucket(rating, rating + width - 1, _compute_solve_rate(group))
            for rating, group in sorted(by_rating.items())
        ],
        mates_by_depth=[
            _summarize_mates(group, mate_in=depth) for depth, group in sorted(by_depth.items())
        ],
        mates_by_material=[
            _summarize_mates(group, material=MATERIAL_BALANCES[index])
            for index, group in sorted(by_balance.items())
        ],
        bad_rows=bad_row_count,
        partial=is_partial,
        failures=_list_failures(results) if lists_failures else None,
    )


def _list_failures(results: Sequence[PuzzleResult]) -> list[PuzzleFailure]:
    return [
        PuzzleFailure(number, result.puzzle_id, result.rating, result.wrong_move)
        for number, result in enumerate(results, 1)
        if result.wrong_move
    ]


def _compute_solve_rate(results: Sequence[PuzzleResult]) -> SolveRate:
    solved, total = sum(result.is_solved for result in results), len(results)
    interval = round_interval(compute_wilson_interval(solved, total))
    return SolveRate(solved, total, solved / total, interval)


def _summarize_mates(
    results: Sequence[PuzzleResult], mate_in: int | None = None, material: str | None = None
) -> MateGroup:
    return MateGroup(
        mate_in=mate_in,
        material=material,
        rate=_compute_solve_rate(results),
        first_win_solved=_compute_mean_first_value([r for r in results if r.is_solved]),
        first_win_unsolved=_compute_mean_first_value([r for r in results if not r.is_solved]),
    )


def _compute_mean_first_value(results: Sequence[PuzzleResult]) -> float | None:
    values = [r.first_win_probability for r in results if r.first_win_probability is not None]
    return round(fmean(values), 4) if values else None


def _classify_material(board: chess.Board) -> int:
    lead = sum(
        PIECE_VALUES_IN_PAWNS[piece.piece_type] * (1 if piece.color == board.turn else -1)
        for piece in board.piece_map().values()
    )
    return 1 + (lead > MAX_LEVEL_PAWNS) - (lead < -MAX_LEVEL_PAWNS)
