"""Inference with a Leela network, by its value head or by its policy head."""

from collections.abc import Sequence

import chess
import numpy as np

from models.leela.encoder import (
    PLANE_COUNT,
    encode_child_positions,
    encode_position,
    get_policy_index,
)
from models.network import Network, ValueArray, convert_policy_to_values
from models.runtime.session import OnnxSession, Tensors

INPUT, POLICY, WDL, VALUE = "/input/planes", "/output/policy", "/output/wdl", "/output/value"

WINOGRAD_MAX_WORKERS = 8  # More get under four rows each, where direct convolution is faster.
WINOGRAD_MAX_FILE_BYTES = 50 * 2**20  # The rewrite quadruples the kernels, at every start.


class _LeelaNetwork(Network):
    @staticmethod
    def matches_signature(session: OnnxSession) -> bool:
        return (
            list(session.inputs) == [INPUT]
            and session.inputs[INPUT].shape[1:] == [PLANE_COUNT, 8, 8]
            and POLICY in session.outputs
            and (WDL in session.outputs or VALUE in session.outputs)
        )


class LeelaValueNetwork(_LeelaNetwork):
    max_cpu_batch_size = 8

    def __init__(self, session: OnnxSession) -> None:
        if _should_use_winograd(session):
            from models.leela.winograd import rewrite_convolutions  # Importing onnx is slow.

            output_name = WDL if WDL in session.outputs else VALUE
            rewritten = rewrite_convolutions(session.path, INPUT, output_name)
            session = OnnxSession(session.path, session.config, rewritten)
            self.max_cpu_batch_size = 64  # Each run packs the transformed kernels again.
        super().__init__(session)

    def encode(self, board: chess.Board, moves: Sequence[chess.Move]) -> Tensors:
        return {INPUT: encode_child_positions(board, moves)}

    def decode(
        self, outputs: Tensors, board: chess.Board, moves: Sequence[chess.Move]
    ) -> ValueArray:
        return 1 - compute_win_probabilities(outputs)[: len(moves)]


class LeelaPolicyNetwork(_LeelaNetwork):
    is_single_row = True
    name_suffix = " (policy)"

    def encode(self, board: chess.Board, moves: Sequence[chess.Move]) -> Tensors:
        return {INPUT: encode_position(board)}

    def decode(
        self, outputs: Tensors, board: chess.Board, moves: Sequence[chess.Move]
    ) -> ValueArray:
        indices = [get_policy_index(board, move) for move in moves]
        policy = outputs[POLICY][0].take(indices).astype(np.float64)
        position_value = compute_win_probabilities(outputs)[0].clip(1e-4, 1 - 1e-4)
        return convert_policy_to_values(policy, position_value)


def _should_use_winograd(session: OnnxSession) -> bool:
    return (
        session.config.device == "cpu"
        and not session.config.use_io_binding
        and session.config.worker_count <= WINOGRAD_MAX_WORKERS
        and session.fixed_batch_size is None
        and session.path.stat().st_size <= WINOGRAD_MAX_FILE_BYTES
    )


def compute_win_probabilities(outputs: Tensors) -> ValueArray:
    probabilities = (
        outputs[WDL] @ np.array([1, 0.5, 0]) if WDL in outputs else (1 + outputs[VALUE][:, 0]) / 2
    )
    return np.asarray(probabilities, dtype=np.float64)
