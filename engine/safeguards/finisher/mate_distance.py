"""Exact results and distances to mate in the solved endgames. They never select a move in play."""

import math

import chess

from common.retrograde.distance import probe_mate_distance, solve_mate_tables
from engine.decision import DRAW_VALUE, Decision, Mate
from engine.safeguards.base import MoveRequest, Safeguard

MIN_SECONDS = 0.1  # To create a table.


class MateDistances(Safeguard):
    def __init__(self, *, is_analysis: bool) -> None:
        # Four pieces take half a second to solve, which play spends only without a time limit.
        self._min_seconds = {3: MIN_SECONDS, 4: MIN_SECONDS if is_analysis else math.inf}

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        board, piece_count = request.board, request.board.occupied.bit_count()
        if piece_count not in self._min_seconds or board.castling_rights:
            return decision
        if request.deadline.remaining < self._min_seconds[piece_count]:
            return decision
        values, mates = {}, {}
        for move in request.moves if request.shows_all_values else [decision.move]:
            if move in request.outcomes.terminal_values:
                continue
            board.push(move)
            is_solved, clock = solve_mate_tables(board, request.deadline), board.halfmove_clock
            plies = probe_mate_distance(board) if is_solved else None
            board.pop()
            if plies == 0:
                values[move] = DRAW_VALUE
            elif plies is None or abs(plies) + clock > 100:
                continue
            elif plies > 0:
                values[move], mates[move] = 0.0, Mate(-(plies + 1) // 2, (move,))
            elif not request.outcomes.allows_draw(move):
                values[move], mates[move] = 1.0, Mate(-plies // 2 + 1, (move,))
        return decision.correct_values(values, mates)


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
