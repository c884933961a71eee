"""Files of release 0.3.0 still open. Its bot wrote tests/data/release-0.3.0/data."""

import shutil
from pathlib import Path

import chess
import pytest

from bot.storage.state import read_state
from oneply.config import load_config
from tests.support import ROOT, TIMEOUT_SECONDS

RELEASE_DIRECTORY = ROOT / "tests/data/release-0.3.0"


@pytest.fixture(autouse=True)
def _copy_release_files(tmp_path):
    shutil.copytree(RELEASE_DIRECTORY / "data", tmp_path / "data")
    for path in RELEASE_DIRECTORY.glob("config*.yaml"):
        shutil.copy(path, tmp_path)


def test_default_config_loads():
    config = load_config(None)
    assert (config.data_dir, config.lichess.url) == (Path("data"), "https://lichess.org")
    assert config.matchmaking.clocks == ["3+0", "3+2", "5+0"]
    assert (config.engine.model, config.engine.variety) == ("bundled", 20)


def test_every_config_key_keeps_its_value():
    config = load_config(Path("config-edited.yaml")).model_dump(mode="json")
    assert (config["data_dir"], config["log_level"]) == ("records", "debug")
    expected = {
        "lichess": {"url": "http://127.0.0.1:9663", "concurrency": 3},
        "matchmaking": {
            "enabled": False,
            "rated": False,
            "clocks": ["1+0", "0.5+1"],
            "rating_range": 150,
        },
        "challenges": {
            "speeds": ["bullet", "rapid"],
            "modes": ["casual"],
            "opponents": ["human"],
            "from_position": False,
            "min_rating": 1000,
            "max_rating": 2500,
            "allow": ["ann", "bob"],
            "block": ["eve", "mallory"],
            "slots_for_humans": 3,
        },
        "game": {
            "greeting": "Hello {there}",
            "accept_draw_below": 0.4,
            "offer_draw_after": 12,
            "resign_below": 0.02,
            "takebacks": "casual",
            "abort_after": 45,
            "move_overhead_ms": 500,
        },
        "engine": {
            "model": "9M",
            "device": "cpu",
            "precision": "fp32",
            "threads": 2,
            "leela_mode": "policy",
            "safeguards": False,
            "finisher": "off",
            "stockfish_path": "stockfish",
            "syzygy_path": "tables",
            "book": "book.bin",
            "variety": 5,
        },
    }
    for section, values in expected.items():
        assert {key: config[section][key] for key in values} == values


def test_state_keeps_every_value():
    state = read_state(Path("data"))[0].model_dump(by_alias=True)
    expected = {
        "account": "oneply",
        "first_started": 1799372999.9258602,
        "filled_until": 1799372999.9280555,
        "challenged_at": [1799373000.5319073],
        "bot_games_at": [1799373000.5442617, 1799373000.7359219],
        "no_challenges_until": 0,
        "resting_until": {"picky": 1801965000.534537},
    }
    assert {key: state[key] for key in expected} == expected
    assert state["ratings"]["blitz"] == {
        "rating": 1506,
        "deviation": 60,
        "provisional": False,
        "read_at": 1799373015.8070188,
    }


def test_rating_report_counts_every_game(read_rating_report):
    blitz = read_rating_report()["blitz"]
    expected = {"rating": 1506, "deviation": 60, "peak": 1513, "trend": 6, "rated_games": 2}
    expected |= {"wins": 1, "draws": 1, "losses": 1}
    assert {key: blitz[key] for key in expected} == expected
    assert blitz["by_opponent"]["bots"]["performance"]["value"] == 1620
    assert blitz["by_opponent"]["humans"]["games"] == 1
    assert blitz["by_model"]["bundled"]["sources"] == {"network": 1}


def test_bot_resumes_journaled_game_and_keeps_records(harness):
    game = harness.start_unannounced_game(id="oldgame4")
    for move in ("e2e4", "a7a5", "d2d4"):
        harness.run_on_server_loop(game.play_move, game.board.turn, move)
    process = harness.spawn_bot("--games", "1")
    assert harness.play_until_opponent_resigns(game)["sources"] == {"network": 3}
    assert process.wait(TIMEOUT_SECONDS) == 0

    assert game.winner == chess.WHITE
    pgn = Path("data/pgn/oldgame4.pgn").read_text()
    assert "1. e4 { [%source network] [%eval 0.40]" in pgn
    assert "2. d4 { [%source network] [%eval 1.01]" in pgn
    for name in ("games.jsonl", *(f"pgn/oldgame{number}.pgn" for number in (1, 2, 3))):
        original = (RELEASE_DIRECTORY / "data" / name).read_bytes()
        assert Path("data", name).read_bytes().startswith(original)
    assert [record["game_id"] for record in harness.read_records()] == [
        f"oldgame{n}" for n in range(1, 5)
    ]
    assert read_state(Path("data"))[0].first_started == 1799372999.9258602
