"""Second opinions on the network's errors and best moves: Stockfish's, or else its own."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import chess
import chess.engine
import numpy as np

from common.errors import OneplyError
from common.score_conversion import convert_to_win_probability
from common.uci_process import find_stockfish, start_uci_process
from lab.coach.cache import ArrayCache, hash_file
from lab.coach.evaluation import Choice, GameEvaluator
from lab.review import MIN_LOSSES, Judgement
from models.network import ValueArray

logger = logging.getLogger(__name__)

MIN_ERROR_LOSS = MIN_LOSSES[Judgement.INACCURACY]
SCREENING_NODE_COUNT = 15_000
VERDICT_NODE_COUNT = 100_000
SEARCH_TIMEOUT_SECONDS = 30


class PlayerError(NamedTuple):
    choice: Choice
    loss: float  # The lower of the network's estimate and the judge's.


class Verdict(NamedTuple):
    best_move: chess.Move
    margin: float  # In win probability, over the second-best move.
    loss: float  # Of the played move.


class Judge(ABC):
    name: str

    def find_errors(self, choices: Sequence[Choice]) -> list[PlayerError]:
        suspects = (choice for choice in choices if choice.loss >= MIN_ERROR_LOSS)
        errors = (PlayerError(c, min(c.loss, self._estimate_loss(c))) for c in suspects)
        return [error for error in errors if error.loss >= MIN_ERROR_LOSS]

    @abstractmethod
    def judge_choice(self, choice: Choice) -> Verdict:
        """Compare all the legal moves."""

    def close(self) -> None:  # noqa: B027 (only Stockfish has a process)
        pass

    def _estimate_loss(self, choice: Choice) -> float:
        """Compare the played move with the network's best move only."""
        return choice.loss


class NetworkJudge(Judge):
    name = "network"

    def __init__(self, evaluator: GameEvaluator) -> None:
        self._evaluator = evaluator

    def judge_choice(self, choice: Choice) -> Verdict:
        values = self._evaluator.evaluate_all_moves(choice)
        second_value, best_value = np.sort(values)[-2:].tolist()
        loss = best_value - float(values[choice.played_index])
        return Verdict(choice.moves[values.argmax()], best_value - second_value, loss)


class StockfishJudge(Judge):
    """Starts Stockfish at the first cache miss."""

    name = "stockfish"

    def __init__(self, executable: str) -> None:
        self._executable = executable
        self._process: chess.engine.SimpleEngine | None = None
        self._cache = ArrayCache("searches", hash_file(Path(executable)), chess.__version__)

    def judge_choice(self, choice: Choice) -> Verdict:
        values = self._search_moves(choice, VERDICT_NODE_COUNT)
        (best_move, best_value), (_, second_value) = values.items()
        if (played_move := choice.node.move) not in values:
            values = self._search_moves(choice, SCREENING_NODE_COUNT, (best_move, played_move))
        return Verdict(
            best_move, best_value - second_value, values[best_move] - values[played_move]
        )

    def close(self) -> None:
        if self._process:
            self._process.close()

    def _estimate_loss(self, choice: Choice) -> float:
        best_move, played_move = choice.moves[choice.best_index], choice.node.move
        values = self._search_moves(choice, SCREENING_NODE_COUNT, (best_move, played_move))
        return values[best_move] - values[played_move]

    def _search_moves(
        self, choice: Choice, node_count: int, moves: Sequence[chess.Move] = ()
    ) -> dict[chess.Move, float]:
        """The best two of `moves`, or of all legal moves, best first."""
        key = (choice.board.fen(), node_count, *map(str, moves))
        rows = self._cache.load_or_compute(key, lambda: self._run_search(choice, node_count, moves))
        return {choice.moves[int(index)]: value for index, value in rows.tolist()}

    def _run_search(
        self, choice: Choice, node_count: int, moves: Sequence[chess.Move]
    ) -> ValueArray:
        limit = chess.engine.Limit(nodes=node_count, time=SEARCH_TIMEOUT_SECONDS)
        try:
            self._process = self._process or start_uci_process(self._executable)
            # A new `game` clears the hash table, so that the result is reproducible.
            first, second = self._process.analyse(
                choice.board, limit, multipv=2, root_moves=moves or None, game=object()
            )
            return np.array(
                [
                    (choice.moves.index(line["pv"][0]), convert_to_win_probability(line["score"]))
                    for line in (first, second)
                ]
            )
        except (OneplyError, chess.engine.EngineError, OSError, LookupError, ValueError) as error:
            raise OneplyError(
                f"Stockfish at {self._executable} failed: {error!r}. Check --stockfish-path."
            ) from error


def create_judge(stockfish_path: str, evaluator: GameEvaluator) -> Judge:
    """Stockfish if it is installed. An explicit `stockfish_path` must exist."""
    try:
        return StockfishJudge(find_stockfish(stockfish_path))
    except OneplyError:
        if stockfish_path:
            raise
        logger.warning(
            "Stockfish is not installed, so no error is confirmed, and the network may be the one "
            "that is wrong. Install it (apt install stockfish) or give --stockfish-path."
        )
        return NetworkJudge(evaluator)
