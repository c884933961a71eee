"""Inference with a DeepMind network: one row of tokens for each move."""

from collections.abc import Sequence

import chess
import numpy as np

from models.deepmind.tokenizer import (
    ACTION_INDEX_BY_MOVE,
    POSITION_TOKEN_COUNT,
    ROW_TOKEN_COUNT,
    tokenize_position,
)
from models.network import Network, ValueArray
from models.runtime.session import OnnxSession, Tensors

BUCKET_COUNT = 128
_BUCKET_VALUES = (np.arange(BUCKET_COUNT) + 0.5) / BUCKET_COUNT


class DeepMindNetwork(Network):
    evaluates_terminal_moves = True
    max_cpu_batch_size = 4  # The activations of four rows stay in cache.

    @staticmethod
    def matches_signature(session: OnnxSession) -> bool:
        return (
            list(session.inputs) == ["tokens"]
            and session.inputs["tokens"].shape[1:] == [ROW_TOKEN_COUNT]
            and "log_probs" in session.outputs
            and len(session.outputs["log_probs"].shape) == 2
        )

    def encode(self, board: chess.Board, moves: Sequence[chess.Move]) -> Tensors:
        # A row is the position, the move, and a placeholder for the value.
        tokens = np.zeros((len(moves), ROW_TOKEN_COUNT), dtype=np.int64)
        tokens[:, :POSITION_TOKEN_COUNT] = tokenize_position(board)
        tokens[:, POSITION_TOKEN_COUNT] = [ACTION_INDEX_BY_MOVE[move] for move in moves]
        return {"tokens": tokens}

    def decode(
        self, outputs: Tensors, board: chess.Board, moves: Sequence[chess.Move]
    ) -> ValueArray:
        probabilities = np.exp(outputs["log_probs"][: len(moves)].astype(np.float64))
        values: ValueArray = probabilities @ _BUCKET_VALUES
        return values
