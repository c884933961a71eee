"""Lc0's own files, against Lc0's outputs."""

import gzip
import json
import random

import chess
import numpy as np
import pytest

from common.errors import OneplyError
from models.factory import get_onnx_path, open_network
from models.leela import weights
from models.leela.graph import decode_layer
from models.leela.schema import Encoding, Net
from models.runtime.session import ExecutionConfig
from tests.models.random_leela import (
    BUILDERS,
    EXPECTED_PATH,
    build_bt4,
    compute_outputs,
    write_net,
)
from tests.support import T1_FILE, get_fixture_path, run_oneply_error, run_oneply_json

pytestmark = pytest.mark.slow

REAL_FILES = [T1_FILE, *(f"leela/{n}.pb.gz" for n in (791556, 703810, "maia-1500", "tinygyal-8"))]


@pytest.mark.parametrize("name", REAL_FILES)
def test_real_network_matches_lc0(name):
    path = get_fixture_path(name)
    network = open_network(path, ExecutionConfig())
    expected = json.loads(get_fixture_path("leela/expected_networks.json").read_text())
    for case in expected[path.name.removesuffix(".pb.gz")]:
        board = chess.Board(case["fen"])
        for move in case["moves"]:
            board.push_uci(move)
        odds = np.exp(network.compute_prior(board, [*map(board.parse_uci, case["policy"])]).logits)
        assert odds / odds.sum() == pytest.approx(list(case["policy"].values()), abs=1e-3)
        values = network.score_moves(board, [*map(board.parse_uci, case["win"])]).raw_values
        assert values == pytest.approx(list(case["win"].values()), abs=1e-3), case["name"]


@pytest.mark.parametrize("layout", BUILDERS)
def test_random_network_matches_lc0(tmp_path, layout):
    path = write_net(BUILDERS[layout](), tmp_path / "random.pb.gz")
    actual = compute_outputs(get_onnx_path(path, "fp32"))
    for outputs, expected in zip(
        actual, json.loads(EXPECTED_PATH.read_text())[layout], strict=True
    ):
        assert outputs == {name: pytest.approx(row, abs=2e-4) for name, row in expected.items()}
    values = open_network(path, ExecutionConfig()).score_moves(chess.Board(), [chess.Move(8, 16)])
    assert 0 < values.preferences[0] < 1


@pytest.mark.parametrize(
    ("encoding", "params"),
    [
        (Encoding.LINEAR16, "0000 ffff"),
        (Encoding.FLOAT16, "00c0 0038"),
        (Encoding.BFLOAT16, "00c0 003f"),
        (Encoding.FLOAT32, "000000c0 0000003f"),
    ],
)
def test_every_weight_encoding_is_decoded(encoding, params):
    layer = Net().weights.ip_emb_b
    layer.min_val, layer.max_val, layer.encoding = -2, 0.5, encoding
    layer.params = bytes.fromhex(params)
    assert decode_layer(layer).tolist() == [-2, 0.5]


@pytest.mark.parametrize("name", ["NET.PB.GZ", "a1b2c3", "decompressed.pb", "decompressed.pb.gz"])
def test_file_is_recognized_by_its_content(tmp_path, name):
    original = get_fixture_path("leela/tinygyal-8.pb.gz")
    content = original.read_bytes()
    (tmp_path / name).write_bytes(gzip.decompress(content) if "decompressed" in name else content)
    expected = run_oneply_json("analyse", "--model", original)["moves"]
    assert run_oneply_json("analyse", "--model", name)["moves"] == expected


@pytest.mark.parametrize(
    ("field", "number", "expected"),
    [
        ("input", 2, "INPUT_112_WITH_CASTLING_PLANE"),
        ("input", 133, "INPUT_112_WITH_CANONICALIZATION_V2_ARMAGEDDON"),
        ("input", 77, "input format number 77"),
        ("network", 8, "NETWORK_ATTENTIONBODY_V2"),
        ("network", 77, "structure number 77"),
        ("ffn_activation", 10, "10 is not a valid Activation"),
    ],
)
def test_unsupported_format_is_rejected_by_name(tmp_path, field, number, expected):
    net = build_bt4()
    setattr(net.format.network_format, field, number)
    assert expected in run_oneply_error("analyse", "--model", write_net(net, tmp_path / "n.pb.gz"))


def test_relative_position_encoding_is_rejected(tmp_path):
    net = build_bt4()
    net.weights.encoder[1].mha.rpe_k.params = b"00"
    with pytest.raises(OneplyError, match="RPE"):
        open_network(write_net(net, tmp_path / "rpe.pb.gz"), ExecutionConfig())


def test_truncated_or_unrecognized_file_reports_the_cause(tmp_path):
    content = get_fixture_path("leela/maia-1500.pb.gz").read_bytes()
    for bad_content, expected in [
        (content[:500_000], "truncated or corrupt"),
        (content[:-4], "truncated or corrupt"),
        (gzip.compress(gzip.decompress(content)[:500_000]), "truncated or corrupt"),
        (gzip.compress(b"2\n0.1 0.2\n"), "not an Lc0 network"),
        (b"<html>Not found</html>", "not an Lc0 network"),
        (b"", "not an Lc0 network"),
        (gzip.compress(Net(magic=0x1C0).SerializeToString()), "a layer is missing"),
    ]:
        (tmp_path / "bad.pb.gz").write_bytes(bad_content)
        message = run_oneply_error("analyse", "--model", "bad.pb.gz")
        assert "bad.pb.gz" in message
        assert expected in message


def test_oversized_file_is_rejected(monkeypatch):
    monkeypatch.setattr(weights, "MAX_NET_BYTES", 100_000)
    with pytest.raises(OneplyError, match="exceeds the limit of 100,000 bytes"):
        weights.read_net(get_fixture_path("leela/maia-1500.pb.gz"))


def list_layers(message):
    for _, value in message.ListFields():
        for child in value if hasattr(value, "add") else [value]:
            if hasattr(child, "params"):
                yield child
            elif hasattr(child, "ListFields"):
                yield from list_layers(child)


def test_layer_of_the_wrong_size_is_an_error(tmp_path):
    rng = random.Random(2)
    for index in range(40):
        net = rng.choice(list(BUILDERS.values()))()
        layer = rng.choice(list(list_layers(net.weights)))
        layer.params = rng.choice([layer.params[:-2], layer.params[:-1], layer.params * 3])
        with pytest.raises(OneplyError, match=rf"{index}\.pb\.gz is not a valid Lc0 network"):
            open_network(write_net(net, tmp_path / f"{index}.pb.gz"), ExecutionConfig())
