"""Playing the bundled network: one row for the position, and one for each move's child position."""

from collections.abc import Sequence

import chess
import numpy as np

from common.deadline import Deadline
from models.bundled.encoding import (
    PackedPosition,
    encode_moves,
    encode_positions,
    list_pieces,
    pack_position,
)
from models.network import (
    CandidateLimit,
    CandidateRule,
    Network,
    Prior,
    Scores,
    ValueArray,
    convert_castling_move,
    logit,
    sigmoid,
)
from models.runtime.session import OnnxSession, Tensors


class _BundledFamily(Network):
    supports_chess960 = True  # A castling right is a code on the rook's square.


class BundledNetwork(_BundledFamily):
    """A move's value is the mean, as logits, of its action value and its child's state value."""

    has_prior = True
    candidate_rule = CandidateRule(CandidateLimit(8), check_bonus=0.5, capture_bonus=0.5)

    def __init__(self, session: OnnxSession) -> None:
        super().__init__(session)
        self._actions = BundledActionValueNetwork(session)
        self._children = _BundledChildNetwork(session)

    @staticmethod
    def matches_signature(session: OnnxSession) -> bool:
        names = {*session.inputs, *session.outputs}
        return names == {"codes", "squares", "clocks", "moves", "states", "actions"}

    def encode(self, board: chess.Board, moves: Sequence[chess.Move]) -> Tensors:
        return _encode_batch(
            [pack_position(board), *_pack_child_positions(board, moves)], moves, board
        )

    def decode(
        self, outputs: Tensors, board: chess.Board, moves: Sequence[chess.Move]
    ) -> ValueArray:
        actions = outputs["actions"][: len(moves)].astype(np.float64)
        return sigmoid((actions - outputs["states"][1 : len(moves) + 1]) / 2)

    def compute_prior(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None = None
    ) -> Prior:
        values = self._actions.evaluate(board, moves)
        return Prior(values, values, logit(values))

    def score_moves(
        self,
        board: chess.Board,
        moves: Sequence[chess.Move],
        prior_logits: ValueArray | None = None,
        deadline: Deadline | None = None,
    ) -> Scores:
        if prior_logits is None:
            return super().score_moves(board, moves, deadline=deadline)
        children = self._children.evaluate(board, moves, deadline)
        return Scores.from_values(sigmoid((prior_logits[: len(children)] + logit(children)) / 2))


class BundledActionValueNetwork(_BundledFamily):
    """The first row alone: less accurate, and about a twentieth of the cost."""

    is_single_row = True

    def encode(self, board: chess.Board, moves: Sequence[chess.Move]) -> Tensors:
        return _encode_batch([pack_position(board)], moves, board)

    def decode(
        self, outputs: Tensors, board: chess.Board, moves: Sequence[chess.Move]
    ) -> ValueArray:
        return sigmoid(outputs["actions"][: len(moves)].astype(np.float64))


class _BundledChildNetwork(_BundledFamily):
    """The resulting positions alone. The graph requires one move, whose output is ignored."""

    max_cpu_batch_size = 8  # The activations of eight rows stay in cache.

    def encode(self, board: chess.Board, moves: Sequence[chess.Move]) -> Tensors:
        return _encode_batch(_pack_child_positions(board, moves), moves[:1], board)

    def decode(
        self, outputs: Tensors, board: chess.Board, moves: Sequence[chess.Move]
    ) -> ValueArray:
        return sigmoid(-outputs["states"][: len(moves)].astype(np.float64))


def _pack_child_positions(board: chess.Board, moves: Sequence[chess.Move]) -> list[PackedPosition]:
    positions = []
    for move in moves:
        board.push(move)
        positions.append(pack_position(board))
        board.pop()
    return positions


def _encode_batch(
    positions: Sequence[PackedPosition], moves: Sequence[chess.Move], board: chess.Board
) -> Tensors:
    square_codes, clocks = encode_positions(positions)
    codes, squares = list_pieces(square_codes)
    if board.chess960:
        moves = [convert_castling_move(board, move) for move in moves]
    encoded_moves = encode_moves(moves, board.turn)
    return {"codes": codes, "squares": squares, "clocks": clocks, "moves": encoded_moves}
