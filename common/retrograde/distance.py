"""The distance to mate of a position whose whole material is a solved endgame."""

import chess

from common.deadline import Deadline
from common.retrograde.probe import EndgameKey, list_endgame_keys
from common.retrograde.solver import get_endgame_table


def solve_mate_tables(board: chess.Board, deadline: Deadline) -> bool:
    """Solve what `probe_mate_distance` needs for `board`. Return False if `deadline` expires."""
    for key in filter(None, (_find_key(board, color) for color in chess.COLORS)):
        table = get_endgame_table(key.material_signature, "mate")
        while not table.is_complete:
            if not deadline.remaining:
                return False
            table.solve(table.depth + 1)
    return True


def probe_mate_distance(board: chess.Board) -> int | None:
    """Plies to mate: positive if the side to move wins, 0 for a draw, and None if unknown.

    `board` must not be checkmate. The fifty-move rule is ignored.
    """
    if distance := _probe_losing_side(board):
        return -2 * distance
    if _find_key(board, board.turn):
        distances = []
        for move in board.legal_moves:
            board.push(move)
            distances.append(_probe_losing_side(board))
            board.pop()
        if winning_distances := [distance for distance in distances if distance is not None]:
            return 2 * min(winning_distances) + 1
    keys = [_find_key(board, color) for color in chess.COLORS]
    return 0 if any(key and key.material_signature.isupper() for key in keys) else None


def has_table(board: chess.Board, winner: chess.Color) -> bool:
    """Whether a table holds every win of `winner` with the material on `board`."""
    return _find_key(board, winner) is not None


def is_won_in_time(board: chess.Board, winner: chess.Color) -> bool:
    """Whether the mate that `probe_mate_distance` finds holds under the fifty-move rule."""
    if board.turn != winner:
        key = _find_key(board, winner)
        if not key:
            return False
        get_endgame_table(key.material_signature).solve((100 - board.halfmove_clock) // 2)
        return key.is_won_in_time(board.halfmove_clock)
    for move in list(board.legal_moves):
        board.push(move)
        is_won = is_won_in_time(board, winner)
        board.pop()
        if is_won:
            return True
    return False


def _probe_losing_side(board: chess.Board) -> int | None:
    """The opponent's moves until mate, if the side to move loses."""
    key = _find_key(board, not board.turn)
    if not key:
        return None
    table = get_endgame_table(key.material_signature, "mate").solve()
    return table.get_distance(key.squares, key.loser_king)


def _find_key(board: chess.Board, winner: chess.Color) -> EndgameKey | None:
    piece_count = board.occupied.bit_count() - 2
    keys = list_endgame_keys(board, winner)
    return next((key for key in keys if len(key.material_signature) == piece_count), None)
