"""The page's analysis and quiz, in Chromium."""

import json

import pytest
from playwright.sync_api import expect

from tests.oneply.web_support import (
    HTML_INJECTION_TEXT,
    click_button,
    drag_piece,
    expect_no_overflow,
    expect_piece,
    expect_status,
    get_moves,
    start_server,
    type_move,
)

pytestmark = pytest.mark.slow

SCHOLARS_MATE = "1. e4 e5 2. Qh5 Nc6 3. Bc4 Nf6 4. Qxf7# 1-0"
GLYPHS = {None: "", "inaccuracy": "?!", "mistake": "?", "blunder": "??"}
DRILLS = f"""
[SetUp "1"]
[FEN "4k3/8/8/1r6/4N3/8/7P/4K3 w - - 0 1"]
[Concept "fork"]
[Drill "study"]

1. Nd6+ {{ {HTML_INJECTION_TEXT} }} (1. h3 {{ It lost 40%. }}) 1... Kd7 2. Nxb5 *

[SetUp "1"]
[FEN "r2r2k1/5ppp/8/8/8/8/5PPP/6K1 b - - 0 1"]
[Concept "{HTML_INJECTION_TEXT}"]
[Drill "test"]

1... Rd1# *

[FEN "4k3/8/8/8/8/8/7P/4K3 w - - 0 1"]

1. Qh5 *

[FEN "4k3/8/8/1q6/4N3/8/7P/4K3 w - - 0 1"]
[Concept "fork"]
[Drill "test"]

1. Nd6+ *
"""


@pytest.fixture
def load_text(server, page):
    page.goto(f"{server.url}#analyse")
    expect_status(page, "White to move")

    def load(text):
        click_button(page, "Load FEN or PGN")
        page.get_by_label("FEN, PGN or moves").fill(text)
        click_button(page, "Analyse")

    return load


def test_review_matches_the_command_and_survives_a_variation_and_a_reload(
    load_text, page, run_in_process
):
    (report,) = json.loads(run_in_process("analyse", SCHOLARS_MATE, "--json").out)["games"]
    expected = [move["san"] + GLYPHS[move["judgement"]] for move in report["moves"]]
    assert "Nf6??" in expected
    load_text(SCHOLARS_MATE)
    expect(get_moves(page)).to_have_text(expected)
    expect(page.locator("#review-summary")).to_contain_text(f"{report['black']['accuracy']}%")
    page.keyboard.press("End")
    expect_piece(page, "e8", "black king, in check")
    page.keyboard.press("ArrowLeft")
    best_move = report["moves"][5]["best"]["san"]
    expect(page.locator("#status-detail")).to_have_text(f"Blunder. {best_move} was better.")
    click_button(page, "Previous position")
    drag_piece(page, "g7", "g6")
    expect_status(page, "3… g6")
    type_move(page, "Qf3")
    expect_status(page, "4. Qf3")
    page.reload()
    expect(page.locator(".variation button")).to_have_text(["3… g6", "4. Qf3"])
    click_button(page, "Back to main line")
    expect_status(page, "3. Bc4")
    expect(get_moves(page)).to_have_text(expected)


def test_fen_is_ranked_and_bad_input_names_its_cause(load_text, page):
    load_text("1. e4 e5 2. Ke3 *")
    expect(page.locator("#import .alert")).to_contain_text("Ke3")
    click_button(page, "Cancel")
    load_text("x" * 1_000_001)
    expect(page.locator("#import .alert")).to_contain_text("limit of 1,000,000 bytes")
    click_button(page, "Cancel")
    load_text("6k1/5ppp/8/8/8/8/8/RK6 w A - 0 1")
    expect(page.locator("#ranking button").first).to_have_text("Ra8##1")
    expect(page.locator("#ranking")).to_contain_text("O-O-O")
    page.locator("#ranking button").first.click()
    expect(page.locator("#status-detail")).to_have_text("Game over by checkmate")


def test_file_keeps_names_and_comments_as_text(load_text, page, tmp_path):
    name = f"Réti {HTML_INJECTION_TEXT}" + "W" * 200
    game = f'[White "{name}"]\n[Event "{name}"]\n\n1. e4 {{ {name} [%clk 0:01:00] }} -- 2. d4 *\n\n'
    (tmp_path / "games.pgn").write_text(f"{game}1. Ke2 *\n\n1. c4 *\n", "utf-16", newline="\r\n")
    page.set_viewport_size({"width": 320, "height": 640})
    click_button(page, "Load FEN or PGN")
    page.get_by_label("Or open a file").set_input_files(tmp_path / "games.pgn")
    expect(page.locator("#error")).to_contain_text("game 2")
    expect(page.locator("#bottom-player .name")).to_have_text(name)
    click_button(page, "Next position")
    expect(page.locator("#comment")).to_have_text(name)
    expect(page.locator("img[src=x]")).to_have_count(0)
    expect(page.locator("#review-progress")).to_be_hidden()  # The layout is then final.
    expect(page.locator("#review-summary")).to_contain_text("%")
    expect_no_overflow(page)
    click_button(page, "Last position")
    expect_piece(page, "d4", "white pawn")
    page.get_by_role("combobox").select_option(index=1)
    expect(get_moves(page)).to_have_text(["c4"])


def test_quiz_grades_first_attempts_and_scores_by_group(page, tmp_path):
    (tmp_path / "drills.pgn").write_text(DRILLS)
    scores = page.locator("#drill-scores tbody tr")
    with start_server("--drills", "drills.pgn") as server:
        page.goto(server.url)
        expect_status(page, "Find White’s best move")  # noqa: RUF001
        expect(page.locator("main")).not_to_contain_text("Nd6")
        drag_piece(page, "e4", "f6")
        expect_status(page, "Wrong")
        expect(page.locator("#drill-answer dd")).to_have_text(
            [f"Nd6+ Kd7 Nxb5{HTML_INJECTION_TEXT}", "Nf6+", "h3It lost 40%."]
        )
        click_button(page, "Next drill")
        drag_piece(page, "a8", "a1")  # Another checkmate than the solution.
        expect_status(page, "Right")
        page.reload()
        type_move(page, "Nd6")
        expect(scores.first.locator("td")).to_have_text(["0 of 1", "1 of 1", "0"])
        expect(scores.locator("th")).to_have_text(["fork", HTML_INJECTION_TEXT, "Total"])
        click_button(page, "Reset score")
        click_button(page, "Show solution")
        expect_status(page, "Solution shown")
        expect(scores.last.locator("td").last).to_have_text("2")
    assert "drills.pgn, game 3" in server.stderr_text


def test_file_without_drills_is_an_error(tmp_path, run_in_process):
    (tmp_path / "games.pgn").write_text(SCHOLARS_MATE)
    message = run_in_process("play", "--port", 0, "--drills", "games.pgn", exit_code=1).err
    assert "games.pgn contains no drills" in message
