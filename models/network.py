"""The interface of every network family."""

import math
from collections.abc import Sequence
from typing import NamedTuple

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


class Prior(NamedTuple):
    """One row's estimate of each move."""

    raw_values: ValueArray  # On the family's own scale.
    values: ValueArray  # On the common scale.
    logits: ValueArray  # They select the candidates: a policy, or the logits of `values`.

    def select_moves(self, indices: NDArray[np.intp]) -> "Prior":
        return Prior(*(array[indices] for array in self))


class Scores(NamedTuple):
    """The full evaluation of each move."""

    raw_values: ValueArray  # On the family's own scale.
    values: ValueArray  # On the common scale: Lichess's curve of Stockfish's centipawns.
    preferences: ValueArray  # They rank the moves: `values`, with any policy term.
    moves_left: ValueArray  # Plies to the end of the game; empty without such a head.

    @classmethod
    def from_values(cls, values: ValueArray) -> "Scores":
        return cls(values, values, values, np.empty(0))


class CandidateLimit(NamedTuple):
    max_count: int
    max_gap: float = math.inf  # To the first candidate, in the logits of the prior.


class CandidateRule(NamedTuple):
    """Which moves to score on a CPU. A prior underrates sacrifices, so they get a bonus."""

    limit: CandidateLimit
    extended_limit: CandidateLimit | None = None  # For when the clock has time to spare.
    check_bonus: float = 0
    capture_bonus: float = 0


class Network:
    """A family defines how moves become a batch, and how outputs become win probabilities.

    One that needs more than one run for that overrides `evaluate` instead.
    """

    is_single_row = False  # One row scores every move, so omitting moves saves no time.
    has_prior = False  # It defines `compute_prior` and `candidate_rule`.
    plays_by_prior = False  # Scoring fewer candidates for lack of time is not a fallback.
    candidate_rule: CandidateRule
    evaluates_terminal_moves = False  # Its values also hold for moves that end the game.
    supports_chess960 = False
    max_cpu_batch_size = 256
    name_suffix = ""  # Distinguishes the modes of one file.

    def __init__(self, session: OnnxSession) -> None:
        self.session = session
        self.model_name = session.path.stem  # `open_network` sets the original file's name.

    @property
    def name(self) -> str:
        return self.model_name + self.name_suffix

    def evaluate(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None = None
    ) -> ValueArray:
        """The family's own value of each move, or of a prefix if `deadline` expires."""
        runs = self._run_batches(board, moves, deadline)
        decoded = [self.decode(outputs, board, batch) for outputs, batch in runs]
        return self._check_finite(np.concatenate([np.empty(0), *decoded]))

    def compute_prior(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None = None
    ) -> Prior:
        """Raise TimeoutError if `deadline` expires."""
        raise NotImplementedError

    def score_moves(
        self,
        board: chess.Board,
        moves: Sequence[chess.Move],
        prior_logits: ValueArray | None = None,
        deadline: Deadline | None = None,
    ) -> Scores:
        """As `evaluate`. With `prior_logits`, a family with a prior does not compute it again."""
        return Scores.from_values(self.evaluate(board, moves, deadline))

    def check_chess960_support(self) -> None:
        if not self.supports_chess960:
            raise OneplyError(
                f"{self.model_name} cannot play Chess960: its input has only the standard "
                "castling rights. Use the model auto or bundled."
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

    def _run_batches(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None
    ) -> list[tuple[Tensors, Sequence[chess.Move]]]:
        """Return the outputs and the moves of each batch that finishes by `deadline`."""
        moves = self._convert_moves(board, moves)
        size = len(moves) if self.is_single_row else self._compute_batch_size(len(moves))
        batches = [moves[start : start + size] for start in range(0, len(moves), size)]
        outputs = self.session.run([self.encode(board, batch) for batch in batches], deadline)
        return list(zip(outputs, batches, strict=False))

    def _convert_moves(
        self, board: chess.Board, moves: Sequence[chess.Move]
    ) -> Sequence[chess.Move]:
        """Nibbler sets UCI_Chess960 for standard games too, so only the rights can be refused."""
        if self.supports_chess960 or not board.chess960:
            return moves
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
