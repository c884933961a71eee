"""The paper's rule: Stockfish selects the move when it agrees that the five best moves all win."""

import logging
import threading

import chess
import chess.engine

from common.errors import OneplyError
from common.score_conversion import convert_to_win_probability
from common.uci_process import find_stockfish, start_uci_process
from engine.decision import Decision, MoveSource
from engine.safeguards.base import MoveRequest
from engine.safeguards.finisher.builtin import FinisherStep

logger = logging.getLogger(__name__)

CANDIDATE_COUNT = 5
MIN_WIN_PROBABILITY = 0.99
SEARCH_SECONDS = 0.05
SEARCH_LIMIT = chess.engine.Limit(time=SEARCH_SECONDS)
START_TIMEOUT_SECONDS = 5
RESPONSE_TIMEOUT_SECONDS = 0.4  # In addition to SEARCH_SECONDS.


class StockfishFinisher(FinisherStep):
    """The built-in steps follow it, for when Stockfish fails or the rule does not apply.

    In 50 ms, Stockfish 15 gives two rooks against a bare king only 97%.
    """

    def __init__(self, path: str) -> None:
        self._lock = threading.Lock()  # python-chess cancels a command when another arrives.
        self._stockfish: chess.engine.SimpleEngine | None = None
        try:
            self._stockfish = start_uci_process(find_stockfish(path), START_TIMEOUT_SECONDS)
            self._stockfish.timeout = RESPONSE_TIMEOUT_SECONDS
        except OneplyError as error:
            self._disable_stockfish(error)

    def close(self) -> None:
        if self._stockfish:
            self._stockfish.close()  # Kills the process.
            self._stockfish = None

    def _select_move(self, request: MoveRequest, decision: Decision) -> Decision:
        with self._lock:
            if self._stockfish and request.deadline.remaining > SEARCH_SECONDS:
                try:
                    move = _query_stockfish(self._stockfish, request.board, decision)
                except (OSError, chess.engine.EngineError) as error:
                    self._disable_stockfish(error)
                else:
                    return decision.select_move(move, MoveSource.STOCKFISH) if move else decision
        return decision

    def _disable_stockfish(self, error: Exception) -> None:
        cause = str(error).rstrip(".") or "Stockfish timed out"
        logger.warning(f"{cause}. Using the built-in finisher instead.")
        self.close()


def _query_stockfish(
    stockfish: chess.engine.SimpleEngine, board: chess.Board, decision: Decision
) -> chess.Move | None:
    moves = decision.rank_preferences()[:CANDIDATE_COUNT]
    if decision.preferences[moves[-1]] <= MIN_WIN_PROBABILITY:
        return None
    lines = stockfish.analyse(board, SEARCH_LIMIT, multipv=len(moves), root_moves=moves)
    values = [convert_to_win_probability(i["score"]) for i in lines if "score" in i and i.get("pv")]
    if len(values) < len(moves) or min(values) <= MIN_WIN_PROBABILITY:
        return None
    return lines[0]["pv"][0] if lines[0]["pv"][0] in moves else None
