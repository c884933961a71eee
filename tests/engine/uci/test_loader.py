"""A load that outlasts the GUI's timeout for `readyok`."""

import queue
import threading

import pytest

from engine.evaluator import MoveEvaluator
from engine.uci.session import UciSession
from tests.support import TIMEOUT_SECONDS, get_fixture_path

pytestmark = pytest.mark.slow


@pytest.fixture
def load_event(monkeypatch):
    """Every network but the bundled one loads only after it is set."""
    event, load = threading.Event(), MoveEvaluator.load

    def load_after_event(options):
        assert options.model == "bundled" or event.wait(TIMEOUT_SECONDS)
        return load(options)

    monkeypatch.setattr(MoveEvaluator, "load", load_after_event)
    monkeypatch.setattr("engine.uci.loader.LOAD_TIMEOUT_SECONDS", 0)
    return event


@pytest.fixture
def send_commands(monkeypatch):
    monkeypatch.setattr("engine.uci.session.forward_logs", lambda _: None)
    lines = queue.SimpleQueue()
    session = UciSession(lambda *texts: list(map(lines.put, texts)))
    session.handle_line(f"setoption name Model value {get_fixture_path('leela/tinygyal-8.pb.gz')}")

    def send_commands(*commands, until=None):
        for command in commands:
            session.handle_line(command)
        output = []
        while until and not (output and output[-1].startswith(until)):
            output.append(lines.get(timeout=TIMEOUT_SECONDS))
        return output

    yield send_commands
    session.close()


def test_timed_move_is_a_fallback_and_untimed_move_waits(load_event, send_commands):
    assert send_commands("isready", until="readyok") == ["readyok"]
    assert "info string source fallback" in send_commands("go movetime 1", until="bestmove")
    assert "info string source fallback" in send_commands("go infinite", "stop", until="bestmove")
    send_commands("go depth 1")
    load_event.set()
    assert "info string source network" in send_commands(until="bestmove")


@pytest.mark.parametrize("option", ["Model value bundled", "Variety value 5"])
def test_new_option_does_not_wait_for_an_unfinished_load(
    load_event, send_commands, monkeypatch, option
):
    send_commands("isready", until="readyok")
    monkeypatch.setattr("engine.uci.loader.LOAD_TIMEOUT_SECONDS", 2 * TIMEOUT_SECONDS)
    output = send_commands(f"setoption name {option}", "go movetime 1", until="bestmove")
    assert "info string source fallback" in output
    load_event.set()
    assert "info string source network" in send_commands("go depth 1", until="bestmove")


def test_first_conversion_logs_its_steps(uci, tmp_path):
    (tmp_path / "net.pb.gz").write_bytes(get_fixture_path("leela/tinygyal-8.pb.gz").read_bytes())
    output = "\n".join(uci.go(f"setoption name Model value {tmp_path}/net.pb.gz", "go depth 1"))
    assert "info string net.pb.gz: converting to ONNX" in output
    assert "info string net.pb.gz: calibrating its values" in output
