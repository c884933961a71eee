"""The puzzle protocol of DeepMind's paper: every move must match, except that any mate counts."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import chess

from common.elo import compute_performance_rating, compute_wilson_interval, normalize_counts
from engine.profile.exchange import PIECE_VALUES
from lab.players import Player
from lab.puzzle_reader import Puzzle

RATING_BUCKET_WIDTH = 200
MAX_MATE_DEPTH = 5  # Longer mates are counted with this depth.
MATERIAL_BALANCES = ("behind", "level", "ahead")
MAX_LEVEL_PAWNS = 2


class WrongMove(NamedTuple):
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


def summarize_puzzles(results: Sequence[PuzzleResult]) -> dict[str, Any]:
    rated = [result for result in results if result.rating]
    mates = [result for result in results if result.mate_in]
    # A mate in one is played by rule, so it says nothing about the network.
    long_mates = [result for result in mates if result.mate_in != 1]
    ratings, scores = [r.rating or 0 for r in rated], [r.is_solved for r in rated]
    rating_groups = _group_results(rated, lambda r: int((r.rating or 0) // RATING_BUCKET_WIDTH))
    return {
        **_compute_accuracy(results),
        "elo": compute_performance_rating(ratings, scores) if rated else None,
        "sources": normalize_counts(Counter(source for r in results for source in r.sources)),
        "by_rating": [
            {
                "from": bucket * RATING_BUCKET_WIDTH,
                "to": (bucket + 1) * RATING_BUCKET_WIDTH - 1,
                **_compute_accuracy(group),
            }
            for bucket, group in rating_groups
        ],
        "mates_by_depth": [
            {"mate_in": depth, **_summarize_mates(group)}
            for depth, group in _group_results(mates, lambda r: r.mate_in or 0)
        ],
        "mates_by_material": [
            {"material": MATERIAL_BALANCES[index], **_summarize_mates(group)}
            for index, group in _group_results(long_mates, lambda r: r.balance_index)
        ],
    }


def summarize_failures(results: Sequence[PuzzleResult]) -> list[dict[str, Any]]:
    """`number` counts the valid puzzles from 1."""
    return [
        {"number": number, "id": result.puzzle_id, "rating": result.rating}
        | result.wrong_move._asdict()
        for number, result in enumerate(results, 1)
        if result.wrong_move
    ]


def _group_results(
    results: Sequence[PuzzleResult], get_key: Callable[[PuzzleResult], int]
) -> list[tuple[int, list[PuzzleResult]]]:
    groups = defaultdict(list)
    for result in results:
        groups[get_key(result)].append(result)
    return sorted(groups.items())


def _compute_accuracy(results: Sequence[PuzzleResult]) -> dict[str, Any]:
    solved, total = sum(result.is_solved for result in results), len(results)
    interval = [round(bound, 4) for bound in compute_wilson_interval(solved, total)]
    return {"solved": solved, "total": total, "accuracy": solved / total, "interval": interval}


def _summarize_mates(results: Sequence[PuzzleResult]) -> dict[str, Any]:
    return {
        **_compute_accuracy(results),
        "first_win_solved": _compute_mean_first_value([r for r in results if r.is_solved]),
        "first_win_unsolved": _compute_mean_first_value([r for r in results if not r.is_solved]),
    }


def _compute_mean_first_value(results: Sequence[PuzzleResult]) -> float | None:
    values = [r.first_win_probability for r in results if r.first_win_probability is not None]
    return round(fmean(values), 4) if values else None


def _classify_material(board: chess.Board) -> int:
    lead = sum(
        PIECE_VALUES[piece.piece_type] * (1 if piece.color == board.turn else -1)
        for piece in board.piece_map().values()
    )
    return 1 + (lead > MAX_LEVEL_PAWNS) - (lead < -MAX_LEVEL_PAWNS)
