import signal

import pytest

from common.errors import OneplyError
from oneply.partial_report import PartialRunContext


@pytest.fixture(autouse=True)
def _keep_signal_handlers(monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)


def run_with_failure(failure, *, prints_report):
    with PartialRunContext() as run:
        with run.defer_failure():
            raise failure
        if prints_report:
            run.print_report("report", as_json=False, print_text=print)


@pytest.mark.parametrize("prints_report", [False, True])
def test_deferred_error_is_raised_on_exit(prints_report, capsys):
    with pytest.raises(OneplyError, match="crash"):
        run_with_failure(OneplyError("crash"), prints_report=prints_report)
    assert ("partial: an error" in capsys.readouterr().out) == prints_report


def test_interrupt_ends_with_a_partial_report(capsys):
    run_with_failure(KeyboardInterrupt(), prints_report=True)
    assert capsys.readouterr().out.startswith("report\nThis report is partial: a signal")


def test_system_exit_is_not_deferred(capsys):
    with pytest.raises(SystemExit):
        run_with_failure(SystemExit(), prints_report=True)
    assert not capsys.readouterr().out
