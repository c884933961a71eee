import json

import pytest
import structlog.testing

from engine.evaluator import MoveEvaluator
from models.bundled.network import BundledActionValueNetwork
from oneply.commands.rating import show_rating
from tests.bot.harness import BotHarness


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "harness" in item.fixturenames:  # It starts a server.
            item.add_marker(pytest.mark.slow)


@pytest.fixture
def harness(tmp_path, make_engine, evaluator):
    network = BundledActionValueNetwork(evaluator.network.session)
    engine = make_engine(MoveEvaluator(network))
    with structlog.testing.capture_logs() as log_entries:
        harness = BotHarness(tmp_path / "data", engine, log_entries)
        yield harness
        harness.close()
    assert [entry for entry in log_entries if entry.get("exc_info")] == []


@pytest.fixture
def read_rating_report(capsys):
    """Return a function that gives the `speeds` of `oneply rating --json`."""

    def read_report(**flags):
        show_rating(json=True, **flags)
        return json.loads(capsys.readouterr().out)["speeds"]

    return read_report
