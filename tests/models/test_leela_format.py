"""The input format check, on copies of Maia 1900 whose graph reads its planes differently."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from common.errors import OneplyError
from models.factory import open_network
from models.leela import INPUT
from models.runtime.session import ExecutionConfig
from tests.support import get_fixture_path, run_oneply_error

pytestmark = pytest.mark.slow

INDICES = np.arange(112 * 64).reshape(112, 8, 8)
HISTORY_INDICES = INDICES[:104].reshape(8, 13, 8, 8)
SWAPPED_SIDES = HISTORY_INDICES[:, [*range(6, 12), *range(6), 12]].reshape(104, 8, 8)


def write_altered_maia(path, indices=INDICES, clock_scale=1, noise=0, batch_size=None):
    """`indices` permutes the input; `noise` is the kernels' relative standard deviation."""
    model = onnx.load(get_fixture_path("leela/maia-1900.onnx"))
    graph, rng = model.graph, np.random.default_rng(0)
    for tensor in graph.initializer:
        if len(tensor.dims) == 4:
            kernel = numpy_helper.to_array(tensor)
            tensor.raw_data = (kernel * rng.normal(1, noise, kernel.shape)).astype("f").tobytes()
    scales = np.ones((112, 1, 1), np.float32)
    scales[109] = clock_scale
    graph.initializer.append(numpy_helper.from_array(indices, "indices"))
    graph.initializer.append(numpy_helper.from_array(scales, "scales"))
    graph.node[0].input[0] = "scaled"
    graph.node.insert(0, helper.make_node("Flatten", [INPUT], ["flat"]))
    graph.node.insert(1, helper.make_node("Gather", ["flat", "indices"], ["permuted"], axis=1))
    graph.node.insert(2, helper.make_node("Mul", ["permuted", "scales"], ["scaled"]))
    if batch_size:
        graph.input[0].type.tensor_type.shape.dim[0].dim_value = batch_size
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("mode", ["value", "policy"])
@pytest.mark.parametrize(
    "alteration",
    [
        pytest.param({"indices": INDICES[:, ::-1]}, id="ranks mirrored"),
        pytest.param({"indices": INDICES[:, :, ::-1]}, id="files mirrored"),
        pytest.param({"indices": INDICES.transpose(0, 2, 1)}, id="transposed"),
        pytest.param({"indices": np.roll(INDICES, 1, axis=0)}, id="planes shifted"),
        pytest.param({"indices": np.vstack([SWAPPED_SIDES, INDICES[104:]])}, id="sides swapped"),
        pytest.param({"clock_scale": 100}, id="clock expected in hundredths"),
    ],
)
def test_other_input_format_is_rejected(tmp_path, alteration, mode):
    path = write_altered_maia(tmp_path / "other.onnx", **alteration)
    with pytest.raises(OneplyError, match=r"other\.onnx fails [2-8] of 8 positions"):
        open_network(path, ExecutionConfig(), mode)


@pytest.mark.parametrize("mode", ["value", "policy"])
@pytest.mark.parametrize("alteration", [{}, {"noise": 0.2}, {"batch_size": 3}], ids=str)
def test_classical_network_is_accepted_even_if_weakened(tmp_path, alteration, mode):
    path = write_altered_maia(tmp_path / "classical.onnx", **alteration)
    network = open_network(path, ExecutionConfig(worker_count=2), mode)
    assert network.is_single_row == (mode == "policy")


def test_command_names_the_file_and_the_required_format(tmp_path):
    write_altered_maia(tmp_path / "other.onnx", indices=INDICES[:, ::-1])
    message = run_oneply_error("analyse", "--model", "other.onnx", "--precision", "int8")
    assert "other.onnx fails" in message
    assert "INPUT_CLASSICAL_112_PLANE" in message
