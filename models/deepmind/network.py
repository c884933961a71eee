"""Inference with a DeepMind network: one row of tokens for each move."""

from collections.abc import Iterator, Sequence

import chess
import numpy as np
from numpy.typing import NDArray

from models.network import Network, ValueArray
from models.runtime.session import OnnxSession, Tensors

POSITION_TOKEN_COUNT = 77
ROW_TOKEN_COUNT = POSITION_TOKEN_COUNT + 2
BUCKET_COUNT = 128

_ALPHABET = b"0123456789abcdefghpnrkqPBNRQKw."
_TO_TOKENS = bytes.maketrans(_ALPHABET, bytes(range(len(_ALPHABET))))
_EXPAND_BOARD = str.maketrans({"/": "", **{str(n): "." * n for n in range(1, 9)}})
_MAX_COUNTER = 999
_BUCKET_VALUES = (np.arange(BUCKET_COUNT) + 0.5) / BUCKET_COUNT


def tokenize_position(board: chess.Board) -> NDArray[np.uint8]:
    pieces, side, castling, en_passant, *_ = board.fen().split()
    clock = min(board.halfmove_clock, _MAX_COUNTER)
    move_number = min(board.fullmove_number, _MAX_COUNTER)
    fields = f"{castling:.<4}{en_passant:.<2}{clock:.<3}{move_number:.<3}".replace("-", ".")
    text = side + pieces.translate(_EXPAND_BOARD) + fields
    return np.frombuffer(text.encode().translate(_TO_TOKENS), dtype=np.uint8)


def _generate_actions() -> Iterator[chess.Move]:
    for square in chess.SQUARES:
        diagonals = chess.BB_DIAG_ATTACKS[square][0]
        orthogonals = chess.BB_RANK_ATTACKS[square][0] | chess.BB_FILE_ATTACKS[square][0]
        for targets in (diagonals | orthogonals, chess.BB_KNIGHT_ATTACKS[square]):
            yield from (chess.Move(square, target) for target in chess.SquareSet(targets))
    for rank, last_rank in ((1, 0), (6, 7)):
        for file in range(8):
            for to_file in (f for f in (file, file - 1, file + 1) if 0 <= f < 8):
                origin, target = chess.square(file, rank), chess.square(to_file, last_rank)
                for piece_type in (chess.QUEEN, chess.ROOK, chess.BISHOP, chess.KNIGHT):
                    yield chess.Move(origin, target, piece_type)


ACTION_INDEX_BY_MOVE = {move: index for index, move in enumerate(_generate_actions())}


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
