import json
from pathlib import Path

import numpy as np
import pytest

from bot.storage.game_record import read_game_log
from bot.storage.rating_report import compute_rating_histories, summarize_ratings
from bot.storage.state import Rating
from oneply.commands.rating import show_rating
from oneply.plots import build_rating_figure
from tests.support import run_oneply


def format_line(day, result, rating_before, rating_diff, /, **changes):
    record = {"game_id": f"g{day}", "finished_at": f"2027-01-{day:02}T12:00:00+00:00"}
    record |= {"rated": True, "speed": "blitz", "color": "white", "result": result}
    record |= {"status": "draw" if result == "draw" else "mate"}
    record |= {"opponent": "Ann", "opponent_rating": 1800, "opponent_is_bot": True}
    record |= {"rating_before": rating_before, "rating_diff": rating_diff}
    record |= {"model": "bundled", "sources": {"network": 9, "finisher": 1}}
    return json.dumps(record | changes)


def write_log(*lines):
    Path("data").mkdir(exist_ok=True)
    Path("data/games.jsonl").write_text("\ufeff" + "\r\n".join(lines), encoding="utf-8")
    return read_game_log(Path("data")).records


@pytest.fixture
def _game_log():
    write_log(
        format_line(1, "win", 2000, 20),
        format_line(4, "loss", 2040, -30, status="outoftime", opponent="ANN"),
        format_line(2, "win", 2020, 20, status="outoftime"),  # Backfilled late.
        format_line(3, "win", 2040, None),
        "",
        format_line(
            5, "draw", 2010, None, rated=False, opponent_is_bot=False, opponent="$\\x\x1b[2J"
        ),
        format_line(6, "loss", 1500, -9, speed="bullet"),
        format_line(7, "loss", 1400, -9, variant="atomic"),
        format_line(8, "draw", 2010, None, status="noStart"),  # As 0.3.0 logged it.
        format_line(9, "draw", 2010, None, status="unknownFinish"),
        '{"game_id": "truncated',
    )


@pytest.mark.usefixtures("_game_log")
def test_report_totals(read_rating_report):
    reports = read_rating_report()
    blitz = reports["blitz"]
    assert (blitz["rating"], blitz["peak"], blitz["trend"]) == (2010, 2040, 10)
    assert (blitz["wins"], blitz["draws"], blitz["losses"], blitz["losses_on_time"]) == (3, 1, 1, 1)
    performance = blitz["by_opponent"]["bots"]["performance"]
    assert performance["low"] < performance["value"] == 1800 + 191 < performance["high"]  # 75%
    assert blitz["by_opponent"]["humans"]["performance"] is None
    assert blitz["by_model"]["bundled"]["sources"] == {"network": 0.9, "finisher": 0.1}
    expected = {"games": 4, "wins": 3, "draws": 0, "losses": 1, "losses_on_time": 1}
    assert blitz["opponents"]["ANN"] == expected
    assert [game["game_id"] for game in blitz["recent_games"]] == ["g5", "g4", "g3", "g2", "g1"]
    assert reports["bullet"]["performance"]["value"] is None
    assert (reports["atomic"]["rating"], reports["atomic"]["games"]) == (1391, 1)


@pytest.mark.usefixtures("_game_log")
@pytest.mark.slow
def test_text_report_and_plot_file():
    output = run_oneply("rating", "--plot", "rating.svg")
    assert "Lichess blitz: 2010, peak 2040, +10 in the last 4 rated" in output
    rows = [" ".join(line.split()) for line in output.splitlines()]
    assert "ANN 4 +3 =0 -1 1" in rows
    assert any(row.endswith("ANN (1800) white loss (outoftime) -30 g4") for row in rows)
    assert "\x1b" not in output
    assert "<!-- Lichess rating -->" in Path("rating.svg").read_text()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"format": 2}, "format 2 needs a later release"),
        ({"sources": {"network": "many"}}, "sources.network"),
        ({"sources": "network"}, "sources"),
        ({"rating_before": [1]}, "rating_before"),
        ({"opponent_rating": 1e300}, "opponent_rating"),
        ({"finished_at": "0001-01-01T00:00:00"}, "finished_at"),
        ({"game_id": {}}, "game_id"),
    ],
)
def test_invalid_line_is_skipped_with_its_cause(changes, cause):
    write_log(format_line(1, "win", 2000, 5), format_line(2, "win", 2005, 5, **changes))
    contents = read_game_log(Path("data"))
    assert [record.game_id for record in contents.records] == ["g1"]
    assert cause in contents.errors[2]


def test_command_warns_about_skipped_lines_and_corrupt_state(capsys):
    write_log(format_line(1, "win", 2000, 5), format_line(2, "win", 2005, 5, format=2))
    Path("data/state.json").write_text("")
    show_rating(json=True)
    output = capsys.readouterr()
    assert json.loads(output.out)["games"] == 1
    assert "line 2: format 2" in output.err
    assert "state.json is corrupt" in output.err


def test_empty_log_suggests_practice_games(capsys):
    show_rating()
    assert "no games in data/games.jsonl yet. For practice games" in capsys.readouterr().out


NEW_BOT_GAMES = [("win", 3000, 0), ("loss", 3000, -700), ("loss", 2300, -400), ("win", 1900, 30)]
ESTABLISHED_GAMES = [("win", 1930, 15), ("loss", 1945, -20)]


@pytest.mark.parametrize("has_flags", [True, False], ids=["0.4.0", "0.3.0"])
@pytest.mark.parametrize(("game_count", "expected_peak"), [(1, None), (2, None), (6, 1945)])
def test_peak_excludes_provisional_ratings(has_flags, game_count, expected_peak):
    records = write_log(
        *(
            format_line(day, *game, **({"provisional": game in NEW_BOT_GAMES} if has_flags else {}))
            for day, game in enumerate((NEW_BOT_GAMES + ESTABLISHED_GAMES)[:game_count], start=1)
        )
    )
    report = summarize_ratings(records, {})["blitz"]
    assert (report.peak, report.provisional) == (expected_peak, expected_peak is None)


@pytest.mark.parametrize(("is_provisional", "expected_peak"), [(True, None), (False, 1930)])
def test_account_decides_whether_latest_rating_is_provisional(is_provisional, expected_peak):
    records = write_log(format_line(1, "win", 1900, 30, provisional=True))
    rating = Rating(rating=1930, deviation=110, provisional=is_provisional, read_at=9e9)
    assert summarize_ratings(records, {"blitz": rating})["blitz"].peak == expected_peak


@pytest.mark.slow
def test_plot_starts_at_first_rating_and_dashes_provisional_stretch():
    records = write_log(
        format_line(1, "loss", 3000, -700, provisional=True),
        format_line(2, "loss", 2300, -400, provisional=True),
        format_line(3, "win", 1900, 12, provisional=False),
        format_line(4, "win", 1912, None, rated=False),
    )
    figure = build_rating_figure(compute_rating_histories(records, {}), "Rating")
    dashed, solid = figure.axes[0].lines
    assert (dashed.get_label(), dashed.get_linestyle()) == ("blitz (provisional)", "--")
    assert (solid.get_label(), solid.get_linestyle()) == ("blitz", "-")
    np.testing.assert_array_equal(dashed.get_ydata(), [3000, 2300, 1900, np.nan])
    np.testing.assert_array_equal(solid.get_ydata(), [np.nan, np.nan, 1900, 1912])
    expected_times = ["01T11:55", "01T12:00", "02T12:00", "03T12:00"]
    assert list(solid.get_xdata()) == [np.datetime64(f"2027-01-{time}") for time in expected_times]
