"""The named yes-or-no features of a move. A profile has one weight for each."""

from collections.abc import Sequence

import chess
import numpy as np
from numpy.typing import NDArray

# Saved profiles use these keys. Each description is a noun phrase for the report.
FEATURES = {
    "sacrifice": "sacrifices",
    "capture": "captures",
    "recapture": "recaptures",
    "check": "checks",
    "threat": "direct threats",
    "trade": "even trades",
    "queen_trade": "queen trades",
    "pawn_storm": "pawn storms",
    "pawn_break": "pawn breaks",
    "pawn_move": "pawn moves",
    "king_approach": "moves towards the enemy king",
    "retreat": "retreats",
    "escape": "moves of an attacked piece",
    "development": "developing moves",
    "centralization": "centralising moves",
    "castling": "castling moves",
    "king_move": "king moves",
    "queen_move": "queen moves",
    "knight_move": "knight moves",
    "edge_pawn": "moves of the a- and h-pawns",
    "fianchetto": "fianchettos",
    "opens_e_pawn": "1. e4 or 1...e5",
    "opens_d_pawn": "1. d4 or 1...d5",
    "opens_c_pawn": "1. c4 or 1...c5",
}
KING_APPROACH_DISTANCE = 3
MAX_FIANCHETTO_MOVE_NUMBER = 10
MIN_STORM_RANK = 3  # Zero-based, from the mover's side.
_CENTER = sum(chess.BB_FILES[2:6]) & sum(chess.BB_RANKS[2:6])

# The king's value makes a capture of a defended piece by the king lose the exchange.
PIECE_VALUES_IN_PAWNS = dict(zip([None, *chess.PIECE_TYPES], [0, 1, 3, 3, 5, 9, 100], strict=True))


def extract_features(
    board: chess.Board, moves: Sequence[chess.Move], recapture_square: chess.Square | None
) -> NDArray[np.bool_]:
    """Return [len(moves), len(FEATURES)]. `board` is in use until this returns."""
    attacked = find_attacked_pieces(board, board.turn)
    rows = (_extract_move_features(board, move, recapture_square, attacked) for move in moves)
    return np.array([[row[name] for name in FEATURES] for row in rows], dtype=np.bool_)


def find_recapture_square(board: chess.Board) -> chess.Square | None:
    """The target square of the last move, if that was a capture."""
    if not board.move_stack:
        return None
    move = board.pop()
    is_capture = bool(move) and board.is_capture(move)
    board.push(move)
    return move.to_square if is_capture else None


def find_attacked_pieces(
    board: chess.Board, color: chess.Color, squares: chess.Bitboard = chess.BB_ALL
) -> chess.Bitboard:
    """The pieces of `color` on `squares`, but for the king, whose capture wins material."""
    return sum(
        1 << square
        for square in chess.scan_reversed(board.occupied_co[color] & ~board.kings & squares)
        if _compute_capture_gain(
            board, not color, square, _get_piece_value(board, square), board.occupied
        )
    )


def get_captured_value(board: chess.Board, move: chess.Move) -> int:
    if board.occupied_co[not board.turn] >> move.to_square & 1:
        return _get_piece_value(board, move.to_square)
    return int(board.is_en_passant(move))


def evaluate_exchange(board: chess.Board, move: chess.Move) -> int:
    """The mover's gain in pawns, if each side captures while that pays. Pins are ignored."""
    if board.kings >> move.from_square & 1:  # No capture follows a legal king move.
        return get_captured_value(board, move)
    # If the promoted piece is captured, the net loss is the pawn, so promotions need no case.
    moved_value = _get_piece_value(board, move.from_square)
    occupied = board.occupied & ~(1 << move.from_square)
    reply_gain = _compute_capture_gain(board, not board.turn, move.to_square, moved_value, occupied)
    return get_captured_value(board, move) - reply_gain


def _extract_move_features(
    board: chess.Board,
    move: chess.Move,
    recapture_square: chess.Square | None,
    attacked: chess.Bitboard,
) -> dict[str, object]:
    origin, target, color = move.from_square, move.to_square, board.turn
    piece_type, is_castling = board.piece_type_at(origin), board.is_castling(move)
    is_pawn, is_king = piece_type == chess.PAWN, piece_type == chess.KING
    is_piece = not (is_pawn or is_king)
    flip = 0 if color == chess.WHITE else 56
    origin_rank, target_rank = (origin ^ flip) // 8, (target ^ flip) // 8
    king = chess.msb(board.kings & board.occupied_co[not color])
    king_distance = chess.square_distance(target, king)
    captured_value, gain = get_captured_value(board, move), evaluate_exchange(board, move)
    is_recapture = target == recapture_square
    is_trade = is_piece and captured_value > 1 and gain == 0 and not is_recapture
    is_first_move = board.fullmove_number == 1 and board.occupied.bit_count() == 32
    pawn_step = (origin ^ flip, target ^ flip) if is_pawn else None  # As if White moved.
    board.push(move)
    is_check = board.is_check()
    attacks = 0 if is_castling else board.attacks_mask(target)
    is_threat = gain == captured_value and find_attacked_pieces(board, not color, attacks)
    board.pop()
    return {
        "sacrifice": gain < 0,
        "capture": captured_value,
        "recapture": is_recapture,
        "check": is_check,
        "threat": bool(is_threat),
        "trade": is_trade,
        "queen_trade": is_trade and piece_type == chess.QUEEN and board.queens >> target & 1,
        "pawn_storm": is_pawn
        and not captured_value
        and target_rank >= MIN_STORM_RANK
        and king % 8 not in (3, 4)
        and abs(target % 8 - king % 8) <= 1
        and bool(board.queens & board.occupied_co[color]),
        "pawn_break": is_pawn and bool(attacks & board.pawns & board.occupied_co[not color]),
        "pawn_move": is_pawn,
        "king_approach": is_piece
        and king_distance <= KING_APPROACH_DISTANCE
        and king_distance < chess.square_distance(origin, king),
        "retreat": is_piece and target_rank < origin_rank,
        "escape": attacked >> origin & 1,
        "development": piece_type in (chess.KNIGHT, chess.BISHOP) and origin_rank == 0,
        "centralization": is_piece and (_CENTER >> target & ~(_CENTER >> origin) & 1),
        "castling": is_castling,
        "king_move": is_king and not is_castling,
        "queen_move": piece_type == chess.QUEEN,
        "knight_move": piece_type == chess.KNIGHT,
        "edge_pawn": is_pawn and target % 8 in (0, 7) and not captured_value,
        "fianchetto": board.fullmove_number <= MAX_FIANCHETTO_MOVE_NUMBER
        and pawn_step in ((chess.B2, chess.B3), (chess.G2, chess.G3)),
        "opens_e_pawn": is_first_move and pawn_step == (chess.E2, chess.E4),
        "opens_d_pawn": is_first_move and pawn_step == (chess.D2, chess.D4),
        "opens_c_pawn": is_first_move and pawn_step == (chess.C2, chess.C4),
    }


def _get_piece_value(board: chess.Board, square: chess.Square) -> int:
    return PIECE_VALUES_IN_PAWNS[board.piece_type_at(square)]


def _compute_capture_gain(
    board: chess.Board,
    color: chess.Color,
    square: chess.Square,
    target_value: int,
    occupied: chess.Bitboard,
) -> int:
    """What `color` gains by capturing on `square` with the pieces in `occupied`; at least 0."""
    attackers = board.attackers_mask(color, square, occupied) & occupied
    if not attackers:
        return 0
    value, origin = min((_get_piece_value(board, s), s) for s in chess.scan_reversed(attackers))
    reply_gain = _compute_capture_gain(board, not color, square, value, occupied & ~(1 << origin))
    return max(target_value - reply_gain, 0)
