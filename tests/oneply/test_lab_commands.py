"""The commands puzzles, endgames, bench and legality."""

import json
from pathlib import Path

import pytest

from tests.lab.support import (
    BACK_RANK,
    PUZZLE_CSV,
    build_engine_command,
    read_pgn,
    run_command,
    run_failing_command,
)
from tests.language_models import write_bigram_model, write_random_gpt2
from tests.support import (
    ONEPLY_UCI,
    get_fixture_path,
    require_stockfish,
)

pytestmark = pytest.mark.slow


def test_in_process_and_uci_results_agree():
    command = ["puzzles", get_fixture_path("data/puzzles_paper_first1000.csv"), "--limit", "30"]
    in_process = run_command(*command, "--json").report
    over_uci = run_command(
        *command,
        "--engine",
        ONEPLY_UCI,
        "--engine-option",
        "Safeguards=false",
        "--engine-limit",
        "depth=1",
        "--json",
    ).report
    assert 10 < in_process["solved"] == over_uci["solved"] < in_process["total"] == 30
    assert in_process["sources"] == over_uci["sources"]
    assert f"solved {in_process['solved']} of 30" in run_command(*command).stdout


def test_failures_list_the_first_wrong_move():
    Path("a.csv").write_text(f"PuzzleId,FEN,Moves,Rating\n00sHx,{BACK_RANK}\n")
    command = ["puzzles", "a.csv", "--failures", "--engine", build_engine_command()]
    fen = "r5k1/5ppp/p7/8/8/8/4RPPP/4R1K1 w - - 0 2"
    assert run_command(*command, "--json").report["failures"] == [
        {
            "number": 1,
            "id": "00sHx",
            "rating": 1200,
            "fen": fen,
            "expected": "Re8+",
            "played": "Ra1",
        }
    ]
    assert run_command(*command).stdout.splitlines()[1].split(maxsplit=4) == [
        "00sHx",
        "1200",
        "Re8+",
        "Ra1",
        fen,
    ]


def test_engine_crash_gives_a_partial_puzzle_report_and_plot():
    Path("a.csv").write_text(PUZZLE_CSV)
    engine = build_engine_command(crash_game=2)
    stdout, stderr = run_command(
        "puzzles", "a.csv", "--engine", engine, "--plot", "a.SVG", "--json", exit_code=1
    )
    report = json.loads(stdout)
    assert (report["total"], report["partial"]) == (1, True)
    assert "This report is partial" in stderr
    assert "Scripted: 0 of 1 puzzles (partial)" in Path("a.SVG").read_text()


def test_bad_puzzle_row_sets_the_exit_status():
    Path("a.csv").write_text(f"{PUZZLE_CSV}nonsense\n")
    output = run_command("puzzles", "a.csv", "--json", exit_code=1)
    assert (output.report["total"], output.report["bad_rows"]) == (2, 1)
    assert output.report["by_rating"][0]["from"] == 600
    assert "failures" not in output.report
    assert "a.csv, line 4" in output.stderr


def test_endgames_are_counted_by_class():
    require_stockfish()
    Path("few.epd").write_text(
        '8/8/8/4k3/8/8/8/KQ6 w - - id "queen"; c0 "basic";\n\n'
        'kr6/8/8/8/4K3/8/8/8 b - - 0 1 id "rook"; c0 "basic";\n'
        '7k/8/8/8/8/8/7P/K7 w - - id "rook pawn"; c0 "drawn";\n'
    )
    report = run_command("endgames", "few.epd", "--flatten", "--json").report
    assert (report["classes"]["basic"]["converted"], report["missed"]) == (2, ["rook pawn"])
    assert "finisher" in report["sources"]


def test_engine_crash_gives_a_partial_endgame_report():
    require_stockfish()
    Path("a.epd").write_text(
        '7k/8/5K2/8/8/8/8/6Q1 w - - hmvc 99; id "first";\n8/8/8/4k3/8/8/8/KQ6 w - -\n'
    )
    engine = build_engine_command(crash_game=2)
    stdout, stderr = run_command(
        "endgames", "a.epd", "--engine", engine, "--pgn", "a.pgn", "--json", exit_code=1
    )
    report = json.loads(stdout)
    assert (report["total"], report["partial"]) == (1, True)
    assert [game.headers["Event"] for game in read_pgn("a.pgn")] == ["first"]
    assert "Scripted failed in 8/8/8/4k3" in stderr


def test_bench_reports_the_resolved_settings():
    (row,) = run_command(
        "bench", "--device", "CPU", "--positions", "5", "--uci-elo", "800", "--json"
    ).report
    assert (row["device"], row["precision"], row["positions"]) == ("cpu", "fp32", 5)
    assert 0 < row["median_ms"] <= row["p99_ms"]
    assert row["peak_memory_mb"] > 30
    assert row["engine"].endswith(" bundled at 800")
    assert row["partial"] is False


def test_failing_combination_keeps_the_earlier_rows():
    arguments = ["--device", "cpu", "--precision", "fp32", "fp16", "--positions", "2"]
    stdout, stderr = run_command("bench", *arguments, "--json", exit_code=1)
    (row,) = json.loads(stdout)
    assert (row["precision"], row["positions"], row["partial"]) == ("fp32", 2, True)
    assert "fp16" in stderr.splitlines()[-1]


def test_unknown_uci_option_is_named():
    arguments = ["--engine", ONEPLY_UCI, "--engine-option", "Color=red", "--positions", "1"]
    assert "Color" in run_failing_command("bench", *arguments)


def test_legality_report_matches_the_known_probabilities(tmp_path):
    directory = write_bigram_model(tmp_path / "bigram", {"e5": "Nf3 Nf3 Ke3", "Nf3": "Ke3"})
    games = tmp_path / "games.pgn"
    games.write_text("1. e4 *\n\n" + "1. e4 e5 2. d4 *\n\n" * 200)
    arguments = ["legality", "--model", directory, "--pgn", games, "--moves", 1, "--games", 200]
    report = run_command(*arguments, "--plot", "plot.svg", "--json").report
    assert list(report["starts"]) == ["openings", "unseen", "random"]
    unseen = report["starts"]["unseen"]
    assert unseen["games"] == 200
    assert unseen["interval"][0] < 1 / 3 < unseen["interval"][1] < 0.42
    assert unseen["mean_plies_interval"][0] < 0.5 < unseen["mean_plies_interval"][1] < 0.65
    first, second = unseen["by_ply"]
    assert (first["moves"], second["moves"], second["legal_moves"]) == (
        200,
        first["legal_moves"],
        0,
    )
    assert "Ply after the start" in (tmp_path / "plot.svg").read_text()
    assert f"200    {unseen['legal_fraction']:.1%} (" in run_command(*arguments).stdout


def test_unusable_legality_arguments_are_clear_errors(tmp_path):
    assert "reads the board" in run_failing_command("legality", "--model", "bundled")
    arguments = ["legality", "--model", write_random_gpt2(tmp_path / "random"), "--games", 2]
    (tmp_path / "short.pgn").write_text("1. e4 e5 *")
    assert "no game of more than 10 moves" in run_failing_command(*arguments, "--pgn", "short.pgn")
    assert "context of 128 tokens" in run_failing_command(*arguments, "--moves", 60)
