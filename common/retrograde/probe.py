"""Looks up a position, or a subset of its pieces that suffices to win, in the solved endgames."""

import itertools
from typing import NamedTuple

import chess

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
