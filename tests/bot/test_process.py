"""The real `oneply bot` process: starting, stopping, being killed, and a full disk."""

import asyncio
import io
import json
import os
import re
import resource
import signal

import chess
import psutil
import pytest

from benchmarks.mock_lichess.faults import make_error_response
from bot.lichess.authentication import authenticate
from bot.lichess.client import LichessClient
from bot.local_server.users import User
from common.errors import OneplyError
from oneply.commands.bot import run_bot
from oneply.commands.upgrade import upgrade_account
from tests.bot.harness import TEST_TIMEOUTS
from tests.support import TIMEOUT_SECONDS, run_oneply, run_oneply_error, wait_until


@pytest.mark.slow
def test_local_game_is_rated_and_stored_separately(read_rating_report):
    lines = run_oneply("bot", "--local", "--games", "1").splitlines()
    assert any("% #" in line and line.endswith("network") for line in lines)
    match = re.match(r"Practice blitz rating: 3000 -> (\d+) \([+-]\d+\), provisional", lines[-1])
    report = read_rating_report(local=True)["blitz"]
    assert (report["games"], report["rating"]) == (1, int(match[1]))
    assert (report["provisional"], report["peak"]) == (True, None)
    assert read_rating_report() == {}


@pytest.mark.parametrize(
    ("token", "message"), [("", "There is no token"), ("lip_a\nb", "contains whitespace")]
)
def test_missing_or_malformed_token_is_an_error(monkeypatch, token, message):
    monkeypatch.setenv("LICHESS_BOT_TOKEN", token)
    with pytest.raises(OneplyError, match=message):
        run_bot()


def test_rejected_token_and_missing_scope_are_errors(harness):
    def authenticate_with(token):
        asyncio.run(authenticate(LichessClient(harness.server.url, token, TEST_TIMEOUTS)))

    with pytest.raises(OneplyError, match="rejected the token"):
        authenticate_with("lip_wrong")
    harness.server.scopes = "board:play"
    with pytest.raises(OneplyError, match="lacks the scope bot:play"):
        authenticate_with(harness.server.token)


def test_human_account_is_upgraded_only_by_command_and_confirmation(harness, monkeypatch):
    harness.state.account.is_bot = False
    assert "oneply upgrade" in run_oneply_error("bot", env=harness.write_config())
    monkeypatch.setenv("LICHESS_BOT_TOKEN", harness.server.token)
    monkeypatch.setattr("sys.stdin", io.StringIO("y\nOneply\n"))
    with pytest.raises(OneplyError, match="Nothing was changed"):
        upgrade_account()
    assert harness.find_requests("stream|upgrade") == []
    upgrade_account()
    assert harness.state.account.is_bot


def test_f22_invalid_engine_setting_fails_before_going_online(harness):
    for settings, message in (
        ({"model": "270M"}, "pull 270M"),
        ({"book": "none.bin"}, "Polyglot"),
        ({"profile": "none.json"}, "none.json"),
    ):
        assert message in run_oneply_error("bot", env=harness.write_config(engine=settings))
    assert harness.find_requests("stream") == []


def test_f23_token_and_escape_codes_reach_no_output(harness):
    token = harness.server.token
    for path in ("token/test", "stream/event", "/move/"):
        harness.inject_fault(path, make_error_response(500, {"error": f"\x1b[2Jbad {token}"}))
    process = harness.spawn_bot("--games", "1", log_level="debug")
    game = harness.start_game(User('"]\x1b[31m\n[Event "x', is_bot=False))
    harness.play_until_opponent_resigns(game)
    terminal_text = process.communicate(timeout=TIMEOUT_SECONDS)[1]
    directory = harness.data_directory
    file_texts = [path.read_text() for path in directory.rglob("*") if path.is_file()]
    assert process.returncode == 0
    assert "bad ***" in terminal_text
    assert not any(token in text or "\x1b" in text for text in [terminal_text, *file_texts])
    assert all(map(json.loads, (directory / "logs/oneply.log").read_text().splitlines()))
    assert (directory / "pgn" / f"{game.id}.pgn").read_text().count("[Event") == 1


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM])
def test_first_signal_finishes_running_game(harness, signal_number):
    previous_handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # As for a background job.
    process = harness.spawn_bot(lichess={"concurrency": 2})
    signal.signal(signal.SIGINT, previous_handler)
    game = harness.start_game()
    harness.wait_for_plies(game, 1)
    process.send_signal(signal_number)
    next(line for line in process.stderr if "finishing" in line)
    assert harness.wait_for_decline_reason(harness.send_challenge()) == "later"
    assert harness.play_until_opponent_resigns(game)["result"] == "win"
    assert process.wait(TIMEOUT_SECONDS) == 0


def test_second_signal_exits_at_once(harness):
    process = harness.spawn_bot()
    game = harness.start_game()
    harness.wait_for_plies(game, 1)
    process.terminate()
    next(line for line in process.stderr if "finishing" in line)
    process.terminate()
    assert process.wait(TIMEOUT_SECONDS) == 130
    assert game.is_running


def test_restart_resumes_games_and_backfills_exactly_the_missed_ones(harness):
    def play_offline_game(status):
        game = harness.start_unannounced_game()
        harness.run_on_server_loop(
            game.end_game, status, chess.BLACK if status == "resign" else None
        )
        return game

    play_offline_game("resign")  # Before the data directory's first start.
    process = harness.spawn_bot(lichess={"concurrency": 2})
    harness.play_until_opponent_resigns(harness.start_game())
    resumed_game, ended_game = harness.start_game(), harness.start_game()
    for game in (resumed_game, ended_game):
        harness.play_opponent_moves(game)
        journal = harness.data_directory / "running" / f"{game.id}.jsonl"
        wait_until(lambda path=journal: path.exists() and path.read_text().count("\n") == 2)
        harness.wait_for_plies(game, 3)
    process.kill()
    process.wait()
    harness.run_on_server_loop(ended_game.resign_game, chess.BLACK)
    missed_game = play_offline_game("resign")
    play_offline_game("aborted")
    with (harness.data_directory / "games.jsonl").open("a") as file:
        file.write('{"game_id": "truncated", "fini')

    process = harness.spawn_bot("--games", "1")
    assert harness.play_until_opponent_resigns(resumed_game)["sources"] == {"network": 3}
    assert process.wait(TIMEOUT_SECONDS) == 0
    expected = {"result": "win", "sources": {"network": 2}}
    assert harness.wait_for_record(ended_game).items() >= expected.items()
    assert harness.wait_for_record(missed_game).items() >= {"result": "loss", "model": None}.items()
    assert len(harness.read_records()) == 4


def test_data_directory_serves_one_process_and_one_account(harness):
    process = harness.spawn_bot()
    harness.wait_until_online()
    assert "Another bot is already using" in run_oneply_error("bot", env=harness.write_config())
    assert len(harness.find_requests("stream/event")) == 1
    process.terminate()
    assert process.wait(TIMEOUT_SECONDS) == 0
    harness.state.account.name = "Other"
    assert "holds the games of oneply" in run_oneply_error("bot", env=harness.write_config())


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="needs prlimit")
def test_full_disk_loses_neither_game_nor_record(harness):
    process = harness.spawn_bot()
    harness.wait_until_online()
    set_limit = psutil.Process(process.pid).rlimit
    set_limit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    game = harness.start_game()
    harness.play_opponent_moves(game, count=2)
    harness.wait_for_plies(game, 5)
    harness.run_on_server_loop(game.resign_game, chess.BLACK)
    next(line for line in process.stderr if "game not saved yet" in line)
    assert harness.read_records() == []
    set_limit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    process.terminate()
    assert "Traceback" not in process.communicate(timeout=TIMEOUT_SECONDS)[1]
    assert harness.wait_for_record(game)["sources"] == {"network": 3}


def test_finished_games_leak_no_sockets_or_threads(harness):
    process = psutil.Process(harness.spawn_bot().pid)
    harness.wait_until_online()
    initial_thread_count = process.num_threads()
    for index in range(20):
        harness.play_until_opponent_resigns(harness.start_game(User(f"Robo{index}")))
    # The event stream and at most 8 idle connections, each with a thread, and the engine's worker.
    wait_until(lambda: len(process.net_connections()) <= 9)
    wait_until(lambda: process.num_threads() <= initial_thread_count + 9)
