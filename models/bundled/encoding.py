"""Positions and moves as arrays for the bundled network, seen from the side to move."""

from collections.abc import Sequence

import chess
import numpy as np
from numpy.typing import NDArray

# Square codes: 0 is empty, 1-6 the mover's pawn to king, 7-12 the opponent's, 13-15 as named.
OPPONENT_CODE_OFFSET = 6
OWN_CASTLING_ROOK = 13
OPPONENT_CASTLING_ROOK = 14
EN_PASSANT_PAWN = 15
CODE_COUNT = 16

PackedPosition = tuple[int, ...]

# What each bitboard of a PackedPosition adds to the code of its squares.
_CODE_INCREMENTS = np.array(
    [
        *chess.PIECE_TYPES,
        OPPONENT_CODE_OFFSET,
        OWN_CASTLING_ROOK - chess.ROOK,
        OPPONENT_CASTLING_ROOK - OPPONENT_CODE_OFFSET - chess.ROOK,
        EN_PASSANT_PAWN - OPPONENT_CODE_OFFSET - chess.PAWN,
    ],
    dtype=np.uint8,
)

# The network finds the kings in the first two tokens; empty squares come last, as padding.
_TOKEN_ORDER = np.full(CODE_COUNT, 2, dtype=np.uint8)
_TOKEN_ORDER[[chess.KING, OPPONENT_CODE_OFFSET + chess.KING, 0]] = 0, 1, 3


def pack_position(board: chess.Board) -> PackedPosition:
    """Return the integers that `encode_positions` needs, so that boards are never copied."""
    own_pieces, opponent_pieces = board.occupied_co[board.turn], board.occupied_co[not board.turn]
    castling_rooks = board.clean_castling_rights()
    en_passant_pawn = 0
    if board.ep_square is not None and board.has_legal_en_passant():
        en_passant_pawn = chess.BB_SQUARES[board.ep_square ^ 8]
    return (
        board.pawns,
        board.knights,
        board.bishops,
        board.rooks,
        board.queens,
        board.kings,
        opponent_pieces,
        castling_rooks & own_pieces,
        castling_rooks & opponent_pieces,
        en_passant_pawn,
        board.turn,
        min(board.halfmove_clock, 100),
    )


def encode_positions(
    positions: Sequence[PackedPosition],
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return square codes [n, 64] and half-move clocks [n]."""
    table = np.array(positions, dtype="<u8")
    bitboards, is_black, clocks = table[:, :-2].copy(), table[:, -2] == chess.BLACK, table[:, -1]
    bitboards[is_black] = bitboards[is_black].byteswap()  # A byte is a rank: this flips the board.
    bits = np.unpackbits(bitboards.view(np.uint8), bitorder="little").reshape(len(table), -1, 64)
    return np.einsum("p,nps->ns", _CODE_INCREMENTS, bits), clocks.astype(np.uint8)


def encode_moves(moves: Sequence[chess.Move], turn: chess.Color) -> NDArray[np.uint8]:
    """Return the from-square, to-square and promotion piece type (0 for none): [n, 3]."""
    flip = 0 if turn == chess.WHITE else 56
    rows = [(move.from_square ^ flip, move.to_square ^ flip, move.promotion or 0) for move in moves]
    return np.array(rows, dtype=np.uint8)


def list_pieces(codes: NDArray[np.uint8]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Return one token per piece, as codes and squares [n, max_piece_count]; code 0 pads."""
    max_piece_count = np.count_nonzero(codes, axis=1).max()
    squares = np.argsort(_TOKEN_ORDER[codes], axis=1, kind="stable")[:, :max_piece_count]
    return np.take_along_axis(codes, squares, axis=1).astype(np.int64), squares.astype(np.int64)
