"""What the rules of chess say about a move. A network sees no history, so it cannot know this."""

from collections.abc import Iterable

import chess

from engine.decision import DRAW_VALUE

# The fraction of an advantage that is left after a move that causes a second occurrence.
SECOND_OCCURRENCE_FACTOR = 0.8
# From this half-move clock on, that fraction falls linearly to FIFTY_MOVE_FACTOR at 100.
HALFMOVE_DAMPING_START = 30
FIFTY_MOVE_FACTOR = 0.5


class RuleOutcomes:
    """The classification of the `moves` of one position."""

    def __init__(self, board: chess.Board, moves: Iterable[chess.Move]) -> None:
        self.terminal_values: dict[chess.Move, float] = {}  # 1 for mate, otherwise DRAW_VALUE.
        self.advantage_factors: dict[chess.Move, float] = {}  # Only those below 1.
        self._board = board
        self._terminal_replies: dict[chess.Move, dict[chess.Move, float]] = {}
        for move in _filter_critical_moves(board, moves):
            board.push(move)
            if (value := _get_terminal_value(board)) is not None:
                self.terminal_values[move] = value
            elif (factor := _compute_advantage_factor(board)) < 1:
                self.advantage_factors[move] = factor
            board.pop()

    @property
    def mating_moves(self) -> list[chess.Move]:
        return [move for move, value in self.terminal_values.items() if value == 1]

    def allows_draw(self, move: chess.Move) -> bool:
        """Whether `move` draws the game, or the opponent has a reply that does."""
        return (
            self.terminal_values.get(move) == DRAW_VALUE
            or DRAW_VALUE in self._find_terminal_replies(move).values()
        )

    def is_penalized(self, move: chess.Move) -> bool:
        """Whether `move` draws the game, or keeps only a part of an advantage."""
        return move in self.advantage_factors or self.terminal_values.get(move) == DRAW_VALUE

    def approaches_draw(self, move: chess.Move) -> bool:
        return move in self.advantage_factors or self.allows_draw(move)

    def find_mating_reply(self, move: chess.Move) -> chess.Move | None:
        replies = self._find_terminal_replies(move)
        return next((reply for reply, value in replies.items() if value == 1), None)

    def _find_terminal_replies(self, move: chess.Move) -> dict[chess.Move, float]:
        if move in self.terminal_values:
            return {}
        if move not in self._terminal_replies:
            board = self._board
            board.push(move)
            self._terminal_replies[move] = RuleOutcomes(board, board.legal_moves).terminal_values
            board.pop()
        return self._terminal_replies[move]


def is_drawn(board: chess.Board) -> bool:
    """As on Lichess, where a bot's third occurrence and fiftieth move need no claim."""
    return (
        board.is_stalemate()
        or board.is_insufficient_material()
        or board.is_fifty_moves()
        or (board.halfmove_clock >= 8 and board.is_repetition(3))
    )


def is_game_over(board: chess.Board) -> bool:
    return _get_terminal_value(board) is not None


def _get_terminal_value(board: chess.Board) -> float | None:
    """For the side that has just moved."""
    if board.is_checkmate():
        return 1.0
    return DRAW_VALUE if is_drawn(board) else None


def _compute_advantage_factor(board: chess.Board) -> float:
    clock = board.halfmove_clock
    progress = max(min(clock, 100) - HALFMOVE_DAMPING_START, 0) / (100 - HALFMOVE_DAMPING_START)
    factor = 1 - (1 - FIFTY_MOVE_FACTOR) * progress
    return factor * SECOND_OCCURRENCE_FACTOR if clock >= 4 and board.is_repetition(2) else factor


def _filter_critical_moves(board: chess.Board, moves: Iterable[chess.Move]) -> list[chess.Move]:
    """A superset of the `moves` that end the game or get a penalty, found without `push`."""
    clock, king = board.halfmove_clock, board.king(not board.turn)
    # One move removes at most two of these pieces: an underpromotion that captures.
    has_mating_material = (board.pawns | board.rooks | board.queens).bit_count() > 2
    if (
        king is None
        or clock >= HALFMOVE_DAMPING_START
        or not has_mating_material
        or _may_stalemate(board, king)
    ):
        return list(moves)
    targets = _find_checking_targets(board, king)
    # A repetition moves a piece back to a square that its side vacated.
    vacated = chess.BB_EMPTY
    for earlier_move in board.move_stack[-2 : -clock - 1 : -2] if clock >= 3 else ():
        vacated |= 1 << earlier_move.from_square
    return [move for move in moves if (targets[move.from_square] | vacated) >> move.to_square & 1]


def _find_checking_targets(board: chess.Board, king: chess.Square) -> list[chess.Bitboard]:
    """For each square, a superset of the targets from which its piece checks `king`."""
    own_pieces, targets = board.occupied_co[board.turn], [chess.BB_EMPTY] * 64
    diagonals, lines = (get(king, board.occupied) for get in (get_bishop_attacks, get_rook_attacks))
    special_targets = chess.BB_BACKRANKS | (1 << board.ep_square if board.ep_square else 0)
    for pieces, mask in (
        (board.pawns, chess.BB_PAWN_ATTACKS[not board.turn][king] | special_targets),
        (board.knights, chess.BB_KNIGHT_ATTACKS[king]),
        (board.bishops | board.queens, diagonals),
        (board.rooks | board.queens, lines),
        (board.kings if board.castling_rights else 0, chess.BB_BACKRANKS),
    ):
        for square in chess.scan_reversed(pieces & own_pieces):
            targets[square] |= mask
    sliders = (board.bishops | board.queens) & get_bishop_attacks(king, chess.BB_EMPTY)
    sliders |= (board.rooks | board.queens) & get_rook_attacks(king, chess.BB_EMPTY)
    for slider in chess.scan_reversed(sliders & own_pieces):
        blockers = chess.between(slider, king) & board.occupied
        if blockers.bit_count() == 1:  # Any move of that piece may discover a check.
            targets[chess.msb(blockers)] = chess.BB_ALL
    return targets


def _may_stalemate(board: chess.Board, king: chess.Square) -> bool:
    """False if the side of `king` has three mobile pieces that cannot be pinned.

    One move captures or blocks at most two pieces: en passant, or castling in front of two pawns.
    """
    opponent_pieces = board.occupied_co[not board.turn]
    king_rays = get_bishop_attacks(king, chess.BB_EMPTY) | get_rook_attacks(king, chess.BB_EMPTY)
    unpinnable = opponent_pieces & ~board.kings & ~king_rays
    blocked = board.occupied << 8 if board.turn == chess.WHITE else board.occupied >> 8
    mobile_count = (unpinnable & board.pawns & ~blocked).bit_count()
    for square in chess.scan_reversed(unpinnable & ~board.pawns):
        mobile_count += bool(board.attacks_mask(square) & ~opponent_pieces)
    return mobile_count < 3


def get_bishop_attacks(square: chess.Square, occupied: chess.Bitboard) -> chess.Bitboard:
    return chess.BB_DIAG_ATTACKS[square][chess.BB_DIAG_MASKS[square] & occupied]


def get_rook_attacks(square: chess.Square, occupied: chess.Bitboard) -> chess.Bitboard:
    return (
        chess.BB_RANK_ATTACKS[square][chess.BB_RANK_MASKS[square] & occupied]
        | chess.BB_FILE_ATTACKS[square][chess.BB_FILE_MASKS[square] & occupied]
    )
