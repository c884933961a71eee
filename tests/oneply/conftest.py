import pytest

from oneply.cli import main
from tests.oneply.web_support import launch_browser, start_server
from tests.support import TIMEOUT_SECONDS


@pytest.fixture
def run_in_process(capsys):
    """Run `oneply` without the imports of a new process. Return its `out` and `err`."""

    def run(*arguments, exit_code=0):
        actual_code, output = main(list(map(str, arguments))), capsys.readouterr()
        assert actual_code == exit_code, output.err
        return output

    return run


@pytest.fixture(scope="module")
def browser():
    """Not for the session: Playwright's event loop would break `asyncio.run` in other tests."""
    with launch_browser() as browser:
        yield browser


@pytest.fixture(scope="module")
def server():
    with start_server() as process:
        yield process


@pytest.fixture
def page(browser):
    """A page that must raise no script error and open no alert."""
    problems = []
    with browser.new_context(reduced_motion="reduce") as context:
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        context.on("weberror", lambda error: problems.append(error.error))
        context.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        yield context.new_page()
    assert not problems
