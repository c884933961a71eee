import signal

import pytest

from engine.engine import Engine
from engine.evaluator import MoveEvaluator
from engine.settings import EngineSettings
from tests.support import UciProcess, get_fixture_path, run_oneply


def pytest_configure():
    # A shell starts background jobs with SIGINT ignored. Subprocesses inherit SIG_IGN, whereas exec
    # resets a handler to SIG_DFL, which the tests that send SIGINT depend on.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_modifyitems(items):
    for item in items:
        if {"uci", "tiny_onnx"} & set(item.fixturenames):  # They start a process.
            item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session", autouse=True)
def _isolate_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ONEPLY_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("LICHESS_BOT_TOKEN", raising=False)
        yield


@pytest.fixture(autouse=True)
def _isolate_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def evaluator():
    return MoveEvaluator.load(EngineSettings(device="cpu").network_options)


@pytest.fixture
def make_engine(evaluator):
    engines = []

    def make(evaluator=evaluator, **settings):
        engines.append(Engine(EngineSettings(**settings), evaluator))
        return engines[-1]

    yield make
    for engine in engines:
        engine.close()


@pytest.fixture
def uci():
    with UciProcess() as process:
        yield process


@pytest.fixture(scope="session")
def tiny_onnx(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiny") / "tiny.onnx"
    run_oneply("export", get_fixture_path("deepmind/tiny.zip"), "--output", path)
    return path
