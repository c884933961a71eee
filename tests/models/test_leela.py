import json

import chess
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from models.factory import open_network
from models.leela import POLICY
from models.leela.encoder import (
    POLICY_MOVES,
    encode_child_positions,
    encode_position,
    get_policy_index,
)
from models.leela.network import LeelaValueNetwork
from models.network import LOGITS_PER_NAT
from models.runtime.session import ExecutionConfig, OnnxSession
from tests.support import generate_random_positions, get_fixture_path

pytestmark = pytest.mark.slow


def read_cases():
    for case in json.loads(get_fixture_path("leela/expected.json").read_text()):
        board = chess.Board(case["fen"])
        for move in case["moves"]:
            board.push_uci(move)
        yield board, case


def evaluate_uci_moves(network, board, moves):
    return network.evaluate(board, [chess.Move.from_uci(move) for move in moves])


def test_value_mode_matches_lc0():
    network = open_network(
        get_fixture_path("leela/maia-1900.onnx"), ExecutionConfig(worker_count=2)
    )
    for board, case in read_cases():
        values = evaluate_uci_moves(network, board, case["win"])
        assert values == pytest.approx(list(case["win"].values()), abs=1e-3), case["name"]


def test_winograd_gives_the_values_of_the_original_graph(monkeypatch):
    rewritten = open_network(get_fixture_path("leela/maia-1900.onnx"), ExecutionConfig(), "value")
    monkeypatch.setattr("models.leela.network.WINOGRAD_MAX_FILE_BYTES", 0)
    original = open_network(get_fixture_path("leela/maia-1900.onnx"), ExecutionConfig(), "value")
    assert POLICY in original.session.outputs
    assert POLICY not in rewritten.session.outputs
    for board in generate_random_positions(2, 10):
        moves = list(board.legal_moves)
        expected = original.evaluate(board, moves)
        assert rewritten.evaluate(board, moves) == pytest.approx(expected, abs=1e-5)


def test_policy_mode_matches_lc0():
    network = open_network(get_fixture_path("leela/maia-1900.onnx"), ExecutionConfig(), "policy")
    for board, case in read_cases():
        values = evaluate_uci_moves(network, board, case["policy"])
        odds = (values / (1 - values)) ** (1 / LOGITS_PER_NAT)
        assert odds / odds.sum() == pytest.approx(list(case["policy"].values()), abs=1e-3)


def test_child_batch_matches_single_position_encoding():
    for board in generate_random_positions(5, 40):
        original, moves = board.copy(), list(board.legal_moves)
        indices = {get_policy_index(board, move) for move in moves}
        assert len(indices) == len(moves)
        assert max(indices) < len(POLICY_MOVES)
        for move, planes in zip(moves, encode_child_positions(board, moves), strict=True):
            board.push(move)
            assert (planes == encode_position(board)[0]).all()
            board.pop()
        assert board.move_stack == original.move_stack


def test_fp16_export_with_value_head_and_fixed_batch_size(tmp_path):
    """Its value is the tanh of the mover's pawn count less the opponent's."""
    weights = np.zeros((112, 64, 1), np.float16)
    weights[0], weights[6] = 1, -1

    def make_value_info(name, shape):
        return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT16, shape)

    graph = helper.make_graph(
        [
            helper.make_node("Flatten", ["/input/planes"], ["/output/policy"]),
            helper.make_node("MatMul", ["/output/policy", "w"], ["lead"]),
            helper.make_node("Tanh", ["lead"], ["/output/value"]),
        ],
        "old",
        [make_value_info("/input/planes", [4, 112, 8, 8])],
        [make_value_info("/output/policy", [4, 7168]), make_value_info("/output/value", [4, 1])],
        [numpy_helper.from_array(weights.reshape(-1, 1), "w")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, tmp_path / "old.onnx")
    # Not through `open_network`, whose format check rejects a network that only counts pawns.
    network = LeelaValueNetwork(OnnxSession(tmp_path / "old.onnx", ExecutionConfig()), None)
    board = chess.Board("4k3/8/8/3p4/4P3/8/8/4K3 w - - 0 1")
    moves = ["e1d1", "e1d2", "e1e2", "e1f1", "e1f2", "e4d5"]
    values = evaluate_uci_moves(network, board, moves)
    assert values == pytest.approx([0.5] * 5 + [(1 + np.tanh(1)) / 2], abs=1e-3)
