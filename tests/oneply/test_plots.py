import pytest

from lab.match_statistics import MatchReport, summarize_ladder
from lab.puzzle_reader import read_puzzles
from lab.puzzles import solve_puzzle, summarize_puzzles
from oneply.plots import build_match_figure, build_puzzle_figure
from tests.lab.support import PUZZLE_CSV, ScriptedPlayer, make_match

pytestmark = pytest.mark.slow


def test_match_plot_shows_each_score_and_rating_with_its_interval():
    matches = [make_match([1, 1, 1, 0] * 5, 1400), make_match([0, 0, 1, 0] * 5, 1800)]
    report = MatchReport(summarize_ladder(matches), partial=False)
    score_axes, rating_axes = build_match_figure(report, matches).axes
    assert [t.get_text() for t in score_axes.get_legend().get_texts()] == ["B at 1400", "B at 1800"]
    assert score_axes.lines[0].get_xydata()[[0, 1, -1]].tolist() == [[2, 100], [4, 75], [20, 75]]
    band = score_axes.collections[0].get_paths()[0].vertices
    final_bounds = band[band[:, 0] == 20, 1]
    assert (final_bounds.min(), final_bounds.max()) == pytest.approx((59.5, 90.5), abs=0.01)
    assert [line.get_ydata()[0] for line in rating_axes.lines] == [1591, 1609, 1600]
    assert rating_axes.collections[-1].get_segments()[0][:, 1].tolist() == [1474, 1726]


def test_puzzle_plot_shows_each_accuracy_with_its_interval():
    two_mates, back_rank = read_puzzles(PUZZLE_CSV, pytest.fail)
    results = [solve_puzzle(ScriptedPlayer("b1b8"), two_mates)] + [
        solve_puzzle(ScriptedPlayer(moves), back_rank) for moves in ("e2e8 e1e8", "h2h3")
    ]
    figure = build_puzzle_figure(summarize_puzzles(results, "A"))
    for axes, labels in zip(figure.axes, (["600", "1200"], ["1", "2"]), strict=True):
        assert [label.get_text() for label in axes.get_xticklabels()] == labels
        assert [bar.get_height() for bar in axes.patches] == [100, 50]
        error_bar = axes.collections[0].get_segments()[1]
        assert error_bar[:, 1] == pytest.approx([9.45, 90.55], abs=0.01)
