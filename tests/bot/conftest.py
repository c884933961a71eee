import pytest
import structlog.testing

from engine.evaluator import MoveEvaluator
from models.bundled.network import BundledActionValueNetwork
from tests.bot.harness import BotHarness


@pytest.fixture
def harness(tmp_path, make_engine, evaluator):
    network = BundledActionValueNetwork(evaluator.network.session)
    engine = make_engine(MoveEvaluator(network))
    with structlog.testing.capture_logs() as log_entries:
        harness = BotHarness(tmp_path / "data", engine, log_entries)
        yield harness
        harness.close()
    assert [entry for entry in log_entries if entry.get("exc_info")] == []
