"""Parsing positions as GUIs and people write them."""

import chess

from common.errors import OneplyError

MAX_PIECE_COUNT = 32

_DASHES = dict.fromkeys(map(ord, "\N{EN DASH}\N{EM DASH}\N{MINUS SIGN}"), "-")  # Autocorrected.
_STATUS_MESSAGES = {
    chess.STATUS_MISSING_KING: "a side has no king",
    chess.STATUS_TOO_MANY_KINGS: "a side has more than one king",
    chess.STATUS_PAWNS_ON_BACKRANK: "a pawn is on the first or last rank",
    chess.STATUS_OPPOSITE_CHECK: "the side that is not to move is in check",
}


class Chess960RequiredError(OneplyError):
    """The position is valid only in Chess960."""


def parse_fen(fen: str, *, chess960: bool = False) -> chess.Board:
    """Drop impossible rights and counters. Raise `OneplyError` for an unplayable position."""
    fields = fen.translate(_DASHES).split()[:6]
    fields[1:2] = [side.lower() for side in fields[1:2]]
    fields[3:4] = [square.lower() for square in fields[3:4]]
    while len(fields) > 4 and not all(counter.isdecimal() for counter in fields[4:]):
        fields.pop()  # Dashes, negative counters or EPD operations.
    try:
        board = chess.Board(" ".join(fields), chess960=chess960)
    except ValueError as error:
        raise OneplyError(f"bad FEN: {error}") from error
    status = board.status()
    for flag, message in _STATUS_MESSAGES.items():
        if status & flag:
            raise OneplyError(f"bad FEN: {message}: {fen!r}")
    if board.occupied.bit_count() > MAX_PIECE_COUNT:
        raise OneplyError(f"bad FEN: there are more than {MAX_PIECE_COUNT} pieces: {fen!r}")
    if (
        not chess960
        and status & chess.STATUS_INVALID_CASTLING_RIGHTS
        and _is_chess960(board, fields[2])
    ):
        raise Chess960RequiredError(
            f"{fen!r} has Chess960 castling rights. Set UCI_Chess960 to true, or pass --chess960."
        )
    board.castling_rights = board.clean_castling_rights()
    if status & chess.STATUS_INVALID_EP_SQUARE:
        board.ep_square = None
    return board


def _is_chess960(board: chess.Board, castling_field: str) -> bool:
    """Whether every right is valid in Chess960, unlike a `KQkq` left in a standard game's FEN."""
    board = board.copy()
    board.chess960 = True
    rights = board.clean_castling_rights()
    if rights.bit_count() != len(castling_field):
        return False
    # Both sides start with the king and the rooks on the same files.
    king_files = {
        chess.square_file(chess.msb(board.kings & board.occupied_co[color]))
        for color in chess.COLORS
        if rights & board.occupied_co[color]
    }
    king_file, rook_files = min(king_files), set(map(chess.square_file, chess.SquareSet(rights)))
    return len(king_files) == 1 and len({file < king_file for file in rook_files}) == len(
        rook_files
    )


def push_uci_move(board: chess.Board, text: str) -> None:
    """Play a move in UCI notation, with castling in either form."""
    try:
        move = board.parse_uci(text.lower())
    except ValueError:
        move = chess.Move.null()
    if not move:
        raise OneplyError(f"illegal move {text[:20]!r} in {board.fen()}")
    board.push(move)


class IncrementalBoard:
    """A board that follows a move list which is resent in full, and may shrink."""

    def __init__(self, start: chess.Board) -> None:
        self.board = start
        self._applied_moves: list[str] = []

    def update(self, moves: list[str]) -> chess.Board:
        while self._applied_moves != moves[: len(self._applied_moves)]:
            self._applied_moves.pop()
            self.board.pop()
        for move in moves[len(self._applied_moves) :]:
            push_uci_move(self.board, move)
            self._applied_moves.append(move)
        return self.board
