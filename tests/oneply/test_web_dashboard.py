"""`oneply bot --dashboard`, on the practice server."""

import re
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest
import requests
from playwright.sync_api import expect

from bot.local_server.users import User
from tests.bot.harness import BotHarness
from tests.oneply.web_support import (
    HTML_INJECTION_TEXT,
    expect_no_overflow,
    expect_piece,
    expect_status,
    start_server,
)
from tests.support import ONEPLY, ROOT, TIMEOUT_SECONDS, run_oneply_error

pytestmark = pytest.mark.slow

COMMAND = (ONEPLY, "bot", "--dashboard", "0")


def test_local_bot_shows_its_game_and_stored_ratings_read_only(page, tmp_path):
    shutil.copytree(ROOT / "tests/data/release-0.3.0/data", tmp_path / "data/practice")
    with start_server("--local", command=COMMAND) as bot:
        page.goto(bot.url)
        expect_status(page, "Oneply is online")
        expect(page.locator("#bot-games button")).to_contain_text("%")
        expect(page.locator(".last-move")).to_have_count(2)
        expect(page.locator(".clock")).to_have_count(2)
        expect(page.locator("#rating-curves")).to_contain_text(re.compile(r"Blitz, \d+ rated"))
        expect(page.locator(".movable")).to_have_count(0)
        assert requests.post(f"{bot.url}api/game/resign").status_code == 404
        assert requests.get(bot.url, headers={"Host": "other.invalid"}).status_code == 403
        bot.kill()
        expect(page.get_by_role("alert")).to_contain_text("oneply bot --dashboard")


def test_games_are_selectable_and_a_stalled_dashboard_delays_no_move(page, tmp_path):
    with ThreadPoolExecutor() as executor:  # Playwright's event loop occupies this thread.
        harness = executor.submit(BotHarness, tmp_path / "data", None, []).result()
    with closing(harness):
        environment = harness.write_config(lichess={"concurrency": 2})
        with start_server("--games", 2, command=COMMAND, env=environment) as bot:
            page.set_viewport_size({"width": 320, "height": 640})
            page.goto(bot.url)
            expect(page.locator("#status")).to_contain_text("is online")
            games = [
                harness.start_game(User(name, is_bot=False))
                for name in ("First", HTML_INJECTION_TEXT)
            ]
            harness.wait_for_plies(games[1], 1)
            page.get_by_role("button", name=HTML_INJECTION_TEXT).click()
            expect(page.locator("#top-player .name")).to_have_text(HTML_INJECTION_TEXT)
            move = games[1].board.peek()
            piece = "knight" if move.from_square < 8 else "pawn"
            expect_piece(page, move.uci()[2:], f"white {piece}")
            expect(page.locator("img[src=x]")).to_have_count(0)
            expect_no_overflow(page)
            harness.play_until_opponent_resigns(games[0])
            expect(page.locator("#rating-curves")).to_contain_text("1 rated game")
            (dashboard,) = psutil.Process(bot.pid).children()
            dashboard.suspend()
            assert harness.play_until_opponent_resigns(games[1])["result"] == "win"
            assert bot.wait(TIMEOUT_SECONDS) == 0
            assert not dashboard.is_running()


def test_busy_port_stops_the_bot_before_it_plays():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        assert "already in use" in run_oneply_error("bot", "--local", "--dashboard", port)
