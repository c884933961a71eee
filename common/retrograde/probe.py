"""Looks up a position in the solved endgames: its winner, and its distance to mate."""

import itertools
from typing import NamedTuple

import chess

from common.deadline import Deadline
from common.retrograde.solver import get_endgame_table

# Simplest first: a move into an earlier endgame is progress. Uppercase is the winner.
SOLVED_MATERIAL_SIGNATURES = ("Q", "R", "BB", "BN", "P", "Qn", "Qb", "Qr", "Qq", "Rn", "Rb")


class EndgameKey(NamedTuple):
    """A subset of a position's pieces, mirrored so that the winner is White."""

    material_signature: str
    squares: tuple[int, ...]  # The winner's king, then `material_signature`.
    loser_king: int

    def get_distance(self) -> int | None:
        return get_endgame_table(self.material_signature).get_distance(
            self.squares, self.loser_king
        )

    def is_won_in_time(self, halfmove_clock: int) -> bool:
        """With the loser to move: whether a known win precedes the fifty-move rule."""
        table = get_endgame_table(self.material_signature, "zeroing")
        if self.material_signature == "P":
            table.solve()
        distance = table.get_distance(self.squares, self.loser_king)
        return distance is not None and halfmove_clock + 2 * distance <= 100

    def is_won(self) -> bool:
        return get_endgame_table(self.material_signature).is_won(self.squares, self.loser_king)


def list_endgame_keys(board: chess.Board, winner: chess.Color) -> list[EndgameKey]:
    """Return the position's key if it is solved; against a bare king, each solved subset's."""
    is_bare_king = board.occupied_co[not winner].bit_count() == 1
    if not is_bare_king and board.occupied.bit_count() != 4:
        return []
    flip = 0 if winner == chess.WHITE else 56

    def list_squares(symbol: str) -> list[int]:
        piece = chess.Piece.from_symbol(symbol)
        return [square ^ flip for square in board.pieces(piece.piece_type, piece.color == winner)]

    (king,), (loser_king,) = list_squares("K"), list_squares("k")
    return [
        EndgameKey(material_signature, (king, *subset), loser_king)
        for material_signature in SOLVED_MATERIAL_SIGNATURES
        if material_signature.isupper() == is_bare_king
        for subset in itertools.product(*map(list_squares, material_signature))
        if len(set(subset)) == len(material_signature)
    ]


def find_winner(board: chess.Board) -> chess.Color | None:
    """Return the side with a forced win. None means a draw or an unsolved endgame."""
    for color in chess.COLORS:
        for key in list_endgame_keys(board, color):
            if len(key.material_signature) + 2 == board.occupied.bit_count():
                get_endgame_table(key.material_signature).solve()
                if key.is_won() if board.turn == color else key.get_distance() is not None:
                    return color
    return None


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
