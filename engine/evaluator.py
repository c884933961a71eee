"""The network's part of a move: a prior (one row), candidates, and their values (one batch)."""

import logging
import math
import time
from collections import defaultdict
from collections.abc import Sequence

import chess
import numpy as np
from numpy.typing import NDArray

from common.deadline import Deadline
from engine.decision import DRAW_VALUE, Evaluation, MoveSource, MoveValues, sort_moves
from engine.safeguards.base import MoveRequest
from engine.safeguards.finisher.builtin import is_decided, is_drifting
from engine.settings import AUTO_CANDIDATES
from engine.time_management import LatencyEstimate
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.network import BundledNetwork
from models.factory import open_network
from models.loader import load_network
from models.network import (
    CandidateLimit,
    CandidateRule,
    Network,
    Prior,
    Scores,
    UnreadableGameError,
    ValueArray,
)
from models.options import NetworkOptions
from models.runtime.session import ExecutionConfig

logger = logging.getLogger(__name__)

MAX_UNINTERRUPTED_SECONDS = 0.1  # A call that is expected to be faster gets no deadline.
MAX_OVERTIME_SECONDS = 0.05  # A single row that is faster runs even after the deadline.
MAX_WARM_UP_SECONDS = 0.3
SPARE_TIME_FRACTION = 0.25  # Of the time limit; extra candidates use no more.
UNSCORED_VALUE_FACTOR = 0.999


class MoveEvaluator:
    """`bundled_network` gives the prior for a `network` without one, and plays when that cannot."""

    def __init__(self, network: Network, bundled_network: Network | None = None) -> None:
        self.network, self.bundled_network = network, bundled_network or network
        self._last_message = ""
        self._prior_latencies = defaultdict[Network, LatencyEstimate](LatencyEstimate)
        self._batch_latencies = defaultdict[Network, LatencyEstimate](LatencyEstimate)
        for distinct_network in {network, self.bundled_network}:
            self._warm_up_network(distinct_network)

    @classmethod
    def load(cls, options: NetworkOptions) -> "MoveEvaluator":
        network = load_network(options)
        if isinstance(network, BundledNetwork):
            return cls(network)
        return cls(network, open_network(BUNDLED_WEIGHTS, ExecutionConfig()))

    def evaluate_moves(
        self, network: Network, request: MoveRequest, candidate_count: int
    ) -> Evaluation:
        """`network` is one of this evaluator's. `candidate_count` is as the setting Candidates."""
        if network is self.bundled_network or self._has_time(network, request):
            try:
                evaluation = self._run_pipeline(network, request, candidate_count)
            except UnreadableGameError as error:
                if network is self.bundled_network:
                    raise
                message = f"the bundled network chooses the move, with the source fallback: {error}"
                if message != self._last_message:  # Once for a series of positions.
                    logger.warning(message)
                self._last_message = message
            except TimeoutError:
                pass
            else:
                self._last_message = ""
                return evaluation
        return self._run_pipeline(self.bundled_network, request, candidate_count, is_fallback=True)

    def estimate_values(self, network: Network, board: chess.Board) -> MoveValues:
        """The value of every legal move by the prior."""
        moves = list(board.legal_moves)
        prior = self._compute_prior(self._get_prior_network(network), board, moves)
        return dict(zip(moves, prior.values.tolist(), strict=True))

    def _run_pipeline(
        self,
        network: Network,
        request: MoveRequest,
        candidate_count: int,
        is_fallback: bool = False,
    ) -> Evaluation:
        """Raise TimeoutError if the deadline interrupts a network's only row."""
        board, moves, deadline = request.board, request.moves, request.deadline
        prior_network, latency = self._get_prior_network(network), self._batch_latencies[network]
        is_on_cpu = network.session.config.device == "cpu"
        uses_own_rule = candidate_count == AUTO_CANDIDATES and network.has_prior and is_on_cpu
        scores_every_move = not uses_own_rule and candidate_count <= 0
        needs_no_prior = scores_every_move and _is_fast(latency, len(moves), deadline)
        if needs_no_prior or network.is_single_row or not prior_network.has_prior:
            scores = self._score_moves(network, board, moves, None, deadline)
            if len(scores.values) < len(moves):
                raise TimeoutError
            return _build_evaluation(network, request, moves, scores, len(moves), is_fallback)

        prior = self._compute_prior(prior_network, board, moves, deadline)
        rule = prior_network.candidate_rule
        if not uses_own_rule:
            limit = CandidateLimit(len(moves) if scores_every_move else candidate_count)
            rule = rule._replace(limit=limit, extended_limit=None)
        order, count, extended_count = _select_candidates(request, prior, rule)
        if math.isfinite(deadline.remaining):
            spare_seconds = SPARE_TIME_FRACTION * deadline.remaining
            count = max(count, latency.count_affordable_rows(extended_count, spare_seconds))
        moves, prior = [moves[index] for index in order], prior.select_moves(order)
        scores = self._score_candidates(network, board, moves[:count], prior.logits, deadline)
        scored_count = len(scores.values)
        is_fallback |= scored_count < count and not network.plays_by_prior
        scores = _append_prior(scores, prior)
        return _build_evaluation(network, request, moves, scores, scored_count, is_fallback)

    def _get_prior_network(self, network: Network) -> Network:
        return network if network.has_prior else self.bundled_network

    def _has_time(self, network: Network, request: MoveRequest) -> bool:
        """Whether the deadline allows the least work with which `network` can select a move."""
        seconds = request.deadline.remaining
        latency = (self._prior_latencies if network.has_prior else self._batch_latencies)[network]
        if network.has_prior or network.is_single_row:
            row_count, seconds = 1, max(seconds, MAX_OVERTIME_SECONDS)
        else:
            row_count = min(len(request.moves), 2)
        if latency.count_affordable_rows(row_count, seconds) == row_count:
            return True
        latency.record_skipped_call()
        return False

    def _compute_prior(
        self,
        network: Network,
        board: chess.Board,
        moves: Sequence[chess.Move],
        deadline: Deadline | None = None,
    ) -> Prior:
        latency, start_time = self._prior_latencies[network], time.perf_counter()
        is_slow = latency.predict_seconds(1) > MAX_UNINTERRUPTED_SECONDS
        may_interrupt = is_slow and network is not self.bundled_network
        prior = network.compute_prior(board, moves, deadline if may_interrupt else None)
        latency.record_call(1, time.perf_counter() - start_time)
        return prior

    def _score_candidates(
        self,
        network: Network,
        board: chess.Board,
        moves: Sequence[chess.Move],
        prior_logits: ValueArray,
        deadline: Deadline,
    ) -> Scores:
        """Score the prefix of `moves` that fits, or none if that leaves nothing to compare."""
        latency, min_count = self._batch_latencies[network], min(len(moves), 2)
        if not _is_fast(latency, len(moves), deadline):
            moves = moves[: latency.count_affordable_rows(len(moves), deadline.remaining)]
        if len(moves) < min_count:
            latency.record_skipped_call()
            return Scores.from_values(np.empty(0))
        scores = self._score_moves(network, board, moves, prior_logits[: len(moves)], deadline)
        return scores if len(scores.values) >= min_count else Scores.from_values(np.empty(0))

    def _score_moves(
        self,
        network: Network,
        board: chess.Board,
        moves: Sequence[chess.Move],
        prior_logits: ValueArray | None,
        deadline: Deadline,
    ) -> Scores:
        latency, start_time = self._batch_latencies[network], time.perf_counter()
        row_count = 1 if network.is_single_row else len(moves)
        is_required = network is self.bundled_network and prior_logits is None
        is_fast = _is_fast(latency, row_count, deadline) or (
            network.is_single_row and latency.predict_seconds(1) <= MAX_OVERTIME_SECONDS
        )
        scores = network.score_moves(
            board, moves, prior_logits, None if is_fast or is_required else deadline
        )
        seconds = time.perf_counter() - start_time
        latency.record_call(row_count, seconds, is_complete=len(scores.values) == len(moves))
        return scores

    def _warm_up_network(self, network: Network) -> None:
        """Measure the latencies. The first calls include allocations, so they are repeated."""
        board = chess.Board()
        moves = list(board.legal_moves)[: max(network.session.config.worker_count, 4)]
        for _ in range(2):
            start_time = time.perf_counter()
            self._prior_latencies.pop(network, None)
            self._batch_latencies.pop(network, None)
            prior = self._compute_prior(network, board, moves) if network.has_prior else None
            self._score_moves(network, board, moves, prior.logits if prior else None, Deadline())
            if time.perf_counter() - start_time > MAX_WARM_UP_SECONDS:
                return


def _is_fast(latency: LatencyEstimate, row_count: int, deadline: Deadline) -> bool:
    return latency.predict_seconds(row_count) <= min(MAX_UNINTERRUPTED_SECONDS, deadline.remaining)


def _append_prior(scores: Scores, prior: Prior) -> Scores:
    """`scores` covers a prefix of the moves. The others get their prior, capped below it."""

    def extend(scored: ValueArray, estimates: ValueArray) -> ValueArray:
        cap = scored.min() * UNSCORED_VALUE_FACTOR if len(scored) else 1
        return np.concatenate([scored, np.minimum(estimates[len(scored) :], cap)])

    return scores._replace(
        raw_values=extend(scores.raw_values, prior.raw_values),
        values=extend(scores.values, prior.values),
        preferences=extend(scores.preferences, prior.values),
    )


def _build_evaluation(
    network: Network,
    request: MoveRequest,
    moves: Sequence[chess.Move],
    scores: Scores,
    scored_count: int,
    is_fallback: bool,
) -> Evaluation:
    def map_moves(values: ValueArray) -> MoveValues:
        values_by_move = dict(zip(moves, values.tolist(), strict=True))
        if is_fallback or not network.evaluates_terminal_moves:
            values_by_move |= request.outcomes.terminal_values
        return values_by_move

    order = np.argsort(-scores.preferences, kind="stable").tolist()
    ranking, preferences = [moves[index] for index in order], map_moves(scores.preferences)
    has_terminal_moves = bool(request.outcomes.terminal_values)
    return Evaluation(
        ranking=tuple(sort_moves(ranking, preferences) if has_terminal_moves else ranking),
        scored_moves=frozenset(moves[:scored_count] or moves),
        raw_values=map_moves(scores.raw_values),
        values=map_moves(scores.values),
        preferences=preferences,
        moves_left=dict(zip(moves, scores.moves_left.tolist(), strict=False)),
        node_count=scored_count or 1,
        source=MoveSource.FALLBACK if is_fallback else MoveSource.NETWORK,
    )


def _select_candidates(
    request: MoveRequest, prior: Prior, rule: CandidateRule
) -> tuple[NDArray[np.intp], int, int]:
    """Return the move indices, best first, and how many to score without and with spare time."""
    board, moves, outcomes = request.board, request.moves, request.outcomes
    priorities = prior.logits
    if rule.check_bonus or rule.capture_bonus:
        priorities = priorities + [
            rule.check_bonus * board.gives_check(move) + rule.capture_bonus * board.is_capture(move)
            for move in moves
        ]
    order = np.argsort(-priorities, kind="stable")
    best_value = float(prior.values.max())
    # When ahead, a move that approaches a draw is scored in addition to the other candidates.
    ranks = np.flatnonzero(
        [best_value <= DRAW_VALUE or not outcomes.is_penalized(moves[index]) for index in order]
    )
    if not len(ranks) or (is_drifting(board) and is_decided(board, best_value)):
        return order, len(moves), len(moves)
    gaps = priorities[order[ranks[0]]] - priorities[order[ranks]]
    standard_count, extended_count = (
        int(ranks[gaps <= limit.max_gap][: limit.max_count][-1]) + 1
        for limit in (rule.limit, rule.extended_limit or rule.limit)
    )
    return order, standard_count, extended_count
