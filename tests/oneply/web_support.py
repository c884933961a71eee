"""The real `oneply play` process, and the page in the system's Chromium."""

import re
import shutil
import subprocess
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support import ONEPLY, TIMEOUT_SECONDS, skip_or_fail

HTML_INJECTION_TEXT = "<img src=x onerror=alert(1)><b>bold</b>"


@contextmanager
def start_server(*arguments, command=(ONEPLY, "play", "--no-browser", "--port", "0"), **options):
    """Yield the process, with `url`. It must print no traceback."""
    pipe = subprocess.PIPE
    command = [*command, *map(str, arguments)]
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, **options) as process:
        try:
            match = re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())
            assert match, process.stderr.read()
            process.url = match[0]
            yield process
        finally:
            process.kill()
        process.stderr_text = process.stderr.read()
        assert "Traceback" not in process.stderr_text


@contextmanager
def launch_browser():
    if not (path := shutil.which("chromium")):
        skip_or_fail("needs chromium on the PATH")
    expect.set_options(timeout=1000 * TIMEOUT_SECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )


def get_square(page, name):
    return page.locator(f"#board [data-id={name}]")


def click_squares(page, *names):
    for name in names:
        get_square(page, name).click()


def drag_piece(page, origin, target):
    expect(get_square(page, origin)).to_have_class(re.compile("movable"))
    get_square(page, origin).drag_to(get_square(page, target))


def type_move(page, text):
    expect(page.locator("#board")).to_have_attribute("aria-readonly", "false")
    page.locator("#move-text").fill(text)
    page.keyboard.press("Enter")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def get_moves(page):
    return page.locator("#moves button span")


def expect_status(page, text):
    expect(page.locator("#status")).to_have_text(text)


def expect_piece(page, square, description):
    expect(get_square(page, square)).to_have_accessible_name(f"{square}, {description}")


def expect_no_overflow(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
