"""Progress in a won position: material after captures, pawn advancement and king placement."""

import chess

from engine.safeguards.draw_rules import is_drawn

PIECE_VALUES = {
    chess.PAWN: 100,
    chess.KNIGHT: 300,
    chess.BISHOP: 320,
    chess.ROOK: 500,
    chess.QUEEN: 950,
}
OPPONENT_MATERIAL_WEIGHT = 1.3  # Above 1, so that an even trade raises the score.
PAWN_BONUS_BY_RANK = (0, 0, 8, 20, 40, 75, 130, 0)
MAX_QUIESCENCE_PLIES = 4
LOSS_SCORE = -100_000


class QuiescenceSearch:
    """Scores the moves of one position for its side to move, and counts the nodes."""

    def __init__(self, board: chess.Board) -> None:
        self._board, self._root_color = board, board.turn
        self.node_count = 0

    def evaluate_move(self, move: chess.Move) -> float:
        """The static score after `move` and the captures that follow it."""
        board = self._board
        board.push(move)
        replies = list(board.legal_moves)
        self.node_count += len(replies) // 4  # A mate test costs a quarter of a node.
        if any(map(board.gives_checkmate, replies)):
            score = float(LOSS_SCORE)
        else:
            score = -self._search_quiescence(LOSS_SCORE, -LOSS_SCORE, MAX_QUIESCENCE_PLIES)
        board.pop()
        return score

    def _search_quiescence(self, alpha: float, beta: float, plies: int) -> float:
        """Alpha-beta over captures and promotions. A draw is a loss for the root's side."""
        board = self._board
        self.node_count += 1
        sign = 1 if board.turn == self._root_color else -1
        if is_drawn(board):
            return sign * LOSS_SCORE
        best_score = sign * _evaluate_static(board, self._root_color)
        for move in _list_tactical_moves(board) if plies and best_score < beta else ():
            board.push(move)
            score = -self._search_quiescence(-beta, -max(alpha, best_score), plies - 1)
            board.pop()
            best_score = max(best_score, score)
            if best_score >= beta:
                break
        return best_score


def _list_tactical_moves(board: chess.Board) -> list[chess.Move]:
    """Captures and queen promotions, the most valuable victim first."""
    promotions = board.generate_legal_moves(board.pawns, chess.BB_BACKRANKS & ~board.occupied)
    moves = [*board.generate_legal_captures(), *promotions]
    moves = [move for move in moves if move.promotion in (None, chess.QUEEN)]
    return sorted(moves, key=lambda move: -(board.piece_type_at(move.to_square) or 0))


def _evaluate_static(board: chess.Board, color: chess.Color) -> float:
    score = _sum_material(board, color) - OPPONENT_MATERIAL_WEIGHT * _sum_material(board, not color)
    opponent_pieces = board.occupied_co[not color]
    if (opponent_pieces & ~board.pawns).bit_count() <= 2 and not opponent_pieces & board.queens:
        # Against at most one minor piece or rook, reward an active king and a cornered opponent.
        own_king = chess.msb(board.kings & ~opponent_pieces)
        opponent_king = board.kings & opponent_pieces
        targets = chess.scan_forward(opponent_pieces & board.pawns or opponent_king)
        score -= 2 * min(chess.square_manhattan_distance(own_king, target) for target in targets)
        score += sum(abs(coordinate - 3.5) for coordinate in divmod(chess.msb(opponent_king), 8))
    return score


def _sum_material(board: chess.Board, color: chess.Color) -> int:
    pawns = chess.scan_forward(board.pieces_mask(chess.PAWN, color))
    flip = 0 if color == chess.WHITE else 56
    pawn_bonus = sum(PAWN_BONUS_BY_RANK[chess.square_rank(square ^ flip)] for square in pawns)
    return pawn_bonus + sum(
        value * board.pieces_mask(piece_type, color).bit_count()
        for piece_type, value in PIECE_VALUES.items()
    )
