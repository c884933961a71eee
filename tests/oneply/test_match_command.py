import json
import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.lab.support import (
    build_engine_command,
    read_pgn,
    run_command,
    run_failing_command,
)
from tests.support import (
    ONEPLY,
    ONEPLY_UCI,
    TIMEOUT_SECONDS,
    require_stockfish,
    wait_until,
)

pytestmark = pytest.mark.slow

SCRIPTED = build_engine_command()


def build_match_arguments(**opponent_faults):
    opponent = build_engine_command(**opponent_faults)
    return [
        "match",
        "--engine",
        SCRIPTED,
        "--opponent",
        opponent,
        "--concurrency",
        "1",
        "--tc",
        "600",
    ]


def test_each_opening_is_played_with_both_colors():
    require_stockfish()
    Path("openings.pgn").write_text('[FEN "6k1/2p5/8/8/8/8/4P3/R5K1 w - - 0 1"]\n\n1. e4 c5 *\n')
    arguments = ["--games", "2", "--elo", "1350", "--opponent-limit", "nodes=50", "--tc", "600"]
    report = run_command(
        "match", *arguments, "--openings", "openings.pgn", "--pgn", "out.pgn", "--json"
    ).report
    games = read_pgn("out.pgn")
    assert {game.headers["White"] for game in games} == {report["engine"], report["opponent"]}
    assert all(game.next().next().san() == "c5" for game in games)
    winners = [
        game.headers[side]
        for game in games
        for side, result in [("White", "1-0"), ("Black", "0-1")]
        if game.headers["Result"] == result
    ]
    assert report["wins"] == winners.count(report["engine"])
    assert report["losses"] == winners.count(report["opponent"])
    assert (
        report["wins"] + report["draws"] + report["losses"] == sum(report["pentanomial"]) * 2 == 2
    )
    assert sum(report["sources"].values()) == pytest.approx(1, abs=0.001)
    assert (report["level"], report["partial"]) == (1350, False)


def test_sprt_stops_when_games_only_repeat():
    Path("a.epd").write_text("7k/8/5K2/8/8/8/8/6Q1 w - - hmvc 98;\n")
    output = run_command(
        *build_match_arguments(), "--openings", "a.epd", "--sprt", "-5", "0"
    ).stdout
    assert "Repeated games: 40. The estimates count only 2 of the 42 games" in output
    assert "SPRT [-5, 0], normalized Elo: LLR 0.0" in output
    assert output.endswith("(-2.94, 2.94), inconclusive.\n")


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_gives_a_partial_report(signal_number):
    arguments = [*build_match_arguments(hang_game=3), "--games", "1000000", "--pgn", "a.pgn"]
    with subprocess.Popen([ONEPLY, *arguments, "--json"], stdout=subprocess.PIPE) as process:
        wait_until(lambda: Path("a.pgn").exists() and len(read_pgn("a.pgn")) == 2)
        process.send_signal(signal_number)
        report = json.loads(process.communicate(timeout=TIMEOUT_SECONDS)[0])
    assert (report["games"], report["partial"]) == (2, True)


def test_engine_crash_gives_a_partial_report():
    stdout, stderr = run_command(
        *build_match_arguments(crash_game=4), "--pgn", "a.pgn", "--json", exit_code=1
    )
    report = json.loads(stdout)
    assert (report["games"], report["partial"], len(read_pgn("a.pgn"))) == (3, True, 3)
    assert "Scripted (2) failed" in stderr.splitlines()[-1]


def test_plot_is_written_before_a_closed_stdout_fails():
    read_end, write_end = os.pipe()
    os.close(read_end)
    arguments = [*build_match_arguments(), "--games", "1", "--elo", "1000", "2000"]
    subprocess.run([ONEPLY, *arguments, "--plot", "a.svg"], stdout=write_end, check=False)
    os.close(write_end)
    assert "Scripted at 2000" in Path("a.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--opponent", "no-such-engine"], "'no-such-engine' did not start"),
        (["--opponent", SCRIPTED, "--elo", "1000", "2001"], "at most 2000"),
        (["--engine", SCRIPTED, "--model", "bundled"], "--model cannot be used with --engine"),
        (["--engine-limit", "depth=1"], "need --engine"),
        (["--no-safeguards", "--syzygy-path", "a"], "no effect without --safeguards"),
        (["--opponent", SCRIPTED, "--leela-mode", "policy"], "Leela network"),
        (["--elo", "1500", "--opponent-option", "uci_elo=1800"], "--elo sets uci_elo"),
        (["--opponent", build_engine_command(has_chess960=False), "--chess960"], "UCI_Chess960"),
        (["--no-limit-strength", "--uci-elo", "900"], "no effect without --limit-strength"),
        (["--sprt", "0", "5"], "--sprt needs one opponent"),
    ],
)
def test_invalid_setup_fails_before_the_first_game(arguments, expected):
    assert expected in run_failing_command("match", *arguments, "--pgn", "a.pgn")
    assert not Path("a.pgn").exists()


def test_openings_file_cannot_receive_the_games():
    Path("a.pgn").write_text("1. e4 *\n")
    assert "--pgn" in run_failing_command("match", "--openings", "a.pgn", "--pgn", "./a.pgn")
    assert Path("a.pgn").read_text() == "1. e4 *\n"


def test_chess960_plays_seeded_positions_with_both_colors():
    arguments = ["--games", "3", "--chess960", "--pgn", "a.pgn"]
    run_command(*build_match_arguments(), *arguments)
    games = read_pgn("a.pgn")
    assert all(game.headers["Variant"] == "Chess960" and not game.errors for game in games)
    first, second, third = (game.board().chess960_pos() for game in games)
    assert None not in (first, third)
    assert first == second != third
    assert games[0].headers["White"] == games[1].headers["Black"]


def test_chess960_castling_reaches_every_player_type():
    require_stockfish()
    Path("a.pgn").write_text('[FEN "1r3kr1/8/8/8/8/8/8/1R3KR1 w GBgb - 96 60"]\n\n60. O-O-O *\n')
    for opponent in ("stockfish", ONEPLY_UCI):
        arguments = [
            "--opponent",
            opponent,
            "--opponent-limit",
            "depth=1",
            "--games",
            "2",
            "--tc",
            "600",
        ]
        run_command("match", *arguments, "--chess960", "--openings", "a.pgn", "--pgn", "out.pgn")
    games = read_pgn("out.pgn")
    assert [(game.next().san(), game.errors) for game in games] == [("O-O-O", [])] * 4


def test_skipped_opening_sets_the_exit_status():
    Path("a.pgn").write_text("1. e5 *\n\n1. e4 *\n")
    arguments = [*build_match_arguments(), "--games", "1", "--openings", "a.pgn", "--json"]
    output = run_command(*arguments, exit_code=1)
    assert (output.report["games"], output.report["partial"]) == (1, False)
    assert "Skipped 1 opening(s)" in output.stderr
