"""`oneply train` changes no file of a training directory that it cannot use."""

import pytest

from common.errors import OneplyError
from models.training import TrainingOptions

pytestmark = pytest.mark.slow


@pytest.fixture
def assert_rejected(torch, training_directory):
    from models.training.pipeline import run_training

    def read_files():
        return {path: path.read_bytes() for path in training_directory.rglob("*.*")}

    def assert_rejected(expected_message, new_shape=None):
        options = TrainingOptions(
            minutes=0.001,
            output_directory=training_directory,
            new_shape=new_shape,
            pgn_path=None,
            core_count=1,
            label_worker_count=0,
            label_only=False,
            depth=1,
            stockfish_path="",
        )
        original_files = read_files()
        with pytest.raises(OneplyError, match=expected_message):
            run_training(options)
        assert read_files() == original_files

    return assert_rejected


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_new_run_does_not_replace_a_network(training_directory, assert_rejected, has_checkpoint):
    if not has_checkpoint:
        (training_directory / "checkpoint.pt").unlink()
    assert_rejected(r"--new would replace .*network\.onnx", new_shape=(4, 1))


def test_new_run_does_not_resume_another_shape(training_directory, assert_rejected):
    (training_directory / "network.onnx").unlink()
    assert_rejected("unfinished run with WIDTH=4 and LAYERS=1", new_shape=(8, 1))


@pytest.mark.parametrize(
    "corrupt",
    [
        pytest.param(lambda data: b"", id="empty"),
        pytest.param(lambda data: b"<html>", id="text"),
        pytest.param(lambda data: data[: len(data) // 2], id="truncated"),
        pytest.param(
            lambda data: data[:200_000] + bytes(100) + data[200_100:], id="weights zeroed"
        ),
    ],
)
def test_corrupt_checkpoint_is_reported(training_directory, assert_rejected, corrupt):
    path = training_directory / "checkpoint.pt"
    path.write_bytes(corrupt(path.read_bytes()))
    assert_rejected(r"checkpoint\.pt is empty, corrupt or not a checkpoint")


def test_checkpoint_of_another_program_is_reported(torch, training_directory, assert_rejected):
    torch.save({"model": torch.zeros(3)}, training_directory / "checkpoint.pt")
    assert_rejected("not a checkpoint of this architecture")
