"""One position's analysis as a plain record."""

from dataclasses import dataclass

import chess

from common.errors import OneplyError
from engine.decision import Decision
from engine.engine import Engine
from lab.analysis_input import Position
from lab.review import ScoredMove, score_move


class GameOverError(OneplyError):
    """The position has no legal move."""


@dataclass(frozen=True)
class PositionAnalysis:
    name: str
    board: chess.Board
    model_name: str
    decision: Decision
    moves: list[ScoredMove]  # Every legal move, best first.
    line: tuple[chess.Move, ...]  # The best move and its continuation.


def analyse_position(position: Position, engine: Engine) -> PositionAnalysis:
    board = position.board
    if not any(board.legal_moves):
        outcome = "checkmate" if board.is_check() else "stalemate"
        raise GameOverError(f"There is no legal move in {board.fen()}: it is {outcome}.")
    decision = engine.decide(board, is_analysis=True)
    moves = [score_move(board, decision, move) for move in decision.rank_moves()]
    line = engine.build_variation(board, decision, decision.move)
    return PositionAnalysis(
        position.name, board, engine.get_model_name(board, is_analysis=True), decision, moves, line
    )
