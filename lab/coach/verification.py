"""Verifying the mistakes and best moves that the network finds, by Stockfish if it is installed."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import chess
import chess.engine
import numpy as np

from common.errors import OneplyError
from common.score_conversion import convert_to_win_probability
from common.uci_process import find_stockfish, start_uci_process
from engine.settings import EngineSettings
from lab.coach.cache import ArrayCache, hash_file
from lab.coach.evaluation import EvaluatedTurn, GameEvaluator
from lab.review import MIN_LOSSES, Judgement
from models.network import ValueArray

logger = logging.getLogger(__name__)

MIN_MISTAKE_LOSS = MIN_LOSSES[Judgement.INACCURACY]
SCREENING_NODE_COUNT = 15_000
VERIFICATION_NODE_COUNT = 100_000
SEARCH_TIMEOUT_SECONDS = 30


class ConfirmedMistake(NamedTuple):
    turn: EvaluatedTurn
    loss: float  # The lower of the network's estimate and the verifier's.


class VerificationResult(NamedTuple):
    best_move: chess.Move
    margin: float  # In win probability, over the second-best move.
    loss: float  # Of the played move.


class MoveVerifier(ABC):
    name: str

    def find_mistakes(self, turns: Iterable[EvaluatedTurn]) -> list[ConfirmedMistake]:
        return [
            ConfirmedMistake(turn, min(turn.loss, loss))
            for turn in turns
            if turn.loss >= MIN_MISTAKE_LOSS
            and (loss := self._estimate_loss(turn)) >= MIN_MISTAKE_LOSS
        ]

    def verify_games(
        self, games: Iterable[list[EvaluatedTurn]]
    ) -> tuple[list[list[EvaluatedTurn]], list[ConfirmedMistake]]:
        """Return `games` and their mistakes. Each is verified while the next one is evaluated."""
        evaluated_games, mistakes = [], []
        with ThreadPoolExecutor(1) as executor:
            pending = executor.submit(self.find_mistakes, [])
            for turns in games:
                evaluated_games.append(turns)
                mistakes += pending.result()
                pending = executor.submit(self.find_mistakes, turns)
            return evaluated_games, mistakes + pending.result()

    @abstractmethod
    def verify_move(self, turn: EvaluatedTurn) -> VerificationResult:
        """Compare all the legal moves."""

    def close(self) -> None:  # noqa: B027 (only Stockfish has a process)
        pass

    def _estimate_loss(self, turn: EvaluatedTurn) -> float:
        """Compare the played move with the network's best move only."""
        return turn.loss


class NetworkVerifier(MoveVerifier):
    name = "network"

    def __init__(self, evaluator: GameEvaluator) -> None:
        self._evaluator = evaluator

    def verify_move(self, turn: EvaluatedTurn) -> VerificationResult:
        values = self._evaluator.evaluate_all_moves(turn)
        second_value, best_value = np.sort(values)[-2:].tolist()
        loss = best_value - float(values[turn.played_index])
        return VerificationResult(turn.moves[values.argmax()], best_value - second_value, loss)


class StockfishVerifier(MoveVerifier):
    """Starts Stockfish at the first cache miss."""

    name = "stockfish"

    def __init__(self, executable: str) -> None:
        self._executable = executable
        self._process: chess.engine.SimpleEngine | None = None
        self._cache = ArrayCache("searches", hash_file(Path(executable)), chess.__version__)

    def verify_move(self, turn: EvaluatedTurn) -> VerificationResult:
        values = self._search_moves(turn, VERIFICATION_NODE_COUNT)
        (best_move, best_value), (_, second_value) = values.items()
        if (played_move := turn.node.move) not in values:
            values = self._search_moves(turn, SCREENING_NODE_COUNT, (best_move, played_move))
        return VerificationResult(
            best_move, best_value - second_value, values[best_move] - values[played_move]
        )

    def close(self) -> None:
        if self._process:
            self._process.close()

    def _estimate_loss(self, turn: EvaluatedTurn) -> float:
        best_move, played_move = turn.best_move, turn.node.move
        values = self._search_moves(turn, SCREENING_NODE_COUNT, (best_move, played_move))
        return values[best_move] - values[played_move]

    def _search_moves(
        self, turn: EvaluatedTurn, node_count: int, moves: Sequence[chess.Move] = ()
    ) -> dict[chess.Move, float]:
        """The best two of `moves`, or of all legal moves, best first."""
        key = (turn.board.fen(), node_count, *map(str, moves))
        rows = self._cache.load_or_compute(key, lambda: self._run_search(turn, node_count, moves))
        return {turn.moves[int(index)]: value for index, value in rows.tolist()}

    def _run_search(
        self, turn: EvaluatedTurn, node_count: int, moves: Sequence[chess.Move]
    ) -> ValueArray:
        limit = chess.engine.Limit(nodes=node_count, time=SEARCH_TIMEOUT_SECONDS)
        try:
            self._process = self._process or start_uci_process(self._executable)
            # A new `game` clears the hash table, so that the result is reproducible.
            first, second = self._process.analyse(
                turn.board, limit, multipv=2, root_moves=moves or None, game=object()
            )
            return np.array(
                [
                    (turn.moves.index(line["pv"][0]), convert_to_win_probability(line["score"]))
                    for line in (first, second)
                ]
            )
        except (OneplyError, chess.engine.EngineError, OSError, LookupError, ValueError) as error:
            raise OneplyError(
                f"Stockfish at {self._executable} failed: {error!r}. Check --stockfish-path."
            ) from error


@contextmanager
def open_evaluators(settings: EngineSettings) -> Iterator[tuple[GameEvaluator, MoveVerifier]]:
    with (
        closing(GameEvaluator(settings)) as evaluator,
        closing(_create_verifier(settings.stockfish_path, evaluator)) as verifier,
    ):
        yield evaluator, verifier


def _create_verifier(stockfish_path: str, evaluator: GameEvaluator) -> MoveVerifier:
    """Stockfish if it is installed. An explicit `stockfish_path` must exist."""
    try:
        return StockfishVerifier(find_stockfish(stockfish_path))
    except OneplyError:
        if stockfish_path:
            raise
        logger.warning(
            "Stockfish is not installed, so no error is confirmed, and the network may be the one "
            "that is wrong. Install it (apt install stockfish) or give --stockfish-path."
        )
        return NetworkVerifier(evaluator)
