import json
import zipfile

import chess
import numpy as np
import onnx
import pytest
from onnx import helper
from onnx.numpy_helper import from_array

from models.deepmind.network import ACTION_INDEX_BY_MOVE, tokenize_position
from models.factory import open_network
from models.runtime.session import ExecutionConfig
from tests.support import (
    generate_random_positions,
    get_fixture_path,
    run_oneply,
    run_oneply_error,
    run_oneply_json,
)

pytestmark = pytest.mark.slow


def read_expected_cases():
    return json.loads(get_fixture_path("deepmind/tiny_expected.json").read_text())


def test_action_order_matches_deepmind():
    assert [move.uci() for move in ACTION_INDEX_BY_MOVE] == get_fixture_path(
        "deepmind/actions.txt"
    ).read_text().split()


def test_every_position_has_77_tokens_and_every_move_an_action():
    for board in [
        *generate_random_positions(4, 300),
        chess.Board("4k3/8/8/8/8/8/8/4K2R w K - 1234 5678"),
    ]:
        assert len(tokenize_position(board)) == 77
        assert tokenize_position(board).max() <= 30
        assert all(move in ACTION_INDEX_BY_MOVE for move in board.legal_moves)


@pytest.mark.parametrize("worker_count", [1, 2])
def test_tokens_and_values_match_deepmind(tiny_onnx, worker_count):
    network = open_network(tiny_onnx, ExecutionConfig(worker_count=worker_count))
    for case in read_expected_cases():
        board = chess.Board(case["fen"])
        assert tokenize_position(board).tolist() == case["tokens"]
        values = network.evaluate(board, [chess.Move.from_uci(move) for move in case["win"]])
        assert values == pytest.approx(list(case["win"].values()), abs=1e-4)


def test_third_party_export_loads(tmp_path):
    """The graph gives probability 1 to the bucket at the action's index modulo 128."""
    log_probabilities = np.where(np.eye(128), 0, -100).astype(np.float16)[
        np.arange(len(ACTION_INDEX_BY_MOVE)) % 128
    ]
    graph = helper.make_graph(
        [
            helper.make_node("Gather", ["tokens", "column"], ["action"], axis=1),
            helper.make_node("Gather", ["table", "action"], ["log_probs"]),
        ],
        "third_party",
        [helper.make_tensor_value_info("tokens", onnx.TensorProto.INT64, ["batch", 79])],
        [helper.make_tensor_value_info("log_probs", onnx.TensorProto.FLOAT16, ["batch", 128])],
        [from_array(np.array(77), "column"), from_array(log_probabilities, "table")],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, tmp_path / "model_fp16.onnx")
    values = run_oneply_json("analyse", "--model", "model_fp16.onnx")["moves"]
    assert values["e2e4"] == pytest.approx(
        (ACTION_INDEX_BY_MOVE[chess.Move.from_uci("e2e4")] % 128 + 0.5) / 128
    )


def test_directory_exports_like_a_zip(tmp_path):
    zipfile.ZipFile(get_fixture_path("deepmind/tiny.zip")).extractall(tmp_path)
    assert "precision auto will use" in run_oneply("export", "tiny", "--output", "out/net.onnx")
    case = read_expected_cases()[2]
    report = run_oneply_json(
        "analyse", case["fen"], "--model", "out/net.onnx", "--precision", "fp32"
    )
    assert report["moves"] == pytest.approx(case["win"], abs=1e-4)


@pytest.mark.parametrize("corruption", ["truncated", "not a zip", "no store", "missing array data"])
def test_corrupt_checkpoint_leaves_no_files(tmp_path, corruption):
    valid_path, corrupt_path = get_fixture_path("deepmind/tiny.zip"), tmp_path / "corrupt.zip"
    if corruption in ("truncated", "not a zip"):
        corrupt_path.write_bytes(
            valid_path.read_bytes()[:400_000] if corruption == "truncated" else b"<html>"
        )
    else:
        dropped = "/params/" if corruption == "no store" else "/params/ocdbt.process_0/d/b"
        with zipfile.ZipFile(valid_path) as source, zipfile.ZipFile(corrupt_path, "w") as target:
            for name in (name for name in source.namelist() if dropped not in name):
                target.writestr(name, source.read(name))
    assert "not a valid DeepMind" in run_oneply_error(
        "export", corrupt_path, "--output", "net.onnx"
    )
    assert list(tmp_path.iterdir()) == [corrupt_path]
