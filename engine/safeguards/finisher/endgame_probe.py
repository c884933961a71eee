"""Finding the moves that approach the goal of a solved endgame."""

from collections.abc import Sequence

import chess

from common.deadline import Deadline
from common.retrograde.probe import SOLVED_MATERIAL_SIGNATURES, list_endgame_keys
from common.retrograde.solver import get_endgame_table, is_table_cached

# A table of four pieces takes about 11 ms for each move of depth, so with less time than
# MIN_FULL_SOLVE_SECONDS the work is spread over the first few moves. The depth then follows the
# half-move clock, which keeps the choice independent of what earlier games have solved.
MIN_FULL_SOLVE_SECONDS = 1.5
FULL_DEPTH = 50
INITIAL_DEPTH = 3
DEPTH_PER_MOVE = 8
MIN_SECONDS_BY_PIECE_COUNT = {1: 0.02, 2: 0.1}  # To create a table. Kings are not counted.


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


def _solve_table(signature: str, depth: int, deadline: Deadline) -> bool:
    """Solve to `depth`, or until `deadline`. Return False if there is no time to start."""
    min_seconds = MIN_SECONDS_BY_PIECE_COUNT[len(signature)]
    if not is_table_cached(signature) and deadline.remaining < min_seconds:
        return False
    table = get_endgame_table(signature)
    if len(signature) == 1:
        table.solve()
    while table.depth < depth and not table.is_complete and deadline.remaining:
        table.solve(table.depth + 1)
    return True
