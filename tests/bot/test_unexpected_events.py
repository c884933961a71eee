"""Events of an unexpected shape must not end a game that the server says is running."""

import asyncio

import chess
import pytest

from bot.game.state import GameState
from bot.lichess.events import ACCOUNT_EVENTS, GAME_EVENTS, parse_event
from bot.local_server.game import ServerChallenge, ServerGame
from bot.local_server.state import EVENT_STREAM
from bot.local_server.users import User
from tests.bot.harness import SHORT_DELAY_SECONDS
from tests.support import make_board, wait_until

MISSING = object()
NO_END_MARGINS = {"game_finish_timeout": 0, "game_lookup_margin": 0}


def corrupt_events(monkeypatch, method_name, key, value):
    """Replace or remove `key` in everything that a serializer of ServerGame returns."""
    serialize = getattr(ServerGame, method_name)

    def serialize_with_fault(game, *arguments):
        event = serialize(game, *arguments)
        if game.is_running:
            event.pop(key, None)
            event |= {} if value is MISSING else {key: value}
        return event

    monkeypatch.setattr(ServerGame, method_name, serialize_with_fault)


async def serialize_new_game():
    """Return `gameStart` and `gameFull` after Ann's 1. e4. A ServerGame needs an event loop."""
    account = User("Oneply")
    terms = ServerChallenge(
        challenger=User("Ann", is_bot=False), recipient=account, challenger_color=chess.WHITE
    )
    game = ServerGame(terms, on_change=lambda _: None)
    game.play_move(chess.WHITE, "e2e4")
    return {"type": "gameStart", "game": game.serialize_summary(account)}, game.serialize_full()


@pytest.mark.parametrize(
    ("method_name", "key", "value"),
    [
        *(("serialize_state", "status", value) for value in ("paused", None, 20, [], MISSING)),
        *(("serialize_state", "btime", value) for value in (MISSING, None, "soon")),
        ("serialize_state", "winner", "white"),
        *(
            ("serialize_full", key, MISSING)
            for key in ("variant", "clock", "speed", "rated", "white", "black", "initialFen", "id")
        ),
        *(("serialize_full", key, None) for key in ("variant", "clock", "black", "initialFen")),
        *(
            ("serialize_full", "variant", value)
            for value in ("standard", "?", {"name": "Standard"})
        ),
        ("serialize_full", "initialFen", "start"),
        ("serialize_full", "status", "mate"),
        *(("serialize_summary", key, None) for key in ("opponent", "color", "variant", "status")),
    ],
)
def test_game_state_is_correct_despite_unexpected_field(monkeypatch, method_name, key, value):
    corrupt_events(monkeypatch, method_name, key, value)
    start_data, full_data = asyncio.run(serialize_new_game())
    state = GameState(parse_event(start_data, ACCOUNT_EVENTS).game, "oneply")
    full = parse_event(full_data, GAME_EVENTS)
    state.apply_metadata(full, allow_chess960=False)
    state.apply_update(full.state)
    assert (state.is_supported, state.is_over, state.is_own_turn) == (True, False, True)
    assert (state.color, state.opponent.display_name) == (chess.BLACK, "Ann")
    assert (state.rated, state.speed, state.board) == (True, "blitz", make_board("e4"))
    assert state.get_own_seconds_left() == 180


@pytest.mark.parametrize(
    ("method_name", "key", "value"),
    [("serialize_state", "status", "paused"), ("serialize_full", "clock", MISSING)],
)
def test_game_is_played_despite_unexpected_field(harness, monkeypatch, method_name, key, value):
    corrupt_events(monkeypatch, method_name, key, value)
    harness.start_bot()
    game = harness.start_game(challenger_color=chess.WHITE)
    harness.play_opponent_moves(game)
    record = harness.play_until_opponent_resigns(game)
    expected = {"result": "win", "color": "black", "plies": 4, "opponent": "Ann", "rated": True}
    assert record.items() >= (expected | {"speed": "blitz", "sources": {"network": 2}}).items()


def test_final_status_in_wrong_event_does_not_end_game(harness):
    harness.start_bot()
    game = harness.start_game()
    harness.wait_for_plies(game, 1)
    summary = harness.run_on_server_loop(game.serialize_summary, harness.state.account)
    chat_line = {"type": "chatLine", "username": "Ann", "room": "player", "text": "hi"}
    for event in (
        chat_line | {"status": "mate"},
        {"type": "opponentGone", "gone": False, "state": {"status": "resign"}},
        {"type": "newEvent", "status": "aborted"},
        {"type": "gameFinish", "game": summary | {"status": "mate"}},
    ):
        harness.publish_event(game.id, event)
    for status in ({"id": 20, "name": "started"}, {"id": 99, "name": "paused"}, None):
        event = {"type": "gameFinish", "game": summary | {"status": status}}
        harness.publish_event(EVENT_STREAM, event)
    wait_until(lambda: harness.find_requests("account/playing"))
    assert harness.play_until_opponent_resigns(game)["plies"] == 3
    assert len(harness.find_requests("game/stream")) == 1


def test_game_reported_finished_but_still_listed_is_resumed(harness):
    harness.start_bot(timeouts={"ongoing_games_interval": SHORT_DELAY_SECONDS, **NO_END_MARGINS})
    game = harness.start_game()
    harness.play_opponent_moves(game)
    harness.wait_for_plies(game, 3)
    event = harness.run_on_server_loop(harness.state.build_game_event, "gameFinish", game)
    event["game"]["status"] = {"id": 31, "name": "resign"}
    harness.publish_event(EVENT_STREAM, event)
    wait_until(lambda: harness.find_log_entries("game resumed"))
    assert harness.play_until_opponent_resigns(game)["sources"] == {"network": 3}


def test_unknown_status_ends_game_once_lichess_no_longer_lists_it(harness):
    harness.start_bot(game_limit=1, timeouts={"game_finish_timeout": 0})
    game = harness.start_game()
    harness.play_opponent_moves(game)
    harness.run_on_server_loop(game.end_game, "newEnding", chess.WHITE)
    harness.wait_for_exit()
    assert harness.wait_for_record(game).items() >= {"result": "win", "status": "newEnding"}.items()


def test_f17_malformed_events_are_ignored(harness):
    harness.start_bot(timeouts=NO_END_MARGINS)
    harness.wait_until_online()
    for event in (
        {"type": "challenge", "challenge": {"id": "anonymous", "challenger": None}},
        {"type": "challenge", "challenge": {"id": "../../account", "challenger": 7}},
        {"type": "challenge"},
        {"type": "gameStart", "game": {"gameId": "../escape"}},
        {"type": "gameStart", "game": {"gameId": "unknown"}},
        {"type": "gameFinish", "game": None},
        {"type": ["new"]},
        [1, 2],
    ):
        harness.publish_event(EVENT_STREAM, event)
    assert harness.wait_for_decline_reason("anonymous") == "generic"
    game = harness.start_game()  # Queued until the unknown game has released the only slot.
    wait_until(lambda: game.id in harness.state.streams)
    for event in ({"type": "chatLine"}, {"type": "gameState"}, {"type": "later"}, 5):
        harness.publish_event(game.id, event)
    assert harness.play_until_opponent_resigns(game)["result"] == "win"
    assert not harness.find_requests("^/account")
    wait_until(lambda: not list(harness.data_directory.glob("running/*")))
    assert not list(harness.data_directory.glob("escape*"))
