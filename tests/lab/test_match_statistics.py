import pytest

from lab.match_statistics import summarize_ladder
from lab.sprt import Sprt
from tests.lab.support import make_game, make_match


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
        sprt = match.summarize().sprt
        assert match.is_sprt_finished() == (abs(sprt.llr) >= 2.944)
    assert (sprt.accepted, sprt.bounds) == (expected, (-2.944, 2.944))


def test_pairs_are_matched_in_any_order():
    match = make_match([])
    for number, score in [(2, 1), (0, 0), (4, 1), (1, 0.5), (3, 1)]:
        match.add_game(make_game(number, score))
    report = match.summarize()
    assert (report.pentanomial, report.counted_games) == ((0, 1, 0, 0, 1), 5)


@pytest.mark.parametrize("is_black_game_new", [False, True])
def test_repeated_games_change_no_estimate(is_black_game_new):
    scores = [1, 0.5, 0, 0.5, 1, 1]
    match = make_match(scores, level=1500, sprt=Sprt(0, 5))
    before = match.summarize()
    for number in range(6, 61):
        opening_index = None if is_black_game_new and number % 2 else number // 2 % 3
        match.add_game(make_game(number, scores[number % 6], opening_index))
    after = match.summarize()
    assert (after.counts.games, after.counts.repeated_games) == (
        61,
        28 if is_black_game_new else 55,
    )
    for key in ("elo", "rating", "pentanomial", "sprt", "counted_games"):
        assert getattr(after, key) == getattr(before, key)
    assert match.is_sprt_finished()


def test_timeouts_are_counted_by_result():
    match = make_match([0, 1])
    for number, score in enumerate([0, 1, 1, 0.5, 0.5, 0.5], 2):
        match.add_game(make_game(number, score, cause="timeout"))
    counts = match.counts
    assert (counts.losses_on_time, counts.opponent_losses_on_time, counts.draws_on_time) == (
        1,
        2,
        3,
    )


def test_ladder_has_totals_and_one_rating():
    report = summarize_ladder(
        [make_match([1, 1, 1, 0] * 5, 1400), make_match([0, 0, 1, 0] * 5, 1800)]
    )
    assert (report.counts.games, report.counts.wins) == (40, 20)
    assert report.rating == {"value": 1600, "low": 1474, "high": 1726}
