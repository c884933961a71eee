"""Scoring moves with a network, or with a fallback if the deadline or the game requires it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import chess
import numpy as np
from numpy.typing import NDArray

from common.deadline import Deadline
from engine.decision import MoveValues
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.network import BundledActionValueNetwork, BundledNetwork
from models.factory import open_network
from models.loader import LogCallback, load_network
from models.network import Network, UnreadableGameError, ValueArray, logit
from models.options import NetworkOptions
from models.runtime.session import ExecutionConfig

CPU_CANDIDATE_COUNT = 8
FORCING_BONUS_LOGITS = 0.5
MAX_UNINTERRUPTED_SECONDS = 0.1  # An evaluation that is expected to be faster gets no deadline.
TIME_BUDGET_FRACTION = 0.85  # Rows that the deadline interrupts are wasted.
LATENCY_EMA_DECAY = 0.7
SKIPPED_LATENCY_DECAY = 0.95
MAX_WARM_UP_SECONDS = 0.3


class EvaluationResult(NamedTuple):
    values: MoveValues
    scored_count: int  # This many moves were scored in full. The others rank below them.
    is_complete: bool  # The deadline left time for every requested move.


class MoveEvaluator:
    """A network, and a faster evaluator that selects its candidates and values the other moves."""

    def __init__(
        self,
        network: Network,
        fallback_evaluator: "MoveEvaluator | None",
        log_callback: LogCallback = lambda _: None,
    ) -> None:
        self.network = network
        self._fallback_evaluator = fallback_evaluator
        self._log_callback, self._last_message = log_callback, ""
        self._total_seconds = self._total_rows = 0.0  # Both decay by LATENCY_EMA_DECAY.
        self._warm_up_network()

    @classmethod
    def load(cls, options: NetworkOptions, log_callback: LogCallback) -> "MoveEvaluator":
        network = load_network(options, log_callback)
        if isinstance(network, BundledNetwork):
            return cls._from_bundled(network)
        bundled_network = open_network(BUNDLED_WEIGHTS, ExecutionConfig())
        return cls(network, cls._from_bundled(bundled_network), log_callback)

    @classmethod
    def _from_bundled(cls, network: Network) -> "MoveEvaluator":
        single_row_network = BundledActionValueNetwork(network.session)
        return cls(network, cls(single_row_network, fallback_evaluator=None))

    @property
    def default_candidate_count(self) -> int:
        is_on_cpu = self.network.session.config.device == "cpu"
        return CPU_CANDIDATE_COUNT if is_on_cpu and isinstance(self.network, BundledNetwork) else 0

    def evaluate_moves(
        self,
        board: chess.Board,
        moves: Sequence[chess.Move],
        deadline: Deadline,
        candidate_count: int = 0,
    ) -> EvaluationResult:
        """Score the best `candidate_count` of `moves` by the first row, or all of them for 0."""
        try:
            result = self._evaluate_candidates(board, moves, deadline, candidate_count)
        except UnreadableGameError as error:
            if not self._fallback_evaluator:
                raise
            message = f"the bundled network chooses the move, with the source fallback: {error}"
            if message != self._last_message:  # Once for a series of such positions.
                self._log_callback(message)
            self._last_message = message
            return self._fallback_evaluator.evaluate_moves(
                board, moves, deadline, candidate_count
            )._replace(is_complete=False)
        self._last_message = ""
        return result

    def _evaluate_candidates(
        self,
        board: chess.Board,
        moves: Sequence[chess.Move],
        deadline: Deadline,
        candidate_count: int,
    ) -> EvaluationResult:
        move_count = len(moves)
        if candidate_count and not self.network.is_single_row:
            move_count = min(candidate_count, move_count)
        expected_seconds = self._seconds_per_row * self._count_rows(move_count)
        is_fast = expected_seconds <= min(MAX_UNINTERRUPTED_SECONDS, deadline.remaining)
        if not self._fallback_evaluator or (is_fast and move_count == len(moves)):
            return _make_result(moves, self._run_network(board, moves))
        first_row = self._evaluate_first_row(board, moves)
        order = _order_candidates(board, moves, first_row)
        moves, first_row = [moves[index] for index in order], first_row[order]
        batch_size = move_count if is_fast else self._fit_move_count(move_count, deadline.remaining)
        if batch_size:
            run_deadline = None if is_fast else deadline
            scored = self._run_network(board, moves[:batch_size], run_deadline, first_row)
            if len(scored) >= min(move_count, 2):  # A partial result needs two moves to compare.
                return _merge_values(moves, scored, first_row, len(scored) == move_count)
        else:
            # Decay the estimate, so that one outlier does not disable the network permanently.
            self._total_seconds *= SKIPPED_LATENCY_DECAY
        if self._fallback_evaluator.network.is_single_row:
            result = _make_result(moves, first_row)
        else:
            result = self._fallback_evaluator.evaluate_moves(
                board, moves, deadline, CPU_CANDIDATE_COUNT
            )
        return result._replace(is_complete=False)

    def evaluate_single_row(self, board: chess.Board) -> MoveValues:
        """The value of every legal move by the fastest evaluation."""
        moves = list(board.legal_moves)
        return _make_result(moves, self._evaluate_first_row(board, moves)).values

    def _evaluate_first_row(self, board: chess.Board, moves: Sequence[chess.Move]) -> ValueArray:
        if self._fallback_evaluator:
            return self._fallback_evaluator._evaluate_first_row(board, moves)
        return self._run_network(board, moves)

    @property
    def _seconds_per_row(self) -> float:
        return self._total_seconds / self._total_rows

    def _count_rows(self, move_count: int) -> int:
        return 1 if self.network.is_single_row else move_count

    def _fit_move_count(self, move_count: int, seconds: float) -> int:
        """How many of `move_count` moves can be scored in `seconds`; 0 if fewer than two."""
        max_rows = TIME_BUDGET_FRACTION * seconds / self._seconds_per_row
        if max_rows >= self._count_rows(move_count):
            return move_count
        return int(max_rows) if max_rows >= 2 else 0

    def _run_network(
        self,
        board: chess.Board,
        moves: Sequence[chess.Move],
        deadline: Deadline | None = None,
        first_row: ValueArray | None = None,
    ) -> ValueArray:
        start_time = time.perf_counter()
        if first_row is None:
            values = self.network.evaluate(board, moves, deadline)
        else:
            values = self.network.evaluate_candidates(board, moves, first_row, deadline)
        seconds, row_count = time.perf_counter() - start_time, self._count_rows(len(moves))
        # An interrupted run gives only a lower bound on the latency.
        if len(values) == len(moves) or seconds > row_count * self._seconds_per_row:
            self._total_seconds = LATENCY_EMA_DECAY * self._total_seconds + seconds
            self._total_rows = LATENCY_EMA_DECAY * self._total_rows + row_count
        return values

    def _warm_up_network(self) -> None:
        board = chess.Board()
        moves = list(board.legal_moves)
        self._run_network(board, moves[: self.network.session.config.worker_count])
        if self._fit_move_count(len(moves), MAX_WARM_UP_SECONDS) > 2:
            self._total_seconds = self._total_rows = 0.0  # The first run includes allocations.
            self._run_network(board, moves)


def _order_candidates(
    board: chess.Board, moves: Sequence[chess.Move], first_row: ValueArray
) -> NDArray[np.intp]:
    """Best first. The first row underrates sacrifices, so checks and captures get a bonus."""
    forcing_counts = np.array([board.gives_check(m) + board.is_capture(m) for m in moves])
    logits = logit(first_row) + FORCING_BONUS_LOGITS * forcing_counts
    return np.argsort(-logits, kind="stable")


def _make_result(moves: Sequence[chess.Move], values: ValueArray) -> EvaluationResult:
    values_by_move = dict(zip(moves, values.tolist(), strict=True))
    return EvaluationResult(values_by_move, len(moves), is_complete=True)


def _merge_values(
    moves: Sequence[chess.Move], scored: ValueArray, first_row: ValueArray, is_complete: bool
) -> EvaluationResult:
    """`scored` covers a prefix of `moves`. The others get their first-row value, capped below."""
    unscored = np.minimum(first_row[len(scored) :], scored.min() * 0.999)
    values = _make_result(moves, np.concatenate([scored, unscored])).values
    return EvaluationResult(values, len(scored), is_complete)
