"""A shard, a checkpoint.pt and a network.onnx written by release 0.3.0 keep their contents."""

import json

import numpy as np
import onnx
import pytest

from models.training.data.shards import list_shards, read_shards
from oneply.cli import main
from tests.support import ROOT, run_oneply_json

SHARD_DIRECTORY = ROOT / "tests/data/release-0.3.0/shards"
# From `oneply analyse --json` of release 0.3.0 on the network of `training_directory`.
EXPECTED_VALUES = {"a2a3": 0.542885, "b1c3": 0.502218, "e2e4": 0.413685, "h2h4": 0.363573}


def assert_plays_expected_values(path, tolerance):
    values = run_oneply_json("analyse", "--model", path)["moves"]
    actual = {move: values[move] for move in EXPECTED_VALUES}
    assert actual == pytest.approx(EXPECTED_VALUES, abs=tolerance)


def read_initializers(path):
    return {t.name: onnx.numpy_helper.to_array(t) for t in onnx.load(path).graph.initializer}


def test_release_0_3_0_shard_keeps_its_values():
    # The start position, one with en passant on f6, and 8/8/8/8/8/5k2/p7/7K b - - 17 60.
    shard = read_shards(list_shards(SHARD_DIRECTORY))

    assert shard.codes.shape == (3, 64)
    assert shard.codes[0, :16].tolist() == [13, 2, 3, 5, 6, 3, 2, 13, *[1] * 8]
    assert shard.codes[0, 48:].tolist() == [*[7] * 8, 14, 8, 9, 11, 12, 9, 8, 14]
    assert shard.codes[1, 32:40].tolist() == [0, 0, 0, 7, 1, 15, 0, 0]
    assert np.flatnonzero(shard.codes[2]).tolist() == [45, 48, 63]
    assert shard.codes[2, [45, 48, 63]].tolist() == [6, 1, 12]
    assert shard.clocks.tolist() == [0, 0, 17]
    assert shard.move_counts.tolist() == [20, 31, 11]
    assert shard.moves.shape == (62, 3)
    assert shard.moves[0].tolist() == [8, 16, 0]
    assert shard.moves[51:55].tolist() == [[48, 56, 3], [48, 56, 2], [48, 56, 5], [48, 56, 4]]
    assert shard.scores[51:].tolist() == [100, 85, 70, 55, 40, 25, 10, -5, -20, -35, -50]


@pytest.mark.slow
def test_release_0_3_0_network_plays(training_directory):
    assert_plays_expected_values(training_directory / "network.onnx", tolerance=1e-5)


@pytest.mark.slow
def test_release_0_3_0_checkpoint_resumes(torch, training_directory, capsys):
    weight_names = torch.load(training_directory / "checkpoint.pt")["weights"].keys()
    old_initializers = read_initializers(training_directory / "network.onnx")
    (training_directory / "network.onnx").unlink()

    # 3.01 s leaves one step, at a learning rate close to zero.
    assert main(["train", "--labellers", "0", "--minutes", str(3.01 / 60)]) == 0

    output = capsys.readouterr().out
    assert "Resuming" in output
    assert "Trained on 444 positions" in output
    assert list(json.loads((training_directory / "reads.json").read_text()).values()) == [148]
    assert_plays_expected_values(training_directory / "network.onnx", tolerance=1e-4)
    new_initializers = read_initializers(training_directory / "network.onnx")
    for name in (f"network.{name}" for name in weight_names):
        assert new_initializers[name] == pytest.approx(old_initializers[name], abs=1e-5), name


@pytest.mark.slow
def test_release_0_3_0_network_loads_for_training(torch, training_directory):
    from models.training.onnx_io import load_onnx

    # Release 0.3.0 wrote both files from one model, and the checkpoint is in parameter order.
    expected_weights = torch.load(training_directory / "checkpoint.pt")["weights"].values()
    model = load_onnx(training_directory / "network.onnx")
    for parameter, expected in zip(model.parameters(), expected_weights, strict=True):
        assert torch.equal(parameter, expected)
