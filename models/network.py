"""The interface of every network family."""

from collections.abc import Sequence

import chess
import numpy as np
from numpy.typing import NDArray

from common.deadline import Deadline
from common.errors import OneplyError
from models.runtime.session import OnnxSession, Tensors

ValueArray = NDArray[np.float64]

LOGITS_PER_NAT = 0.2


class UnreadableGameError(OneplyError):
    """The network cannot evaluate this position, although another network may."""


class Network:
    """A family defines how moves become a batch, and how outputs become win probabilities.

    One that needs more than one run for that overrides `evaluate` instead.
    """

    is_single_row = False  # One row scores every move, so omitting moves saves no time.
    evaluates_terminal_moves = False  # Its values also hold for moves that end the game.
    supports_chess960 = False
    max_cpu_batch_size = 256
    name_suffix = ""  # Distinguishes the modes of one file.

    def __init__(self, session: OnnxSession) -> None:
        self.session = session

    def evaluate(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None = None
    ) -> ValueArray:
        """The mover's win probability after each move, or after a prefix if `deadline` expires."""
        if board.chess960 and not self.supports_chess960:
            moves = self._convert_to_standard(board, moves)
        size = len(moves) if self.is_single_row else self._compute_batch_size(len(moves))
        batches = [moves[start : start + size] for start in range(0, len(moves), size)]
        outputs = self.session.run([self.encode(board, batch) for batch in batches], deadline)
        decoded = [self.decode(o, board, batch) for o, batch in zip(outputs, batches, strict=False)]
        return self._check_finite(np.concatenate([np.empty(0), *decoded]))

    def evaluate_candidates(
        self,
        board: chess.Board,
        moves: Sequence[chess.Move],
        first_row: ValueArray,
        deadline: Deadline | None = None,
    ) -> ValueArray:
        """As `evaluate`. The bundled family reuses `first_row`, its one-row values of `moves`."""
        return self.evaluate(board, moves, deadline)

    def check_chess960_support(self) -> None:
        if not self.supports_chess960:
            raise OneplyError(
                f"{self.session.path.name} cannot play Chess960: its input has only the standard "
                "castling rights. Use the bundled network."
            )

    def encode(self, board: chess.Board, moves: Sequence[chess.Move]) -> Tensors:
        raise NotImplementedError

    def decode(
        self, outputs: Tensors, board: chess.Board, moves: Sequence[chess.Move]
    ) -> ValueArray:
        raise NotImplementedError

    def _check_finite[Array: NDArray[np.floating]](self, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise OneplyError(
                f"Network output contains NaN or infinity ({self.session.config}). "
                "Set precision to fp32."
            )
        return values

    def _convert_to_standard(
        self, board: chess.Board, moves: Sequence[chess.Move]
    ) -> list[chess.Move]:
        """Nibbler sets UCI_Chess960 for standard games too, so only the rights can be refused."""
        if board.has_chess960_castling_rights():
            self.check_chess960_support()
        return [convert_castling_move(board, move) for move in moves]

    def _compute_batch_size(self, move_count: int) -> int:
        config = self.session.config
        size = -(-move_count // config.worker_count)
        return self.session.fixed_batch_size or (
            size if config.use_io_binding else min(size, self.max_cpu_batch_size)
        )


def convert_castling_move(board: chess.Board, move: chess.Move) -> chess.Move:
    """`move`, with the king's destination as the target if it castles onto a rook."""
    if not board.is_castling(move):
        return move
    target = chess.G1 if board.is_kingside_castling(move) else chess.C1
    return chess.Move(move.from_square, target | move.from_square & 56)


def convert_policy_to_values(policy: ValueArray, position_value: float) -> ValueArray:
    """The best move gets `position_value`. The others lose LOGITS_PER_NAT for each nat below it."""
    return sigmoid(logit(np.array(position_value)) + LOGITS_PER_NAT * (policy - policy.max()))


def sigmoid(logits: ValueArray) -> ValueArray:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def logit(probabilities: ValueArray) -> ValueArray:
    return np.log(probabilities) - np.log1p(-probabilities)
