import os
import shutil

import chess
import onnx
import onnxruntime
import pytest
from onnx import helper

from common.deadline import Deadline
from models.bundled import BUNDLED_WEIGHTS
from models.factory import get_onnx_path, open_network
from models.loader import load_first_valid_config, load_network
from models.options import NetworkOptions
from models.runtime.conversion_cache import get_int8_marker_path
from models.runtime.session import ExecutionConfig
from tests.support import generate_random_positions, get_fixture_path, run_oneply, run_oneply_error

pytestmark = pytest.mark.slow

MAX_LEGAL_MOVES_FEN = "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1"


@pytest.fixture(params=["bundled", "deepmind", "leela/maia-1900.onnx", "leela/maia-1500.pb.gz"])
def path(request):
    if request.param == "deepmind":
        return request.getfixturevalue("tiny_onnx")
    return BUNDLED_WEIGHTS if request.param == "bundled" else get_fixture_path(request.param)


@pytest.mark.parametrize(
    ("config", "tolerance"),
    [
        (ExecutionConfig(worker_count=2), 1e-5),
        (ExecutionConfig(use_io_binding=True), 1e-5),
        (ExecutionConfig(use_io_binding=True, precision="fp16"), 0.01),  # As on a GPU.
        (ExecutionConfig(precision="int8"), 0.08),
    ],
    ids=["workers", "io binding", "io binding fp16", "int8"],
)
def test_every_config_matches_the_default_config(path, config, tolerance):
    reference, network = open_network(path, ExecutionConfig()), open_network(path, config)
    for board in [*generate_random_positions(6, 4), chess.Board(MAX_LEGAL_MOVES_FEN)]:
        moves = list(board.legal_moves)
        expected, actual = reference.score_moves(board, moves), network.score_moves(board, moves)
        assert actual.raw_values == pytest.approx(expected.raw_values, abs=tolerance)
        if config.precision == "fp32":
            assert actual.preferences == pytest.approx(expected.preferences, abs=10 * tolerance)


def test_int8_weights_cannot_saturate_without_vnni(path, monkeypatch):
    for module in ("models.factory", "models.runtime.int8"):
        monkeypatch.setattr(f"{module}.get_max_int8_weight", lambda: 64)
    tensors = onnx.load(get_onnx_path(path, "int8")).graph.initializer
    matrices = [onnx.numpy_helper.to_array(t) for t in tensors if t.data_type == t.INT8]
    assert max(2 * 255 * int(abs(matrix).max()) for matrix in matrices) < 2**15


def test_int8_is_approved_for_the_real_9m():
    output = run_oneply("export", get_fixture_path("deepmind/9M-fp16.zip"), "--output", "9M.onnx")
    assert "precision auto will use int8" in output


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_loader_skips_configs_that_fail_or_differ(tiny_onnx, tmp_path, caplog):
    path = shutil.copy(tiny_onnx, tmp_path / "net.onnx")
    faulty = onnx.load(path)
    faulty.graph.node[-1].op_type = "Softmax"
    onnx.save(faulty, get_onnx_path(path, "fp16"))  # Simulates a faulty fp16 conversion.
    configs = [
        ExecutionConfig(device="cuda", use_cuda_graphs=True),
        ExecutionConfig(precision="fp16"),
        ExecutionConfig(use_io_binding=True),
    ]
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("needs the CPU build of ONNX Runtime")
    network = load_first_valid_config(path, configs, open_network(path, ExecutionConfig()), "value")
    assert network.session.config == configs[-1]
    assert "not using cuda" in caplog.messages[0]
    assert "differ from the CPU's" in caplog.messages[1]


def test_int8_approval_is_invalidated_when_the_file_changes(tiny_onnx, tmp_path):
    path = shutil.copy(tiny_onnx, tmp_path / "net.onnx")

    def load_precision():
        options = NetworkOptions(model=str(path), device="cpu")
        return load_network(options).session.config.precision

    assert load_precision() == "fp32"
    get_onnx_path(path, "int8")
    get_int8_marker_path(path).touch()
    assert load_precision() == "int8"
    shutil.copy(BUNDLED_WEIGHTS, path)
    assert load_precision() == "fp32"


def test_conversion_removes_only_stale_partial_files(tiny_onnx, tmp_path):
    path = shutil.copy(tiny_onnx, tmp_path / "net.onnx")
    directory = get_onnx_path(path, "fp16").parent
    for name in ("stale", "recent"):
        (directory / f"{name}.partial").touch()
    os.utime(directory / "stale.partial", (0, 0))
    get_onnx_path(path, "int8")
    assert [partial.stem for partial in directory.glob("*.partial")] == ["recent"]


def test_expired_deadline_gives_no_values(tiny_onnx):
    deadline, board = Deadline(), chess.Board()
    deadline.expire()
    network = open_network(tiny_onnx, ExecutionConfig())
    assert len(network.evaluate(board, list(board.legal_moves), deadline)) == 0
    assert len(network.evaluate(board, list(board.legal_moves))) == 20


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_invalid_network_error_includes_a_hint(tmp_path, precision):
    (tmp_path / "truncated.onnx").write_bytes(BUNDLED_WEIGHTS.read_bytes()[:100_000])
    value_infos = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy"
    ]
    graph = helper.make_graph(
        [helper.make_node("Relu", ["x"], ["y"])], "g", value_infos[:1], value_infos[1:]
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, tmp_path / "foreign.onnx")
    for name, remedy in {
        "9m": "oneply pull 9M",
        "nonsense": "one of: auto, bundled, T1",
        "truncated.onnx": "download it again",
        "foreign.onnx": "not a bundled, DeepMind, Leela or",
    }.items():
        assert remedy in run_oneply_error("analyse", "--model", name, "--precision", precision)


def test_cuda_without_a_gpu_names_the_missing_requirement():
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        pytest.skip("needs the CPU build of ONNX Runtime")
    assert "onnxruntime-gpu is not installed" in run_oneply_error("analyse", "--device", "cuda")
    assert "fp16 needs a working GPU" in run_oneply_error("analyse", "--precision", "fp16")
