"""`oneply status`, `oneply control` and SIGHUP, with the real bot process."""

import json
import re
import signal
import stat
import subprocess
from pathlib import Path

import chess
import psutil
import pytest
from pydantic import TypeAdapter

from bot.control import fetch_status
from bot.local_server.users import User
from bot.status import BotStatus
from common.errors import OneplyError
from oneply.commands.control import control_bot
from oneply.commands.status import show_status
from tests.support import (
    ONEPLY,
    TIMEOUT_SECONDS,
    run_oneply,
    run_oneply_error,
    run_oneply_json,
    wait_until,
)


def wait_for_log_line(process, text):
    return next(line for line in process.stderr if text in line)


@pytest.fixture
def run_control(capsys):
    def run_command(*arguments):
        control_bot(*arguments)
        return capsys.readouterr().out

    return run_command


def test_status_shows_games_queue_quotas_and_results(harness):
    harness.data_directory = harness.data_directory.with_name("long" * 30)  # Beyond sun_path.
    process = harness.spawn_bot()
    record = harness.play_until_opponent_resigns(harness.start_game(User("Robo")))
    game = harness.start_game(User("Ann\x1b[2J", 1750, is_bot=False), increment_seconds=2)
    harness.send_challenge(User("Waiting"))
    harness.play_opponent_moves(game)
    journal = harness.data_directory / "running" / f"{game.id}.jsonl"
    wait_until(lambda: journal.exists() and journal.read_text().count("\n") == 2)
    wait_until(lambda: fetch_status(harness.data_directory).games[0].ply_count == 3)

    status = TypeAdapter(BotStatus).validate_python(run_oneply_json("status"))
    (game_status,) = status.games
    url = f"{harness.server.url}/{game.id}"
    assert (game_status.url, game_status.color, game_status.clock) == (url, "white", "3+2")
    assert (game_status.fen, game_status.last_move) == (game.board.fen(), game.board.peek().uci())
    assert game_status.white_seconds == pytest.approx(game.seconds_left[chess.WHITE], abs=0.01)
    assert game_status.black_seconds < 180  # The opponent's clock is running.
    assert game_status.win_probability == json.loads(journal.read_text().splitlines()[-1])["win"]
    assert (status.online, status.queue[0].opponent) == (True, "Waiting")
    assert (status.quotas.bot_games.used, status.quotas.bot_games.limit) == (1, 100)
    assert (status.today.wins, status.today.rating_diff) == (1, record["rating_diff"])

    text = run_oneply("status")
    for expected in ("Oneply: online", url, "Ann\\x1b[2J (1750)", "Waiting (3+0)", "+1 =0 -0"):
        assert expected in text
    mode = (harness.data_directory / "control.sock").stat().st_mode
    assert (stat.S_ISSOCK(mode), stat.S_IMODE(mode)) == (True, 0o600)
    connections = psutil.Process(process.pid).net_connections("inet")
    assert psutil.CONN_LISTEN not in {connection.status for connection in connections}


def test_commands_report_that_no_bot_is_running_even_after_crash(harness, capsys):
    harness.write_config()
    with pytest.raises(OneplyError, match="No bot is running"):
        control_bot("pause")
    process = harness.spawn_bot()
    harness.wait_until_online()
    process.kill()
    process.wait()
    result = subprocess.run([ONEPLY, "status", "--json"], capture_output=True, text=True)
    assert (result.returncode, json.loads(result.stdout)) == (
        1,
        {"running": False, "online": False},
    )
    wait_for_log_line(harness.spawn_bot(), "online")
    show_status(json=True)
    assert json.loads(capsys.readouterr().out)["running"]


def test_control_actions(harness, run_control):
    harness.add_users(User("Cy", is_bot=False))
    arena = harness.add_arena(starts_in=100_000)
    process = harness.spawn_bot()
    harness.wait_until_online()

    run_control("pause")
    assert harness.wait_for_decline_reason(harness.send_challenge()) == "later"
    run_control("resume")
    assert "Joined" in run_control("join", arena.id)
    run_control("leave", arena.id)
    assert (arena.has_joined, arena.is_withdrawn) == (True, True)
    with pytest.raises(OneplyError, match="404"):
        control_bot("join", "missing")
    with pytest.raises(OneplyError, match="No such user"):
        control_bot("challenge", "nobody")
    assert "Challenged cy to 0.5+1" in run_oneply("control", "challenge", "@Cy", "0.5+1")
    (game,) = harness.state.games.values()
    assert (game.terms.base_seconds, game.terms.increment_seconds) == (30, 1)
    harness.play_opponent_moves(game)
    harness.wait_for_plies(game, 2)
    assert "after 1 running game" in run_control("stop")
    assert harness.play_until_opponent_resigns(game)["opponent_type"] == "human"
    assert process.wait(TIMEOUT_SECONDS) == 0
    assert not (harness.data_directory / "control.sock").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["challenge"], "challenge USER [CLOCK]"),
        (["pause", "now"], "Usage: oneply control pause"),
        (["challenge", "ann", "fast"], "'fast' should be minutes+seconds"),
        (["join", "../x"], "should be an arena's id"),
    ],
)
def test_control_usage_errors(arguments, message):
    with pytest.raises(OneplyError, match=re.escape(message)):
        control_bot(*arguments)


def test_manual_challenge_waits_for_slot(harness):
    harness.add_users(User("Cy"))
    harness.start_bot()
    game = harness.start_game()
    assert "No slot is free" in harness.send_control("challenge", "cy").message
    harness.play_until_opponent_resigns(game)
    wait_until(lambda: harness.find_requests("challenge/cy"))


def test_sighup_reloads_and_invalid_file_keeps_old_settings(harness):
    harness.data_directory = harness.data_directory.with_name("records")
    process = harness.spawn_bot(lichess={"concurrency": 2})
    game = harness.start_game()
    harness.wait_for_plies(game, 1)
    harness.write_config(lichess={"concurrency": 2}, challenges={"block": "Eve"})
    process.send_signal(signal.SIGHUP)
    wait_for_log_line(process, "config reloaded")

    path = Path("config.yaml")
    path.write_text("data_dir: records\nchallenges: [unclosed\n")
    assert "line 3" in run_oneply_error("control", "reload")  # Found despite the invalid file.
    harness.write_config(engine={"model": "missing.onnx"})
    with pytest.raises(OneplyError, match=r"missing\.onnx"):
        control_bot("reload")
    path.write_text("")
    process.send_signal(signal.SIGHUP)
    assert "reload failed" in wait_for_log_line(process, "is empty")
    path.unlink()
    process.send_signal(signal.SIGHUP)
    assert "reload failed" in wait_for_log_line(process, "is not a config file")
    assert harness.wait_for_decline_reason(harness.send_challenge(User("Eve"))) == "generic"
    assert harness.play_until_opponent_resigns(game)["result"] == "win"


def test_reload_switches_engine_during_game(harness, make_engine):
    reuses_network = []

    def load_engine(settings, previous_engine):
        reuses_network.append(previous_engine is not None)
        engine = make_engine()
        engine.get_model_name = lambda *_, **__: f"variety {settings.variety}"
        return engine

    harness.start_bot(load_engine=load_engine)
    game = harness.start_game()
    harness.wait_for_plies(game, 1)
    harness.sections = {"engine": {"variety": 5}, "game": {"goodbye": "Reloaded"}}
    harness.send_control("reload")
    assert harness.play_until_opponent_resigns(game)["model"] == "variety 20+variety 5"
    wait_until(lambda: any(line["text"] == "Reloaded" for line in game.chat_lines))
    harness.sections = {"engine": {"variety": 5, "threads": 2}}
    harness.send_control("reload")
    assert reuses_network == [False, True, False]


def test_reload_rejects_change_of_data_directory(harness):
    harness.start_bot()
    harness.sections = {"data_dir": "elsewhere", "lichess": {"concurrency": 5}}
    with pytest.raises(OneplyError, match="only with a restart"):
        harness.send_control("reload")
    assert harness.get_status().concurrency == 1
