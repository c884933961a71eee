"""Detects a Leela network that expects another input format than the classical 112 planes.

Every format has the same input name and shape, so the check evaluates positions with obvious
answers. They vary what the formats encode differently: castling rights, the side to move, the
kings' half of the board, and the half-move clock.
"""

from pathlib import Path

import chess
import numpy as np

from common.errors import OneplyError
from models.leela import POLICY
from models.leela.calibration import compute_win_probabilities, evaluate_positions
from models.leela.encoder import get_policy_index
from models.network import ValueArray
from models.runtime.session import OnnxSession

# The side to move wins the queen on that square.
TARGET_SQUARE_BY_FEN = {
    "rnb1kbnr/pppp1ppp/8/4p3/4P2q/6P1/PPPP1P1P/RNBQKBNR w KQkq - 1 3": chess.H4,
    "r3k2r/pppq1ppp/2n1pn2/3Q4/8/2N2N2/PPP2PPP/R3K2R b KQkq - 20 22": chess.D5,
    "r4rk1/pp3ppp/2n5/3q4/8/2N5/PP3PPP/R2Q1RK1 w - - 30 40": chess.D5,
    "1kr1q2r/ppp3pp/5n2/8/4Q3/5N2/PPP3PP/1KR4R b - - 0 25": chess.E4,
}
# The winner is a queen and a rook ahead.
WINNER_BY_FEN = {
    "r3k3/ppp2ppp/2n5/8/8/2N5/PPPQ1PPP/R3K2R w KQq - 20 30": chess.WHITE,
    "r3k3/ppp2ppp/2n5/8/8/2N5/PPPQ1PPP/R3K2R b KQq - 0 30": chess.WHITE,
    "r2q1rk1/pp3ppp/2n5/8/8/2N5/PP3PPP/5RK1 w - - 30 40": chess.BLACK,
    "1kr1q2r/ppp3pp/5n2/8/8/5N2/PPP3PP/1KR5 b - - 30 40": chess.BLACK,
}
MIN_CAPTURE_PROBABILITY = 0.25
MIN_WIN_PROBABILITY = 0.6
MAX_FAILURE_COUNT = 1


def check_input_format(session: OnnxSession, path: Path) -> None:
    """Raise OneplyError if the network fails more than MAX_FAILURE_COUNT of the positions."""
    passed = [
        *(_compute_capture_probabilities(session) >= MIN_CAPTURE_PROBABILITY),
        *(_compute_winner_probabilities(session) >= MIN_WIN_PROBABILITY),
    ]
    if (failure_count := passed.count(False)) > MAX_FAILURE_COUNT:
        raise OneplyError(
            f"{path} fails {failure_count} of {len(passed)} positions with obvious answers, so it "
            "is untrained or has another input format. Use a Leela network for which "
            "`lc0 describenet` prints INPUT_CLASSICAL_112_PLANE."
        )


def _compute_capture_probabilities(session: OnnxSession) -> ValueArray:
    """Return the policy's probability of a capture on each square in TARGET_SQUARE_BY_FEN."""
    boards = [chess.Board(fen) for fen in TARGET_SQUARE_BY_FEN]
    policies = evaluate_positions(session, boards)[POLICY].astype(np.float64)
    probabilities = []
    for board, policy, square in zip(boards, policies, TARGET_SQUARE_BY_FEN.values(), strict=True):
        moves = list(board.legal_moves)
        logits = policy[[get_policy_index(board, move) for move in moves]]
        weights = np.exp(logits - logits.max())
        probabilities.append(np.average([m.to_square == square for m in moves], weights=weights))
    return np.array(probabilities)


def _compute_winner_probabilities(session: OnnxSession) -> ValueArray:
    """Return the win probability of each winner in WINNER_BY_FEN."""
    boards = [chess.Board(fen) for fen in WINNER_BY_FEN]
    values = compute_win_probabilities(evaluate_positions(session, boards))
    is_winner_to_move = np.equal([b.turn for b in boards], list(WINNER_BY_FEN.values()))
    return np.where(is_winner_to_move, values, 1 - values)
