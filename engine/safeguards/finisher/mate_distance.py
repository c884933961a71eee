"""Exact results and distances to mate in the solved endgames. They never select a move in play."""

import math

import chess

from common.retrograde.probe import (
    has_table,
    is_won_in_time,
    probe_mate_distance,
    solve_mate_tables,
)
from engine.decision import DRAW_VALUE, Decision, Mate
from engine.safeguards.base import MoveRequest, Safeguard

MIN_TABLE_SECONDS = 0.1
MIN_CRITICAL_CLOCK = 34  # The longest solved endgame, KBN v K, takes 66 plies.


class MateDistances(Safeguard):
    def __init__(self, *, is_analysis: bool) -> None:
        self._is_analysis = is_analysis

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        if not self._should_probe(request):
            return decision
        board, values, mates = request.board, {}, {}
        for move in request.moves if request.shows_all_values else [decision.move]:
            if move in request.outcomes.terminal_values:
                continue
            child = board.copy(stack=board.halfmove_clock)
            child.push(move)
            if not solve_mate_tables(child, request.deadline):
                continue
            plies = probe_mate_distance(child)
            if not (plies and is_won_in_time(child, child.turn == (plies > 0))):
                leader = board.turn == (decision.values[move] > DRAW_VALUE)
                if plies is not None or has_table(child, leader):
                    values[move] = DRAW_VALUE
            elif not _may_repeat(child, abs(plies)):
                if plies < 0 and request.outcomes.allows_draw(move):
                    continue
                values[move] = float(plies < 0)
                if abs(plies) + child.halfmove_clock <= 100:
                    mates[move] = Mate(-(plies + 1) // 2 if plies > 0 else -plies // 2 + 1, (move,))
        return decision.correct_values(values, mates)

    def _should_probe(self, request: MoveRequest) -> bool:
        board, seconds = request.board, request.deadline.remaining
        if board.castling_rights or seconds < MIN_TABLE_SECONDS:
            return False
        # Four pieces take half a second to solve, which a timed game spends only near a draw.
        has_time = self._is_analysis or math.isinf(seconds)
        max_piece_count = 4 if has_time or board.halfmove_clock >= MIN_CRITICAL_CLOCK else 3
        return 3 <= board.occupied.bit_count() <= max_piece_count


def _may_repeat(board: chess.Board, plies: int) -> bool:
    """Whether a position less than `plies` from mate has occurred twice, so that it now draws."""
    board = board.copy(stack=board.halfmove_clock)
    while len(board.move_stack) >= 4:
        if board.is_repetition(2) and 0 < abs(probe_mate_distance(board) or 0) < plies:
            return True
        board.pop()
    return False


def complete_mate_line(board: chess.Board, mate: Mate) -> tuple[chess.Move, ...]:
    """`mate.line`, continued to checkmate with both sides' best moves by the tables."""
    board = board.copy(stack=False)
    for move in mate.line:
        board.push(move)
    while not board.is_checkmate() and (plies := probe_mate_distance(board)):
        expected_plies = -(plies - 1) if plies > 0 else -plies - 1
        for move in board.legal_moves:
            board.push(move)
            if board.is_checkmate() or (
                expected_plies and probe_mate_distance(board) == expected_plies
            ):
                break
            board.pop()
    return tuple(board.move_stack)
