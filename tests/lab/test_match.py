import json
import os
import shutil
import signal
import subprocess
from contextlib import ExitStack
from pathlib import Path

import chess
import pytest

from engine.decision import MoveResult
from engine.settings import EngineSettings
from lab import match_players
from lab.game_runner import TimeControl, play_game
from lab.match_players import MatchConfig, MatchPlayers
from lab.players import UciEngineConfig
from models.bundled import BUNDLED_WEIGHTS
from tests.lab.support import build_engine_command, read_pgn, run_failing_json
from tests.support import (
    ONEPLY,
    ONEPLY_UCI,
    TIMEOUT_SECONDS,
    require_stockfish,
    run_oneply,
    run_oneply_error,
    run_oneply_json,
    wait_until,
)

SCRIPTED = build_engine_command()


def build_match_arguments(tc="600", **opponent_faults):
    opponent = build_engine_command(**opponent_faults)
    return ["match", "--engine", SCRIPTED, "--opponent", opponent, "--concurrency", "1", "--tc", tc]


@pytest.mark.parametrize(("white_pieces", "expected"), [("4K2R", "1-0"), ("4K3", "1/2-1/2")])
def test_timeout_loses_unless_the_opponent_cannot_mate(white_pieces, expected):
    class SlowPlayer:
        name = "Slow"

        def select_move(self, board, clocks, game):
            return MoveResult(next(iter(board.legal_moves)), None, "engine", seconds=2)

    board = chess.Board(f"4k3/p7/8/8/8/8/8/{white_pieces} b - - 0 1")
    game = play_game(board, dict.fromkeys(chess.COLORS, SlowPlayer()), TimeControl(1, 5))
    assert (game.timed_out_color, game.pgn.headers["Result"]) == (chess.BLACK, expected)


def test_each_opening_is_played_with_both_colors():
    require_stockfish()
    Path("openings.pgn").write_text("1. e4 c5 *\n")
    arguments = ["--games", "2", "--elo", "1350", "--opponent-limit", "nodes=50", "--tc", "60"]
    report = run_oneply_json("match", *arguments, "--openings", "openings.pgn", "--pgn", "out.pgn")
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


def test_hung_opponent_loses_on_time_and_is_restarted():
    output = run_oneply(*build_match_arguments(tc="1", hang_game=1), "--games", "2")
    assert "+2 =0 -0" in output
    assert "Lost on time: 0 by Scripted, 2 by Scripted (2)." in output


def test_sprt_stops_when_games_only_repeat():
    Path("a.epd").write_text("7k/8/5K2/8/8/8/8/6Q1 w - - hmvc 98;\n")
    output = run_oneply(*build_match_arguments(), "--openings", "a.epd", "--sprt", "-5", "0")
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
    report, stderr = run_failing_json(*build_match_arguments(crash_game=4), "--pgn", "a.pgn")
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
    assert expected in run_oneply_error("match", *arguments, "--pgn", "a.pgn")
    assert not Path("a.pgn").exists()


def test_openings_file_cannot_receive_the_games():
    Path("a.pgn").write_text("1. e4 *\n")
    assert "--pgn" in run_oneply_error("match", "--openings", "a.pgn", "--pgn", "./a.pgn")
    assert Path("a.pgn").read_text() == "1. e4 *\n"


def test_chess960_plays_seeded_positions_with_both_colors():
    arguments = ["--games", "3", "--chess960", "--pgn", "a.pgn"]
    run_oneply(*build_match_arguments(), *arguments)
    games = read_pgn("a.pgn")
    assert all(game.headers["Variant"] == "Chess960" and not game.errors for game in games)
    first, second, third = (game.board().chess960_pos() for game in games)
    assert None not in (first, third)
    assert first == second != third
    assert games[0].headers["White"] == games[1].headers["Black"]


def test_chess960_castling_reaches_every_kind_of_player():
    require_stockfish()
    Path("a.pgn").write_text('[FEN "1r3kr1/8/8/8/8/8/8/1R3KR1 w GBgb - 96 60"]\n\n60. O-O-O *\n')
    for opponent in ("stockfish", ONEPLY_UCI):
        arguments = ["--opponent", opponent, "--opponent-limit", "depth=1", "--games", "2"]
        run_oneply("match", *arguments, "--chess960", "--openings", "a.pgn", "--pgn", "out.pgn")
    games = read_pgn("out.pgn")
    assert [(game.next().san(), game.errors) for game in games] == [("O-O-O", [])] * 4


@pytest.fixture
def open_players(monkeypatch):
    monkeypatch.setattr(match_players, "count_available_cores", lambda: 2)
    with ExitStack() as stack:

        def open_players(engine, opponent, **fields):
            config = MatchConfig(engine=engine, opponent=opponent, game_count=10, **fields)
            return MatchPlayers(config, stack)

        yield open_players


@pytest.mark.parametrize(("threads", "expected"), [("1", 2), ("2", 1), ("0", 1)])
def test_default_concurrency_fits_the_cores(open_players, threads, expected):
    opponent = UciEngineConfig(SCRIPTED, {"threads": threads})
    assert len(open_players(EngineSettings(device="cpu"), opponent).pairs) == expected


def test_requested_oversubscription_is_reported(open_players, caplog):
    open_players(*[UciEngineConfig(SCRIPTED)] * 2, concurrency=3)
    assert caplog.messages[0].startswith("Up to 3 threads will compete for 2 core(s)")


def test_large_network_is_loaded_once(open_players, monkeypatch):
    monkeypatch.setattr(match_players, "MIN_SHARED_NETWORK_BYTES", 1)
    settings, opponent = EngineSettings(device="cpu"), UciEngineConfig(SCRIPTED)
    first, second = open_players(settings, opponent, concurrency=2).pairs
    assert first.engine is second.engine
    assert first.engine._engine.settings.threads == 1  # The other game's opponent has one core.


def test_names_show_the_networks(open_players):
    for name in ("old", "new"):
        Path(name).mkdir()
        shutil.copy(BUNDLED_WEIGHTS, f"{name}/network.onnx")
    oneply = UciEngineConfig(ONEPLY_UCI, {"Model": "old/network.onnx"})
    players = open_players(EngineSettings(model="new/network.onnx", device="cpu"), oneply)
    assert players.engine_name == "Oneply network (new/network.onnx)"
    assert players.select_level(None).endswith(" network (old/network.onnx)")
    other = UciEngineConfig(SCRIPTED, {"WeightsFile": "nets/maia.pb"})
    players = open_players(UciEngineConfig(ONEPLY_UCI), other, concurrency=1)
    assert players.engine_name.endswith(" bundled")
    assert players.select_level(1500) == "Scripted maia at 1500"
