import pytest

from lab.puzzle_reader import read_puzzles
from lab.puzzles import solve_puzzle, summarize_puzzles
from tests.lab.support import PUZZLE_CSV, ScriptedPlayer


def test_every_move_must_match_except_that_any_mate_counts():
    two_mates, back_rank = read_puzzles(PUZZLE_CSV, pytest.fail)
    assert solve_puzzle(ScriptedPlayer("e1e8"), two_mates).is_solved
    results = [
        solve_puzzle(ScriptedPlayer(moves), back_rank)
        for moves in ("e2e8 e1e8", "e2e8 e1e2", "h2h3")
    ]
    assert [result.is_solved for result in results] == [True, False, False]
    report = summarize_puzzles(results, "A")
    assert (report.rate.solved, report.rate.total, report.elo["value"]) == (1, 3, 1200 - 120)
    (bucket,), (mates,) = report.by_rating, report.mates_by_depth
    assert (bucket.from_, bucket.to, mates.mate_in, mates.first_win_solved) == (1200, 1399, 2, 0.9)
    assert report.mates_by_material[0].material == "ahead"
