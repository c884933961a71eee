"""Positions as Leela's classical 112 planes, and moves as its 1858 policy indices."""

from collections.abc import Iterator, Sequence

import chess
import numpy as np
from numpy.typing import NDArray

PLANE_COUNT = 112
_HISTORY_LENGTH = 8
_CLOCK_PLANE = 109
_FRAME_PLANE_COUNT = 13
_START_EPD = chess.Board().epd()


def encode_position(board: chess.Board) -> NDArray[np.float32]:
    """Return planes [1, 112, 8, 8]."""
    row = _encode_history(board, board.turn, _HISTORY_LENGTH) + _encode_flags(board)
    return _unpack_planes([row], [board.halfmove_clock], board.turn)


def encode_child_positions(board: chess.Board, moves: Sequence[chess.Move]) -> NDArray[np.float32]:
    """Return the position after each move: [moves, 112, 8, 8]."""
    perspective = not board.turn
    history = _encode_history(board, perspective, _HISTORY_LENGTH - 1)
    rows, clocks = [], []
    for move in moves:
        board.push(move)
        rows.append(_encode_frame(board, perspective) + history + _encode_flags(board))
        clocks.append(board.halfmove_clock)
        board.pop()
    return _unpack_planes(rows, clocks, perspective)


def get_policy_index(board: chess.Board, move: chess.Move) -> int:
    origin, target = move.from_square, move.to_square
    if board.is_castling(move):  # Written as king takes rook.
        target = chess.square(7 if target > origin else 0, chess.square_rank(origin))
    flip = 0 if board.turn == chess.WHITE else 56
    promotion = None if move.promotion == chess.KNIGHT else move.promotion
    return _POLICY_INDEX_BY_MOVE[origin ^ flip, target ^ flip, promotion]


def _encode_history(board: chess.Board, perspective: chess.Color, length: int) -> list[int]:
    """Return the bitboards of the last `length` positions, latest first."""
    bitboards, popped_moves = _encode_frame(board, perspective), []
    for _ in range(min(length - 1, len(board.move_stack))):
        popped_moves.append(board.pop())
        bitboards += _encode_frame(board, perspective)
    if missing_count := length - 1 - len(popped_moves):
        bitboards += _encode_missing_frame(board, perspective) * missing_count
    for move in reversed(popped_moves):
        board.push(move)
    return bitboards


def _encode_missing_frame(oldest: chess.Board, perspective: chess.Color) -> list[int]:
    """Lc0 repeats the oldest position, unless that is the start of a game."""
    if oldest.epd() == _START_EPD:
        return [chess.BB_EMPTY] * _FRAME_PLANE_COUNT
    previous = oldest.copy(stack=False)
    if oldest.ep_square is not None:
        pawn = previous.remove_piece_at(oldest.ep_square ^ 8)
        previous.set_piece_at(oldest.ep_square ^ 24, pawn)
    return _encode_frame(previous, perspective)


def _encode_frame(board: chess.Board, perspective: chess.Color) -> list[int]:
    """Return six bitboards for `perspective`, six for the opponent, and the repetition plane."""
    pieces = (board.pawns, board.knights, board.bishops, board.rooks, board.queens, board.kings)
    sides = board.occupied_co[perspective], board.occupied_co[not perspective]
    is_repeated = board.halfmove_clock >= 4 and board.is_repetition(2)
    return [mask & side for side in sides for mask in pieces] + [chess.BB_ALL * is_repeated]


def _encode_flags(board: chess.Board) -> list[int]:
    perspective = board.turn
    flags = [
        board.has_queenside_castling_rights(perspective),
        board.has_kingside_castling_rights(perspective),
        board.has_queenside_castling_rights(not perspective),
        board.has_kingside_castling_rights(not perspective),
        perspective == chess.BLACK,
        False,  # _CLOCK_PLANE, which is set after unpacking.
        False,
        True,
    ]
    return [chess.BB_ALL * flag for flag in flags]


def _unpack_planes(
    rows: list[list[int]], clocks: list[int], turn: chess.Color
) -> NDArray[np.float32]:
    # A byte is a rank, so the other byte order is the board seen from Black's side.
    bitboards = np.array(rows, dtype="<u8" if turn == chess.WHITE else ">u8")
    bits = np.unpackbits(bitboards.view(np.uint8), bitorder="little")
    planes = bits.reshape(len(rows), PLANE_COUNT, 8, 8).astype(np.float32)
    planes[:, _CLOCK_PLANE] = np.reshape(clocks, (-1, 1, 1))
    return planes


def _generate_policy_moves() -> Iterator[chess.Move]:
    for square in chess.SQUARES:
        orthogonals = chess.BB_RANK_ATTACKS[square][0] | chess.BB_FILE_ATTACKS[square][0]
        targets = orthogonals | chess.BB_DIAG_ATTACKS[square][0] | chess.BB_KNIGHT_ATTACKS[square]
        yield from (chess.Move(square, target) for target in chess.SquareSet(targets))
    for square in chess.SquareSet(chess.BB_RANK_7):
        for target in chess.SquareSet(chess.BB_KING_ATTACKS[square] & chess.BB_RANK_8):
            for piece_type in (chess.QUEEN, chess.ROOK, chess.BISHOP):
                yield chess.Move(square, target, piece_type)


POLICY_MOVES = tuple(_generate_policy_moves())  # A knight promotion has no entry of its own.
_POLICY_INDEX_BY_MOVE = {
    (move.from_square, move.to_square, move.promotion): index
    for index, move in enumerate(POLICY_MOVES)
}
