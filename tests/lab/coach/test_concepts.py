from itertools import compress

import chess
import numpy as np
import onnx
import pytest

from lab.coach.concepts import CONCEPTS, label_concepts
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.activations import ActivationReader
from tests.support import make_board


@pytest.mark.parametrize(
    ("fen", "san", "expected"),
    [
        ("r3k3/8/8/3N4/8/8/8/4K3 w - -", "Nc7+", ["fork"]),
        ("r3k3/8/3b4/3N4/8/8/8/4K3 w - -", "Nc7+", []),  # The knight is captured.
        ("4k3/8/2n5/8/8/8/8/4KB2 w - -", "Bb5", ["pin"]),
        ("6k1/5ppp/8/8/8/8/8/3RK3 w - -", "Rd8#", ["back rank"]),
        ("4k3/8/8/7n/8/8/8/3BK3 w - -", "Bxh5+", ["hanging piece"]),
        ("4k3/8/6p1/7n/8/8/8/3BK3 w - -", "Bxh5", []),
        ("4k3/7p/8/8/P7/8/8/4K3 w - -", "a5", ["passed pawn"]),
        ("4k3/1p6/8/8/P7/8/8/4K3 w - -", "a5", []),
        ("5rk1/5ppp/8/6N1/8/3B4/8/3QK3 w - -", "Qh5", ["king attack"]),
        ("7k/8/8/8/8/8/PP6/R3K3 w - -", "Rc1", ["open file"]),
        ("7k/8/8/8/8/8/PP6/R3K3 w - -", "Rb1", []),
    ],
)
def test_rules_label_a_move_for_both_colors(fen, san, expected):
    board = chess.Board(fen)
    move = board.parse_san(san)
    mirrored = chess.Move(move.from_square ^ 56, move.to_square ^ 56)
    for example in ((board, move), (board.mirror(), mirrored)):
        assert list(compress(CONCEPTS, label_concepts(*example))) == expected


@pytest.mark.slow
def test_activations_are_the_inputs_of_the_heads():
    tensors = onnx.load(BUNDLED_WEIGHTS).graph.initializer
    weights = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}
    reader, board = ActivationReader(BUNDLED_WEIGHTS), make_board("e4 e5 Nf3 Nc6")
    moves = list(board.legal_moves)
    logits, hidden = reader.compute_move_activations(board, moves)
    assert np.ptp(logits - hidden @ weights["network.action_head.value.weight"][0]) < 1e-4
    assert np.ptp(logits) > 0.5

    pooled, change = reader.compute_pooled(board, moves[0])
    assert pooled.shape == weights["network.state_head.up.weight"].shape[1:]
    board.push(moves[0])
    child = reader.compute_pooled(board, next(iter(board.legal_moves)))[0].reshape(2, 2, -1)
    assert np.allclose(pooled + change, child[:, ::-1].ravel(), atol=1e-4)
