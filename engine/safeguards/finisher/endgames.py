"""The solved endgames: the moves that win soonest, and exact results and distances to mate."""

import math
from collections.abc import Sequence

import chess

from common.deadline import Deadline
from common.retrograde.probe import (
    SOLVED_MATERIAL_SIGNATURES,
    has_table,
    is_won_in_time,
    list_endgame_keys,
    probe_mate_distance,
    solve_mate_tables,
)
from common.retrograde.solver import get_endgame_table, is_table_cached
from engine.decision import DRAW_VALUE, Decision, Mate
from engine.safeguards.base import MoveRequest, Safeguard

# A table of four pieces takes about 11 ms for each move of depth, so with less time than
# MIN_FULL_SOLVE_SECONDS the work is spread over the first few moves. The depth then follows the
# half-move clock, which keeps the choice independent of what earlier games have solved.
MIN_FULL_SOLVE_SECONDS = 1.5
FULL_DEPTH = 50
INITIAL_DEPTH = 3
DEPTH_PER_MOVE = 8
MIN_CREATION_SECONDS_BY_PIECE_COUNT = {1: 0.02, 2: 0.1}  # Kings are not counted.

MIN_MATE_PROBE_SECONDS = 0.1  # With less time, `MateDistances` does nothing.
MIN_CRITICAL_CLOCK = 34  # The longest solved endgame, KBN v K, takes 66 plies.


def find_shortest_wins(
    board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline
) -> list[chess.Move]:
    """The `moves` with the least distance in the first material signature that any of them wins.

    A win that the fifty-move rule prevents does not count.
    """
    depth = INITIAL_DEPTH + DEPTH_PER_MOVE * (board.halfmove_clock // 2)
    if deadline.remaining >= MIN_FULL_SOLVE_SECONDS:
        depth = FULL_DEPTH
    keys, clocks = [], {}
    for move in moves:
        board.push(move)
        clocks[move] = board.halfmove_clock
        keys += [(move, key) for key in list_endgame_keys(board, not board.turn)]
        board.pop()
    for signature in SOLVED_MATERIAL_SIGNATURES:
        candidates = [(move, key) for move, key in keys if key.material_signature == signature]
        if not candidates or not _solve_table(signature, depth, deadline):
            continue
        distances = [
            (distance, move)
            for move, key in candidates
            if (distance := key.get_distance()) is not None
            and (distance <= depth or len(signature) == 1)
            and (clocks[move] + 2 * distance <= 100 or key.is_won_in_time(clocks[move]))
        ]
        if distances:
            min_distance = min(distance for distance, _ in distances)
            return [move for distance, move in distances if distance == min_distance]
    return []


class MateDistances(Safeguard):
    """Gives moves in solved endgames their exact value and distance to mate. It selects none."""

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
        if board.castling_rights or seconds < MIN_MATE_PROBE_SECONDS:
            return False
        # Four pieces take half a second to solve, which a timed game spends only near a draw.
        has_time = self._is_analysis or math.isinf(seconds)
        max_piece_count = 4 if has_time or board.halfmove_clock >= MIN_CRITICAL_CLOCK else 3
        return 3 <= board.occupied.bit_count() <= max_piece_count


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


def _solve_table(signature: str, depth: int, deadline: Deadline) -> bool:
    """Solve to `depth`, or until `deadline`. Return False if there is no time to start."""
    min_seconds = MIN_CREATION_SECONDS_BY_PIECE_COUNT[len(signature)]
    if not is_table_cached(signature) and deadline.remaining < min_seconds:
        return False
    table = get_endgame_table(signature)
    if len(signature) == 1:
        table.solve()
    while table.depth < depth and not table.is_complete and deadline.remaining:
        table.solve(table.depth + 1)
    return True


def _may_repeat(board: chess.Board, plies: int) -> bool:
    """Whether a position less than `plies` from mate has occurred twice, so that it now draws."""
    board = board.copy(stack=board.halfmove_clock)
    while len(board.move_stack) >= 4:
        if board.is_repetition(2) and 0 < abs(probe_mate_distance(board) or 0) < plies:
            return True
        board.pop()
    return False
