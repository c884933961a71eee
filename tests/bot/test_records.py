"""games.jsonl, the journals and state.json."""

import json

import chess
import chess.pgn
import pytest

from bot.local_server.game import ServerGame
from bot.local_server.users import User
from bot.storage.state import read_state
from common.errors import OneplyError
from tests.support import wait_until

CORRUPT_STATES = {
    "empty": b"",
    "null bytes": b"\0" * 300,
    "truncated": b'{"account": "oneply", "first_sta',
    "not UTF-8": b"\xff\xfe\xfa",
    "list": b"[]",
    "empty object": b"{}",
    "wrong types": b'{"account": 7, "first_started": "yesterday"}',
    "missing": None,
}


def play_offline_game(harness, status, winner=None, opponent=None, moves="e2e4 e7e5", **terms):
    game = harness.start_unannounced_game(opponent, **terms)
    for move in moves.split():
        harness.run_on_server_loop(game.play_move, game.board.turn, move)
    harness.run_on_server_loop(game.end_game, status, winner)
    return game


def initialize_data_directory(harness):
    harness.start_bot()
    harness.stop_bot()


@pytest.mark.parametrize("is_online", [True, False])
@pytest.mark.parametrize(
    ("status", "winner", "expected_results"),
    [
        ("noStart", None, []),
        ("unknownFinish", None, []),
        ("cheat", None, []),
        ("noStart", chess.BLACK, ["loss"]),
        ("outoftime", None, ["draw"]),
        ("insufficientMaterialClaim", None, ["draw"]),
    ],
)
def test_result_depends_on_status_and_winner(harness, is_online, status, winner, expected_results):
    initialize_data_directory(harness)
    if is_online:
        harness.start_bot()
        game = harness.start_game()
        harness.wait_for_plies(game, 1)
        harness.run_on_server_loop(game.end_game, status, winner)
    else:
        play_offline_game(harness, status, winner)
        harness.start_bot()
    harness.stop_bot()
    assert [record["result"] for record in harness.read_records()] == expected_results
    assert not list(harness.data_directory.glob("running/*"))


@pytest.mark.parametrize("is_online", [True, False])
@pytest.mark.parametrize(
    ("opponent", "expected"),
    [
        (User("Ann", is_bot=False), ("Ann", "human", False)),
        (User("Robo"), ("Robo", "bot", True)),
        (User("", is_bot=False, ai_level=3), ("Stockfish level 3", "ai", True)),
    ],
)
def test_opponent_type_is_recorded(harness, is_online, opponent, expected):
    initialize_data_directory(harness)
    if is_online:
        game = harness.start_unannounced_game(opponent, rated=False)
        harness.start_bot()
        harness.play_until_opponent_resigns(game)
        assert harness.get_status().quotas.bot_games.used == (expected[1] == "bot")
    else:
        game = play_offline_game(harness, "resign", chess.WHITE, opponent, rated=False)
        harness.start_bot()
    record = harness.wait_for_record(game)
    assert (record["opponent"], record["opponent_type"], record["opponent_is_bot"]) == expected


@pytest.mark.parametrize(
    ("variant", "pgn_variant"),
    [("atomic", "Atomic"), ("chess960", "Chess960"), ("newVariant", None)],
)
def test_variant_is_recorded(harness, variant, pgn_variant):
    initialize_data_directory(harness)
    game = play_offline_game(harness, "resign", chess.BLACK, variant=variant)
    harness.start_bot()
    assert harness.wait_for_record(game).items() >= {"variant": variant, "plies": 2}.items()
    with (harness.data_directory / "pgn" / f"{game.id}.pgn").open() as file:
        headers = chess.pgn.read_headers(file)
    assert (headers["Event"], headers.get("Variant")) == (f"Rated {variant} game", pgn_variant)


def test_export_with_illegal_move_is_still_recorded(harness, monkeypatch):
    serialize_export = ServerGame.serialize_export
    monkeypatch.setattr(
        ServerGame, "serialize_export", lambda game: serialize_export(game) | {"moves": "e4 Ke2"}
    )
    initialize_data_directory(harness)
    game = play_offline_game(harness, "resign", chess.WHITE)
    harness.start_bot()
    assert harness.wait_for_record(game)["result"] == "win"


def test_corrupt_journal_lines_do_not_stop_resumed_game(harness):
    game = harness.start_unannounced_game()
    for move in ("e2e4", "a7a5", "d2d4"):
        harness.run_on_server_loop(game.play_move, game.board.turn, move)
    entry = {"ply": 0, "move": "e2e4", "win": 0.5, "source": "book", "model": "bundled"}
    lines = [entry | {"new_key": 1}, {"ply": 2}, entry | {"ply": 2, "win": "high"}, [], {"ply": []}]
    directory = harness.data_directory / "running"
    directory.mkdir(parents=True)
    text = "\n".join(map(json.dumps, lines)).encode() + b'\n\xff\0{"ply": 2, "mo'
    (directory / f"{game.id}.jsonl").write_bytes(text)
    (directory / "not a game id.jsonl").touch()
    harness.start_bot(game={"resign_below": 0.01})
    assert harness.play_until_opponent_resigns(game)["sources"] == {"book": 1, "network": 1}


@pytest.mark.parametrize("name", CORRUPT_STATES)
def test_corrupt_state_is_recovered_from_log(harness, name):
    play_offline_game(harness, "resign", chess.WHITE)  # Before the first start: never recorded.
    harness.start_bot()
    recorded_game = harness.start_game(User("Robo"))
    harness.play_until_opponent_resigns(recorded_game)
    harness.stop_bot()
    missed_game = play_offline_game(harness, "resign", chess.BLACK)
    path = harness.data_directory / "state.json"
    path.unlink() if CORRUPT_STATES[name] is None else path.write_bytes(CORRUPT_STATES[name])

    harness.state.account.name = "Other"
    with pytest.raises(OneplyError, match="holds the games of oneply"):
        harness.start_bot()
    harness.state.account.name = "Oneply"
    harness.start_bot()
    assert harness.get_status().quotas.bot_games.used == 1
    harness.stop_bot()
    assert [record["game_id"] for record in harness.read_records()] == [
        recorded_game.id,
        missed_game.id,
    ]
    assert harness.find_log_entries("recovering state.json")[0]["log_level"] == "warning"
    assert read_state(harness.data_directory)[1] is None


def test_valid_keys_of_corrupt_state_are_kept(harness):
    harness.data_directory.mkdir()
    text = '{"account": "oneply", "first_started": 5, "ratings": 7, "resting_until": {"x": 9e9}}'
    (harness.data_directory / "state.json").write_text(text)
    initialize_data_directory(harness)
    state, _ = read_state(harness.data_directory)
    assert (state.first_started, state.cooldown_until) == (5, {"x": 9e9})
    assert (harness.data_directory / "state.json.corrupt").read_text() == text


def test_game_on_line_of_later_format_is_not_recorded_again(harness):
    initialize_data_directory(harness)
    game = play_offline_game(harness, "resign", chess.WHITE)
    lines = [{"format": 2, "game_id": game.id}, {"game_id": ["unhashable"]}]
    (harness.data_directory / "games.jsonl").write_text("\n".join(map(json.dumps, lines)))
    harness.start_bot()
    wait_until(lambda: harness.find_requests("games/user"))
    harness.stop_bot()
    assert harness.read_records() == lines
