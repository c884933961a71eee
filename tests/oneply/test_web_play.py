"""Playing on the page, in Chromium."""

import re
import signal
import sys

import chess
import pytest
import requests
from playwright.sync_api import expect

from common.pgn import read_game
from tests.oneply.web_support import (
    click_button,
    click_squares,
    drag_piece,
    expect_no_overflow,
    expect_piece,
    expect_status,
    get_moves,
    get_square,
    start_server,
    type_move,
)
from tests.support import TIMEOUT_SECONDS, wait_until

pytestmark = pytest.mark.slow

# `oneply play`, with an engine that blocks while the file `block` exists and fails on `fail`.
CONTROLLED_SERVER = """
import pathlib, sys, time
from engine.engine import Engine
from oneply.cli import main

def select_move(*arguments, original=Engine.select_move, **options):
    pathlib.Path("started").touch()
    while pathlib.Path("block").exists():
        time.sleep(0.01)
    if pathlib.Path("fail").exists():
        raise RuntimeError("injected fault")
    return original(*arguments, **options)

Engine.select_move = select_move
sys.exit(main(["play", "--no-browser", "--port", "0"]))
"""


@pytest.fixture
def open_game(server, page):
    def open_with(**options):
        requests.post(f"{server.url}api/game/new", json=options).raise_for_status()
        page.goto(server.url)
        expect(page.locator("#status")).to_have_text(re.compile("Your move"))

    return open_with


def download_game(page):
    with page.expect_download() as download:
        page.get_by_role("link", name="Download PGN").click()
    return read_game(download.value.path())


def test_click_drag_keys_and_text_each_play_a_move(open_game, page):
    open_game()
    click_squares(page, "g1")
    expect(page.locator(".target")).to_have_count(2)
    expect_piece(page, "f3", "legal move")
    click_squares(page, "f3")
    expect(get_moves(page)).to_have_count(2)
    expect(page.locator(".last-move")).to_have_count(2)
    expect(page.locator("#announcer")).to_have_text(re.compile(r"Black: .+\. Your move\."))
    drag_piece(page, "g2", "g5")
    drag_piece(page, "g2", "g3")
    expect(get_moves(page)).to_have_count(4)
    get_square(page, "f1").focus()
    for key in ("Enter", "ArrowUp", "ArrowRight", "Space"):
        page.keyboard.press(key)
    expect(get_moves(page)).to_have_count(6)
    type_move(page, "Qh8")
    expect(page.locator("#error")).to_contain_text("“Qh8” is not a legal move")
    type_move(page, "0-0")
    expect(get_moves(page)).to_have_count(8)
    assert get_moves(page).all_inner_texts()[::2] == ["Nf3", "g3", "Bg2", "O-O"]


def test_dialog_sets_color_strength_clock_and_variant(open_game, page):
    open_game()
    click_button(page, "New game")
    for name in ("Black", "3+2", "Chess960"):
        page.get_by_role("radio", name=name).check()
    page.get_by_label("Strength").fill("1000")
    page.get_by_label("Starting position").fill("8/8/8/8/8/8/8/8 w")
    click_button(page, "Start game")
    expect(page.locator("#new-game .alert")).to_contain_text("a side has no king")
    page.get_by_label("Starting position").clear()
    click_button(page, "Start game")
    expect(get_moves(page)).to_have_count(1)
    expect(page.locator("#bottom-player .clock.running")).to_be_visible()
    expect(page.get_by_role("gridcell").first).to_have_attribute("data-id", "h1")
    click_button(page, "Flip")
    expect(page.get_by_role("gridcell").first).to_have_attribute("data-id", "a8")
    click_button(page, "Resign")
    expect_status(page, "Oneply wins by resignation")
    game = download_game(page)
    expected = {"Black": "You", "Result": "1-0", "TimeControl": "180+2", "Variant": "Chess960"}
    assert expected.items() <= dict(game.headers).items()
    assert "UCI_Elo 1000" in game.headers["White"]
    assert game.next().clock() == 182


def test_promotion_can_be_cancelled_or_chosen(open_game, page):
    open_game(fen="8/P6p/1k6/8/8/8/7P/K7 w - - 0 1")
    drag_piece(page, "a7", "a8")
    expect(page.get_by_role("dialog").get_by_role("button")).to_have_count(4)
    page.keyboard.press("Escape")
    expect_piece(page, "a7", "white pawn")
    drag_piece(page, "a7", "a8")
    click_button(page, "Knight")
    expect(get_moves(page).first).to_have_text("a8=N+")


@pytest.mark.parametrize(("target", "expected"), [("c1", "O-O-O"), ("h1", "O-O"), ("g1", "Kg1")])
def test_drag_castles_in_chess960(open_game, page, target, expected):
    open_game(fen="1n2k1n1/pppppppp/8/8/8/8/PPPPPPPP/R4K1R w HA - 0 1", chess960=True)
    drag_piece(page, "f1", target)
    expect(get_moves(page).first).to_have_text(expected)


@pytest.mark.parametrize(
    ("fen", "move", "expected"),
    [
        ("6k1/5ppp/8/8/8/8/8/R5K1 w - - 0 1", "ra8", "You win by checkmate"),
        ("r5k1/8/8/8/8/8/1P3PPP/6K1 w - - 0 1", "b2b3", "Oneply wins by checkmate"),
        ("7k/8/8/6Q1/8/8/8/K7 w - - 0 1", "Qg6", "Draw by stalemate"),
    ],
)
def test_game_ends_and_takeback_reopens_it(open_game, page, fen, move, expected):
    open_game(fen=fen)
    type_move(page, move)
    expect_status(page, expected)
    expect(page.locator(".check")).to_have_count(int("checkmate" in expected))
    expect(page.locator(".movable")).to_have_count(0)
    click_button(page, "Take back")
    expect_status(page, "Your move")
    expect(get_moves(page)).to_have_count(0)


@pytest.mark.parametrize(
    ("fen", "expected"),
    [
        (chess.STARTING_FEN, "Oneply wins on time"),
        ("kr6/8/8/8/8/8/8/7K w - - 0 1", "Draw by timeout against insufficient material"),
    ],
)
def test_flag_falls_without_user_input(server, page, fen, expected):
    options = {"color": "black", "fen": fen, "seconds": 0.1}  # The engine's first move is untimed.
    requests.post(f"{server.url}api/game/new", json=options)
    page.goto(server.url)
    expect_status(page, expected)
    expect(page.locator("#bottom-player .clock")).to_have_text("0:00.0")
    assert download_game(page).headers["Termination"] == "time forfeit"


def test_tabs_and_reloads_share_one_game(open_game, server, page):
    open_game()
    other_page = page.context.new_page()
    other_page.goto(server.url)
    type_move(other_page, "e4")
    expect(get_moves(page)).to_have_count(2)
    moves = get_moves(page).all_inner_texts()
    page.reload()
    expect(get_moves(page)).to_have_text(moves)
    click_button(page, "Take back")
    expect_piece(other_page, "e2", "white pawn")


def test_thinking_switch_shows_every_move_with_the_engine_values(open_game, page, make_engine):
    open_game()
    type_move(page, "e4")
    expect(get_moves(page)).to_have_count(2)
    expect(page.locator("#arrows path")).to_have_count(0)
    page.get_by_role("switch").check()
    board = download_game(page).end().board()
    decision = make_engine().select_move(board, is_analysis=True)
    values = {move: decision.values[move] for move in decision.rank_moves()}
    expect(page.locator("#ranking b")).to_have_text([board.san(move) for move in values])
    expect(page.locator("#ranking span").first).to_have_text(f"{max(values.values()):.1%}")
    expect(page.locator("#arrows path")).to_have_count(len(values))
    expect(page.locator("#moves small")).to_have_text(["network"])
    expect(page.locator("#evaluation-graph .curve")).to_have_count(1)
    page.locator("#ranking button").first.press("Enter")
    expect(get_moves(page)).to_have_count(4)
    expect(page.locator("#ranking[aria-busy=false] button").first).to_be_focused()
    page.keyboard.press("Home")
    expect(page.locator("#ranking li")).to_have_count(20)
    expect(page.locator(".movable")).to_have_count(0)
    click_button(page, "Review")
    expect(page.locator("#review-summary td").first).to_contain_text("%")


def test_touch_plays_at_phone_width(open_game, server, browser):
    open_game(seconds=300)
    with browser.new_context(viewport={"width": 320, "height": 640}, has_touch=True) as context:
        context.set_default_timeout(1000 * TIMEOUT_SECONDS)
        page = context.new_page()
        page.goto(server.url)
        expect_status(page, "Your move")
        page.get_by_role("switch").tap()
        get_square(page, "e2").tap()
        get_square(page, "e4").tap()
        expect(get_moves(page)).to_have_count(2)
        expect_no_overflow(page)


def test_takeback_discards_a_pending_reply_and_engine_errors_are_shown(page, tmp_path):
    with start_server(command=(sys.executable, "-c", CONTROLLED_SERVER)) as server:
        page.goto(server.url)
        (tmp_path / "block").touch()
        type_move(page, "e4")
        wait_until((tmp_path / "started").exists)
        expect_status(page, "Oneply is thinking")
        click_button(page, "Take back")
        type_move(page, "d4")
        expect(get_moves(page)).to_have_text(["d4"])
        (tmp_path / "block").unlink()
        expect_status(page, "Your move")
        expect(get_moves(page)).to_have_count(2)

        (tmp_path / "fail").touch()
        type_move(page, "c4")
        expect(page.locator("#status-detail")).to_have_text("The engine failed: injected fault")
        click_button(page, "Take back")
        expect_status(page, "Your move")


def test_page_reports_a_stopped_server_and_reconnects(page):
    with start_server() as server:
        page.goto(server.url)
        expect_status(page, "Your move")
        server.send_signal(signal.SIGINT)
        assert server.wait(TIMEOUT_SECONDS) == 0
    expect(page.get_by_role("alert")).to_contain_text("The server has stopped")
    with start_server("--port", server.url.split(":")[-1].strip("/"), "--uci-elo", 900):
        expect(page.locator("#top-player")).to_contain_text("UCI_Elo 900")
        expect(page.locator("#offline")).to_be_hidden()
