"""Inference with a Leela network: by its policy head, by its value head, or by both."""

from collections.abc import Sequence

import chess
import numpy as np

from common.deadline import Deadline
from models.leela import INPUT, MOVES_LEFT, POLICY, VALUE, WDL
from models.leela.calibration import Calibration, compute_win_probabilities
from models.leela.encoder import (
    PLANE_COUNT,
    encode_child_positions,
    encode_position,
    get_policy_index,
)
from models.network import (
    CandidateLimit,
    CandidateRule,
    Network,
    Prior,
    Scores,
    ValueArray,
    convert_policy_to_values,
)
from models.runtime.session import OnnxSession, Tensors

WINOGRAD_MAX_WORKERS = 8  # More get under four rows each, where direct convolution is faster.
WINOGRAD_MAX_FILE_BYTES = 50 * 2**20  # The rewrite quadruples the kernels, at every start.

POLICY_WEIGHT = 0.04  # Win probability for each nat of policy; see benchmarks/mixed_rule.py.


class LeelaNetwork(Network):
    def __init__(self, session: OnnxSession, calibration: Calibration) -> None:
        super().__init__(session)
        self._calibration = calibration

    @staticmethod
    def matches_signature(session: OnnxSession) -> bool:
        return (
            list(session.inputs) == [INPUT]
            and session.inputs[INPUT].shape[1:] == [PLANE_COUNT, 8, 8]
            and POLICY in session.outputs
            and (WDL in session.outputs or VALUE in session.outputs)
        )


class LeelaPolicyNetwork(LeelaNetwork):
    is_single_row = True
    name_suffix = " (policy)"

    def encode(self, board: chess.Board, moves: Sequence[chess.Move]) -> Tensors:
        return {INPUT: encode_position(board)}

    def decode(
        self, outputs: Tensors, board: chess.Board, moves: Sequence[chess.Move]
    ) -> ValueArray:
        return self.decode_prior(outputs, board, moves).raw_values

    def decode_prior(
        self, outputs: Tensors, board: chess.Board, moves: Sequence[chess.Move]
    ) -> Prior:
        """Read the first row of `outputs`."""
        indices = [get_policy_index(board, move) for move in moves]
        policy = self._check_finite(outputs[POLICY][0].take(indices).astype(np.float64))
        raw_value = self._check_finite(compute_win_probabilities(outputs)[:1])
        return Prior(
            raw_values=convert_policy_to_values(policy, raw_value[0]),
            values=convert_policy_to_values(policy, self._calibration.apply(raw_value)[0]),
            logits=policy,
        )

    def compute_prior(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None = None
    ) -> Prior:
        for outputs, batch in self._run_batches(board, moves, deadline):
            return self.decode_prior(outputs, board, batch)
        raise TimeoutError

    def score_moves(
        self,
        board: chess.Board,
        moves: Sequence[chess.Move],
        prior_logits: ValueArray | None = None,
        deadline: Deadline | None = None,
    ) -> Scores:
        prior = self.compute_prior(board, moves, deadline)
        return Scores.from_values(prior.values)._replace(raw_values=prior.raw_values)


class LeelaValueNetwork(LeelaNetwork):
    max_cpu_batch_size = 8
    name_suffix = " (value)"

    def __init__(self, session: OnnxSession, calibration: Calibration) -> None:
        if _should_use_winograd(session):
            from models.leela.winograd import rewrite_convolutions  # Importing onnx is slow.

            output_names = [name for name in (WDL, VALUE, MOVES_LEFT) if name in session.outputs]
            rewritten = rewrite_convolutions(session.path, INPUT, output_names)
            session = OnnxSession(session.path, session.config, rewritten)
            self.max_cpu_batch_size = 64  # Each run packs the transformed kernels again.
        super().__init__(session, calibration)

    def encode(self, board: chess.Board, moves: Sequence[chess.Move]) -> Tensors:
        return {INPUT: encode_child_positions(board, moves)}

    def decode(
        self, outputs: Tensors, board: chess.Board, moves: Sequence[chess.Move]
    ) -> ValueArray:
        return 1 - compute_win_probabilities(outputs)[: len(moves)]

    def decode_scores(self, runs: Sequence[tuple[Tensors, slice]]) -> Scores:
        """Read the given rows of each run's outputs."""
        values = [compute_win_probabilities(outputs)[rows] for outputs, rows in runs]
        raw_values = self._check_finite(1 - np.concatenate([np.empty(0), *values]))
        plies = [outputs[MOVES_LEFT][rows, 0] for outputs, rows in runs if MOVES_LEFT in outputs]
        return Scores.from_values(self._calibration.apply(raw_values))._replace(
            raw_values=raw_values, moves_left=np.concatenate([np.empty(0), *plies])
        )

    def score_moves(
        self,
        board: chess.Board,
        moves: Sequence[chess.Move],
        prior_logits: ValueArray | None = None,
        deadline: Deadline | None = None,
    ) -> Scores:
        runs = self._run_batches(board, moves, deadline)
        return self.decode_scores([(outputs, slice(len(batch))) for outputs, batch in runs])


class LeelaMixedNetwork(LeelaNetwork):
    """The policy proposes candidates, and it ranks them together with their values."""

    has_prior = plays_by_prior = True
    candidate_rule = CandidateRule(
        CandidateLimit(max_count=8, max_gap=3.5),
        extended_limit=CandidateLimit(max_count=16, max_gap=4.5),
    )

    def __init__(self, session: OnnxSession, calibration: Calibration) -> None:
        super().__init__(session, calibration)
        self._policy_network = LeelaPolicyNetwork(session, calibration)
        self._value_network = LeelaValueNetwork(session, calibration)

    def evaluate(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None = None
    ) -> ValueArray:
        return self._value_network.evaluate(board, moves, deadline)

    def compute_prior(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None = None
    ) -> Prior:
        return self._policy_network.compute_prior(board, moves, deadline)

    def score_moves(
        self,
        board: chess.Board,
        moves: Sequence[chess.Move],
        prior_logits: ValueArray | None = None,
        deadline: Deadline | None = None,
    ) -> Scores:
        session = self.session
        if prior_logits is None and session.config.use_io_binding and not session.fixed_batch_size:
            return _mix_heads(*self._run_both_heads(board, moves))
        if prior_logits is None:
            prior_logits = self.compute_prior(board, moves).logits
        scores = self._value_network.score_moves(board, moves, deadline=deadline)
        return _mix_heads(scores, prior_logits[: len(scores.values)])

    def _run_both_heads(
        self, board: chess.Board, moves: Sequence[chess.Move]
    ) -> tuple[Scores, ValueArray]:
        """One batch: the position, then the position after each move."""
        moves = self._convert_moves(board, moves)
        planes = np.concatenate([encode_position(board), encode_child_positions(board, moves)])
        (outputs,) = self.session.run([{INPUT: planes}])
        return (
            self._value_network.decode_scores([(outputs, slice(1, len(planes)))]),
            self._policy_network.decode_prior(outputs, board, moves).logits,
        )


def _mix_heads(scores: Scores, policy: ValueArray) -> Scores:
    """The preferred move keeps its value, and no other move is valued above it."""
    if not len(policy):
        return scores
    best = np.argmax(scores.values + POLICY_WEIGHT * policy)
    preferences = np.maximum(scores.values + POLICY_WEIGHT * (policy - policy[best]), 0)
    return scores._replace(
        values=np.minimum(scores.values, scores.values[best]), preferences=preferences
    )


def _should_use_winograd(session: OnnxSession) -> bool:
    return (
        session.config.device == "cpu"
        and not session.config.use_io_binding
        and session.config.worker_count <= WINOGRAD_MAX_WORKERS
        and session.fixed_batch_size is None
        and session.path.stat().st_size <= WINOGRAD_MAX_FILE_BYTES
    )
