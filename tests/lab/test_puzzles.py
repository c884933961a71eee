from pathlib import Path

import chess
import pytest

from engine.decision import MoveResult
from lab.puzzle_reader import read_puzzles
from lab.puzzles import solve_puzzle, summarize_puzzles
from oneply.plots import build_puzzle_figure
from tests.lab.support import build_engine_command, run_failing_json
from tests.support import (
    ONEPLY_UCI,
    get_fixture_path,
    run_oneply,
    run_oneply_json,
)

TWO_MATES = "6k1/p4ppp/8/8/8/8/8/1R2RK2 b - - 0 1,a7a6 b1b8,600"
BACK_RANK = "r5k1/p4ppp/8/8/8/8/4RPPP/4R1K1 b - - 0 1,a7a6 e2e8 a8e8 e1e8,1200"
CLEAN = f"FEN,Moves,Rating\n{TWO_MATES}\n{BACK_RANK}\n"


class ScriptedPlayer:
    def __init__(self, moves):
        self.moves = iter(moves.split())

    def select_move(self, board, game):
        return MoveResult(chess.Move.from_uci(next(self.moves)), 0.9, "network", 0)


def parse_puzzles(content, name="puzzles.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    bad_rows = []
    return list(read_puzzles(Path(name), bad_rows.append)), bad_rows


def test_every_move_must_match_except_that_any_mate_counts():
    (two_mates, back_rank), _ = parse_puzzles(CLEAN)
    assert solve_puzzle(ScriptedPlayer("e1e8"), two_mates).is_solved
    results = [
        solve_puzzle(ScriptedPlayer(moves), back_rank)
        for moves in ("e2e8 e1e8", "e2e8 e1e2", "h2h3")
    ]
    assert [result.is_solved for result in results] == [True, False, False]
    report = summarize_puzzles(results)
    assert (report["solved"], report["total"], report["elo"]["value"]) == (1, 3, 1200 - 120)
    assert report["by_rating"][0]["from"] == 1200
    assert report["mates_by_depth"][0].items() >= {"mate_in": 2, "first_win_solved": 0.9}.items()
    assert report["mates_by_material"][0]["material"] == "ahead"


def test_in_process_and_uci_results_agree():
    command = ["puzzles", get_fixture_path("data/puzzles_paper_first1000.csv"), "--limit", "60"]
    in_process = run_oneply_json(*command)
    over_uci = run_oneply_json(
        *command,
        "--engine",
        ONEPLY_UCI,
        "--engine-option",
        "Safeguards=false",
        "--engine-limit",
        "depth=1",
    )
    assert 25 < in_process["solved"] == over_uci["solved"] < in_process["total"] == 60
    assert in_process["sources"] == over_uci["sources"]
    assert f"solved {in_process['solved']} of 60" in run_oneply(*command)


def test_failures_list_the_first_wrong_move():
    Path("a.csv").write_text(f"PuzzleId,FEN,Moves,Rating\n00sHx,{BACK_RANK}\n")
    command = ["puzzles", "a.csv", "--failures", "--engine", build_engine_command()]
    fen = "r5k1/5ppp/p7/8/8/8/4RPPP/4R1K1 w - - 0 2"
    assert run_oneply_json(*command)["failures"] == [
        {
            "number": 1,
            "id": "00sHx",
            "rating": 1200,
            "fen": fen,
            "expected": "Re8+",
            "played": "Ra1",
        }
    ]
    assert run_oneply(*command).splitlines()[1].split(maxsplit=4) == [
        "00sHx",
        "1200",
        "Re8+",
        "Ra1",
        fen,
    ]


def test_engine_crash_gives_a_partial_report_and_plot():
    Path("a.csv").write_text(CLEAN)
    engine = build_engine_command(crash_game=2)
    report, stderr = run_failing_json("puzzles", "a.csv", "--engine", engine, "--plot", "a.SVG")
    assert (report["total"], report["partial"]) == (1, True)
    assert "This report is partial" in stderr
    assert "Scripted: 0 of 1 puzzles (partial)" in Path("a.SVG").read_text()


def test_plot_shows_each_accuracy_with_its_interval():
    (two_mates, back_rank), _ = parse_puzzles(CLEAN)
    results = [solve_puzzle(ScriptedPlayer("b1b8"), two_mates)] + [
        solve_puzzle(ScriptedPlayer(moves), back_rank) for moves in ("e2e8 e1e8", "h2h3")
    ]
    figure = build_puzzle_figure({"engine": "A", "partial": False, **summarize_puzzles(results)})
    for axes, labels in zip(figure.axes, (["600", "1200"], ["1", "2"]), strict=True):
        assert [label.get_text() for label in axes.get_xticklabels()] == labels
        assert [bar.get_height() for bar in axes.patches] == [100, 50]
        error_bar = axes.collections[0].get_segments()[1]
        assert error_bar[:, 1] == pytest.approx([9.45, 90.55], abs=0.01)
