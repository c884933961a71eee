"""Rules that label a move with human concepts. They are the probes' training labels."""

import chess

from engine.profile.features import evaluate_exchange, find_attacked_pieces, get_captured_value

CONCEPTS = ("fork", "pin", "back rank", "hanging piece", "passed pawn", "king attack", "open file")
MIN_KING_ATTACKER_COUNT = 3


def label_concepts(board: chess.Board, move: chess.Move) -> list[bool]:
    """One label for each of CONCEPTS."""
    color, target = board.turn, move.to_square
    if board.is_castling(move):
        return [False] * len(CONCEPTS)
    captured_value = get_captured_value(board, move)
    is_safe = evaluate_exchange(board, move) == captured_value  # No reply there wins material.
    is_pawn = board.piece_type_at(move.from_square) == chess.PAWN
    after = board.copy(stack=False)
    after.push(move)
    king = chess.msb(after.kings & after.occupied_co[not color])
    attacks = after.attacks_mask(target)
    target_count = find_attacked_pieces(after, not color, attacks & ~after.pawns).bit_count()
    is_major_piece = bool((after.rooks | after.queens) >> target & 1) and not is_pawn
    return [
        is_safe and target_count + (attacks >> king & 1) >= 2,
        _is_pinning(after, target),
        is_major_piece and _attacks_back_rank(after, target, king),
        is_safe and captured_value > 1,
        is_pawn and _is_passed(after, target, color),
        _joins_king_attack(after, target, king),
        is_major_piece
        and bool(after.rooks >> target & 1)
        and target % 8 != move.from_square % 8
        and not after.pawns & after.occupied_co[color] & chess.BB_FILES[target % 8],
    ]


def _is_pinning(after: chess.Board, square: chess.Square) -> bool:
    """Whether the piece on `square` pins a piece to the king, or a minor or rook to the queen."""
    opponent_pieces = after.occupied_co[after.turn]
    attacks = after.attacks_mask(square)
    for blocker in chess.scan_reversed(attacks & opponent_pieces & ~after.pawns & ~after.kings):
        occupied = after.occupied & ~(1 << blocker)
        targets = after.kings | (0 if after.queens >> square & 1 else after.queens)
        for target in chess.scan_reversed(targets & opponent_pieces & ~attacks):
            if after.attackers_mask(not after.turn, target, occupied) >> square & 1:
                return True
    return False


def _attacks_back_rank(after: chess.Board, square: chess.Square, king: chess.Square) -> bool:
    """Whether `square` and `king` are on the king's first rank, behind two of its pawns."""
    back_rank = 0 if after.turn == chess.WHITE else 7
    shield = chess.BB_KING_ATTACKS[king] & after.pawns & after.occupied_co[after.turn]
    return square // 8 == king // 8 == back_rank and shield.bit_count() >= 2


def _is_passed(after: chess.Board, square: chess.Square, color: chess.Color) -> bool:
    direction = 1 if color == chess.WHITE else -1
    return not any(
        abs(pawn % 8 - square % 8) <= 1 and (pawn // 8 - square // 8) * direction > 0
        for pawn in chess.scan_reversed(after.pawns & after.occupied_co[not color])
    )


def _joins_king_attack(after: chess.Board, square: chess.Square, king: chess.Square) -> bool:
    """Whether the piece on `square` is one of several that attack the king or its neighbors."""
    attackers = 0
    for zone_square in chess.scan_reversed(chess.BB_KING_ATTACKS[king] | 1 << king):
        attackers |= after.attackers_mask(not after.turn, zone_square) & ~after.kings
    return bool(attackers >> square & 1) and attackers.bit_count() >= MIN_KING_ATTACKER_COUNT
