"""The parts of the CUDA code path that run without a GPU."""

import os
import shutil
import subprocess

import chess
import onnx
import onnxruntime
import pytest

from common.errors import OneplyError
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.network import BundledActionValueNetwork
from models.factory import get_onnx_path, open_network
from models.loader import load_first_valid_config
from models.runtime import session
from models.runtime.session import BATCH_SIZES, ExecutionConfig, OnnxSession
from tests.support import get_fixture_path, run_oneply_error, skip_or_fail

pytestmark = pytest.mark.slow

CUBLAS_FAILURE = (
    "[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Exception during initialization: "
    "/onnxruntime_src/onnxruntime/core/providers/cuda/cuda_call.cc:129 "
    "std::conditional_t<THRW, void, onnxruntime::common::Status> onnxruntime::CudaCall(ERRTYPE, "
    "const char*, const char*, SUCCTYPE, const char*, const char*, int) [with ERRTYPE = "
    "cublasStatus_t; bool THRW = true; SUCCTYPE = cublasStatus_t; std::conditional_t<THRW, void, "
    "common::Status> = void] CUBLAS failure 3: the resource allocation failed ; GPU=0 ; "
    + "expr=cublasCreate(&cublas_handle_); "
    * 20
)
FAKE_DRIVER_SOURCE = """
int cuInit(unsigned flags) { return INIT_STATUS; }
int cuDeviceGet(int *device, int index) { *device = 0; return 0; }
int cuDriverGetVersion(int *version) { *version = VERSION; return 0; }
int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == 75 ? CAPABILITY / 10 : CAPABILITY % 10;
  return 0;
}
"""


def test_cuda_session_disables_tf32_and_reports_its_own_failure(monkeypatch):
    requested = []

    def fail_to_create(path, options, providers, **_):
        requested.extend(providers)
        raise RuntimeError(CUBLAS_FAILURE)

    monkeypatch.setattr(onnxruntime, "InferenceSession", fail_to_create)
    with pytest.raises(OneplyError, match="CUBLAS failure 3: the resource allocation") as error:
        OnnxSession(BUNDLED_WEIGHTS, ExecutionConfig(device="cuda"))
    assert "download it again" not in str(error.value)
    assert dict(requested)["CUDAExecutionProvider"]["use_tf32"] == "0"


@pytest.mark.parametrize(
    ("init_status", "capability", "version", "expected"),
    [
        (0, 61, 13_000, "compute capability 6.1"),
        (0, 70, 12_040, "compute capability 7.0"),
        (0, 86, 12_040, "Install driver 580"),
        (100, 86, 13_000, "no usable GPU (CUDA error 100)"),
    ],
)
def test_unsupported_hardware_is_reported(tmp_path, init_status, capability, version, expected):
    if not shutil.which("cc"):
        skip_or_fail("needs a C compiler")
    macros = [f"-DINIT_STATUS={init_status}", f"-DCAPABILITY={capability}", f"-DVERSION={version}"]
    command = ["cc", "-shared", "-fPIC", *macros, "-o", "libcuda.so.1", "-xc", "-"]
    subprocess.run(command, input=FAKE_DRIVER_SOURCE, text=True, check=True)
    environment = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path)}
    assert expected in run_oneply_error("analyse", "--device", "cuda", env=environment)


@pytest.mark.parametrize("faulty_batch_size", [None, *BATCH_SIZES])
def test_wrong_result_at_any_batch_size_rejects_the_config(
    tiny_onnx, monkeypatch, faulty_batch_size
):
    run = session._IoBinding.run

    def corrupt_last_row(binding, feeds):
        (log_probs,) = run(binding, feeds)
        if len(log_probs) == faulty_batch_size:
            log_probs[-2:] -= 0.1
        return [log_probs]

    monkeypatch.setattr(session._IoBinding, "run", corrupt_last_row)
    reference = open_network(tiny_onnx, ExecutionConfig())
    network = load_first_valid_config(
        tiny_onnx, [ExecutionConfig(use_io_binding=True)], reference, "value"
    )
    assert (network is None) == (faulty_batch_size is not None)


def test_single_row_modes_are_not_padded():
    board = chess.Board()
    bundled = BundledActionValueNetwork(
        OnnxSession(BUNDLED_WEIGHTS, ExecutionConfig(use_io_binding=True))
    )
    leela = open_network(
        get_fixture_path("leela/maia-1900.onnx"), ExecutionConfig(use_io_binding=True), "policy"
    )
    for network, output_name in ((bundled, "states"), (leela, "/output/wdl")):
        (outputs,) = network.session.run([network.encode(board, list(board.legal_moves))])
        assert len(outputs[output_name]) == 1


def test_fp16_has_no_casts_around_norms_and_softmax(tiny_onnx):
    nodes = onnx.load(get_onnx_path(tiny_onnx, "fp16")).graph.node
    cast_outputs = {node.output[0] for node in nodes if node.op_type == "Cast"}
    checked = [node for node in nodes if "LayerNorm" in node.op_type or node.op_type == "Softmax"]
    assert checked
    assert not cast_outputs & {name for node in checked for name in node.input}


def test_optimized_bundled_graph_has_no_unfolded_cast(tmp_path):
    """ONNX Runtime inlines a CastLike as a Cast after it has folded the constants."""
    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    onnxruntime.InferenceSession(BUNDLED_WEIGHTS, options, providers=["CPUExecutionProvider"])
    graph = onnx.load(tmp_path / "optimized.onnx").graph
    constants = {tensor.name for tensor in graph.initializer}
    casts = [node for node in graph.node if node.op_type in ("Cast", "CastLike")]
    assert casts
    assert not [node for node in casts if node.op_type == "CastLike" or node.input[0] in constants]
