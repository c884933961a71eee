from collections import Counter

import chess
import pytest

from common.elo import compute_elo_difference, compute_performance_rating, compute_wilson_interval
from engine.decision import MoveResult
from lab.game_runner import GameResult
from lab.match import MatchGame
from lab.match_statistics import MatchStatistics, summarize_ladder
from lab.sprt import Sprt
from oneply.plots import build_match_figure


def make_game(number, score, opening_index=None):
    """Games are identical if their color and `opening_index` are."""
    opening = chess.Board.from_chess960_pos(number // 2 if opening_index is None else opening_index)
    color = number % 2 == 0
    moves = [MoveResult(chess.Move.from_uci("a2a3"), None, "network", 0)]
    winner = {1: color, 0.5: None, 0: not color}[score]
    return MatchGame(number, opening, GameResult(None, winner, None, {color: moves, not color: []}))


def make_match(scores, level=None, sprt=None):
    match = MatchStatistics("A", f"B at {level}", level, sprt)
    for number, score in enumerate(scores):
        match.add_game(make_game(number, score))
    return match


def test_intervals_match_reference_values():
    expected = (0.2553, 0.3662)  # Newcombe, 1998.
    assert compute_wilson_interval(81, 263) == pytest.approx(expected, abs=1e-4)
    elo = compute_elo_difference(Counter({(1, 1): 50, (1, 0): 50}))
    assert elo == pytest.approx({"value": 190.8, "low": 148.0, "high": 239.7}, abs=0.1)
    assert compute_elo_difference(Counter({(1, 0): 5}))["high"] > 100
    assert compute_performance_rating([1500, 2500], [1, 0])["value"] == 2000


@pytest.mark.parametrize(
    ("sprt", "pentanomial", "expected_llr"),
    [  # The expected values are the output of fastchess at commit 3d2abf71.
        (Sprt(0, 5, "normalized"), [4, 21, 60, 30, 9], 0.3995),
        (Sprt(-5, 0, "normalized"), [30, 110, 240, 95, 22], -0.5895),
        (Sprt(0, 10, "normalized"), [0, 0, 0, 0, 40], 1.5946),
        (Sprt(0, 50, "normalized"), [0, 3, 7, 0, 0], -0.9919),
        (Sprt(0, 5, "logistic"), [4, 21, 60, 30, 9], 0.6009),
        (Sprt(0, 100, "logistic"), [12, 3, 1, 0, 0], -5.2599),
    ],
)
def test_llr_agrees_with_fastchess(sprt, pentanomial, expected_llr):
    assert sprt.compute_llr(pentanomial) == pytest.approx(expected_llr, abs=0.002)


@pytest.mark.parametrize(("score", "expected"), [(1, "H1"), (0, "H0")])
def test_sprt_finishes_at_a_bound(score, expected):
    match = make_match([], sprt=Sprt(0, 50))
    for number in range(100):
        match.add_game(make_game(number, score))
        sprt = match.summarize()["sprt"]
        assert match.is_sprt_finished() == (abs(sprt["llr"]) >= 2.944)
    assert (sprt["accepted"], sprt["bounds"]) == (expected, [-2.944, 2.944])


def test_pairs_are_matched_in_any_order():
    match = make_match([])
    for number, score in [(2, 1), (0, 0), (4, 1), (1, 0.5), (3, 1)]:
        match.add_game(make_game(number, score))
    report = match.summarize()
    assert (report["pentanomial"], report["counted_games"]) == ([0, 1, 0, 0, 1], 5)


@pytest.mark.parametrize("is_black_game_new", [False, True])
def test_repeated_games_change_no_estimate(is_black_game_new):
    scores = [1, 0.5, 0, 0.5, 1, 1]
    match = make_match(scores, level=1500, sprt=Sprt(0, 5))
    before = match.summarize()
    for number in range(6, 61):
        opening_index = None if is_black_game_new and number % 2 else number // 2 % 3
        match.add_game(make_game(number, scores[number % 6], opening_index))
    after = match.summarize()
    assert (after["games"], after["repeated_games"]) == (61, 28 if is_black_game_new else 55)
    for key in ("elo", "rating", "pentanomial", "sprt", "counted_games"):
        assert after[key] == before[key]
    assert match.is_sprt_finished()


def test_ladder_has_one_rating_and_plots_its_intervals():
    matches = [make_match([1, 1, 1, 0] * 5, 1400), make_match([0, 0, 1, 0] * 5, 1800)]
    report = summarize_ladder(matches) | {"partial": False}
    assert (report["games"], report["wins"]) == (40, 20)
    assert report["rating"] == {"value": 1600, "low": 1474, "high": 1726}

    histories = {match.opponent_name: match.compute_score_history() for match in matches}
    score_axes, rating_axes = build_match_figure(report, histories).axes
    assert [t.get_text() for t in score_axes.get_legend().get_texts()] == ["B at 1400", "B at 1800"]
    assert score_axes.lines[0].get_xydata()[[0, 1, -1]].tolist() == [[2, 100], [4, 75], [20, 75]]
    band = score_axes.collections[0].get_paths()[0].vertices
    final_bounds = band[band[:, 0] == 20, 1]
    assert (final_bounds.min(), final_bounds.max()) == pytest.approx((59.5, 90.5), abs=0.01)
    assert [line.get_ydata()[0] for line in rating_axes.lines] == [1591, 1609, 1600]
    assert rating_axes.collections[-1].get_segments()[0][:, 1].tolist() == [1474, 1726]
