import dataclasses
import threading

import chess
import chess.pgn
import pytest

from benchmarks.mock_lichess.faults import make_error_response
from bot.local_server.state import EVENT_STREAM
from bot.local_server.users import User, select_greedy_move
from common.errors import OneplyError
from tests.support import StubEvaluator, wait_until

CASTLING_FEN = "r3k2r/pppppppp/8/8/8/8/PPPPPPPP/R3K2R b KQkq - 0 1"


class FaultInjectingEngine:
    """Applies one of `faults` to each of its next decisions."""

    def __init__(self, engine):
        self.engine, self.faults, self.load_count = engine, [], 0

    def __getattr__(self, name):
        return getattr(self.engine, name)

    def load(self, *_):
        self.load_count += 1
        return self

    def select_move(self, board, deadline):
        decision = self.engine.select_move(board, deadline)
        return self.faults.pop()(decision) if self.faults else decision

    def close(self):
        pass


def raise_error(_decision):
    raise RuntimeError("out of memory")


def make_offer(harness, game, offer_type):
    harness.run_on_server_loop(game.handle_offer, chess.BLACK, offer_type, accept=True)


def list_chat_messages(game, room):
    lines = (line for line in game.chat_lines if line["username"] == "Oneply")
    return [line["text"] for line in lines if line["room"] == room]


def test_whole_game_is_played_and_recorded(harness):
    harness.start_bot(game_limit=1)
    opponent = User("Greedy", 1400, select_move=select_greedy_move)
    game = harness.start_game(opponent, increment_seconds=2)
    harness.wait_for_exit()
    (record,) = harness.read_records()
    expected = {
        "format": 1,
        "game_id": game.id,
        "rated": True,
        "speed": "blitz",
        "color": "white",
        "result": {chess.WHITE: "win", chess.BLACK: "loss", None: "draw"}[game.winner],
        "status": game.status,
        "opponent": "Greedy",
        "opponent_rating": 1400,
        "opponent_is_bot": True,
        "rating_before": 1500,
        "rating_diff": game.rating_diffs[chess.WHITE],
        "model": "bundled",
        "account": "oneply",
        "variant": "standard",
        "provisional": False,
        "arena_id": None,
    }
    assert record.items() >= expected.items()
    assert sum(record["sources"].values()) == (game.board.ply() + 1) // 2
    with (harness.data_directory / "pgn" / f"{game.id}.pgn").open() as file:
        pgn = chess.pgn.read_game(file)
    assert list(pgn.mainline_moves()) == game.board.move_stack
    assert all(node.clock() for node in pgn.mainline())
    assert all(node.eval() and "%source" in node.comments[0] for node in list(pgn.mainline())[::2])
    assert list((harness.data_directory / "running").iterdir()) == []
    (entry,) = harness.find_log_entries("game started")
    expected = {"opponent": "Greedy", "color": "white", "clock": "3+2"}
    assert entry.items() >= (expected | {"url": f"{harness.server.url}/{game.id}"}).items()


def test_f7_repeated_state_causes_no_second_move(harness):
    harness.state.account.allows_takebacks = True
    harness.start_bot()
    game = harness.start_game()
    harness.wait_for_plies(game, 1)

    def move_and_make_offers():
        game.play_move(chess.BLACK, "a7a6")
        game.handle_offer(chess.BLACK, "draw", accept=True)
        game.handle_offer(chess.BLACK, "takeback", accept=True)

    harness.run_on_server_loop(move_and_make_offers)
    assert harness.play_until_opponent_resigns(game)["plies"] == 5
    assert len(harness.find_requests("/move/")) == 3


def test_f7_bot_moves_again_after_takeback(harness):
    harness.state.account.allows_takebacks = True
    harness.start_bot(game={"takebacks": "always"})
    game = harness.start_game()
    harness.play_opponent_moves(game)
    harness.wait_for_plies(game, 3)
    make_offer(harness, game, "takeback")
    wait_until(lambda: len(game.board.move_stack) == 1)
    assert harness.play_until_opponent_resigns(game)["sources"] == {"network": 2}
    assert harness.find_log_entries("takeback preference")


def test_f8_move_rejected_at_game_end_frees_slot(harness):
    harness.start_bot()
    game = harness.start_game()
    harness.wait_for_plies(game, 1)

    async def end_game_on_time(request, handler):
        game.end_game("outoftime", chess.BLACK)
        return await handler(request)

    harness.inject_fault("/move/", end_game_on_time)
    harness.play_opponent_moves(game)
    expected = {"result": "loss", "sources": {"network": 1}}
    assert harness.wait_for_record(game).items() >= expected.items()
    assert harness.play_until_opponent_resigns(harness.start_game())["result"] == "win"


def test_f9_hung_engine_is_replaced(harness):
    engine = FaultInjectingEngine(harness.engine)
    is_hung, is_released = threading.Event(), threading.Event()
    harness.start_bot(load_engine=engine.load)
    engine.faults = [lambda _: (is_hung.set(), is_released.wait())]
    game = harness.start_game(base_seconds=400)
    wait_until(is_hung.is_set)
    harness.advance_clock(200)  # The engine's timeout is at most half of the clock.
    assert harness.play_until_opponent_resigns(game)["sources"] == {"network": 2}
    assert engine.load_count == 2
    is_released.set()


def test_f10_drawn_position_does_not_end_game(harness, monkeypatch):
    monkeypatch.setattr("bot.local_server.game.is_automatic_draw", lambda board: False)
    harness.start_bot()
    fen = "4k3/8/8/8/8/8/8/4K3 w - - 120 90"
    game = harness.start_game(variant="fromPosition", fen=fen, rated=False)
    harness.play_opponent_moves(game, count=3)
    assert harness.play_until_opponent_resigns(game)["plies"] == 9


@pytest.mark.parametrize(
    "fault",
    [
        raise_error,
        lambda decision: dataclasses.replace(decision, move=chess.Move.null()),
        lambda decision: dataclasses.replace(decision, move=chess.Move.from_uci("a1a8")),
    ],
    ids=["exception", "null move", "illegal move"],
)
def test_f11_failing_engine_is_restarted_and_legal_move_is_sent(harness, fault):
    engine = FaultInjectingEngine(harness.engine)
    harness.start_bot(load_engine=engine.load)
    engine.faults = [fault] * 2
    record = harness.play_until_opponent_resigns(harness.start_game())
    assert (record["sources"], engine.load_count) == ({"fallback": 1, "network": 1}, 3)


def test_f11_restart_limit_resigns_and_stops_bot(harness):
    engine = FaultInjectingEngine(harness.engine)
    harness.start_bot(load_engine=engine.load)
    game = harness.start_game()
    harness.wait_for_plies(game, 1)
    engine.faults = [raise_error] * 100
    harness.play_opponent_moves(game, count=2)
    with pytest.raises(OneplyError, match="keeps failing"):
        harness.wait_for_exit()
    assert (harness.wait_for_record(game)["status"], engine.load_count) == ("resign", 4)


@pytest.mark.parametrize("notation", ["e8g8", "e8h8"])
def test_f12_castling_is_parsed_in_both_notations(harness, notation):
    def rewrite_castling(_, event):
        if event and "moves" in event:
            event["moves"] = event["moves"].replace("e8g8", notation)

    harness.drop_events(rewrite_castling)
    harness.start_bot()
    game = harness.start_game(variant="fromPosition", fen=CASTLING_FEN, rated=False)
    wait_until(lambda: game.id in harness.state.streams)
    harness.run_on_server_loop(game.play_move, chess.BLACK, "e8g8")
    harness.play_until_opponent_resigns(game)
    assert "O-O" in (harness.data_directory / "pgn" / f"{game.id}.pgn").read_text()
    assert len(harness.find_requests("game/stream")) == 1


def test_f12_illegal_move_in_stream_causes_resync(harness):
    harness.start_bot()
    game = harness.start_game()
    harness.wait_for_plies(game, 1)
    event = harness.run_on_server_loop(game.serialize_state)
    harness.publish_event(game.id, event | {"moves": event["moves"] + " z9z9"})
    wait_until(lambda: len(harness.find_requests("game/stream")) == 2)
    assert harness.play_until_opponent_resigns(game)["plies"] == 3
    assert len(harness.find_requests("/move/")) == 2


@pytest.mark.parametrize("color", chess.COLORS)
def test_f13_game_without_first_move_is_aborted_and_not_counted(harness, color):
    harness.start_bot(game_limit=1, game={"abort_after": 0.01})
    game = harness.start_game(challenger_color=color)
    wait_until(lambda: game.status == "aborted")
    harness.sections = {}
    harness.send_control("reload")
    second_game = harness.start_game()
    harness.play_until_opponent_resigns(second_game)
    harness.wait_for_exit()
    assert [record["game_id"] for record in harness.read_records()] == [second_game.id]
    assert not list(harness.data_directory.glob("running/*"))
    assert not any("Good game" in line["text"] for line in game.chat_lines)


def test_f20_chat_follows_first_move_and_cannot_fail_game(harness):
    harness.inject_fault("chat", make_error_response(400, {"error": "too long"}), count=100)
    harness.start_bot()
    assert harness.play_until_opponent_resigns(harness.start_game())["result"] == "win"
    harness.stop_bot()
    assert "/move/" in harness.find_requests("/move/|chat")[0].path
    assert len(harness.find_requests("chat")) == 4  # Two greetings and two goodbyes, sent once.


@pytest.mark.parametrize("silent_stream", ["event stream", "game stream"])
def test_f21_end_reported_on_one_stream_is_recorded_once(harness, silent_stream):
    harness.start_bot(timeouts={"game_finish_timeout": 0})
    game = harness.start_game()
    stream_name = EVENT_STREAM if silent_stream == "event stream" else game.id
    harness.drop_events(
        lambda name, _: name == stream_name and not game.is_running and not harness.read_records()
    )
    record = harness.play_until_opponent_resigns(game)
    assert record["rating_diff"] == game.rating_diffs[chess.WHITE]
    wait_until(lambda: game.id not in harness.state.streams)
    harness.play_until_opponent_resigns(harness.start_game())
    assert len(harness.read_records()) == 2


def test_victory_is_claimed_when_opponent_leaves(harness):
    harness.start_bot()
    game = harness.start_game()
    harness.play_opponent_moves(game)
    harness.publish_event(game.id, {"type": "opponentGone", "gone": True, "claimWinInSeconds": 0})
    wait_until(lambda: harness.find_requests("claim-victory"))  # Rejected, so it must retry.
    game.is_opponent_gone = True
    assert harness.wait_for_record(game).items() >= {"result": "win", "status": "timeout"}.items()


@pytest.mark.parametrize(("win_probability", "response"), [(0.2, "yes"), (0.5, "no")])
def test_draw_is_accepted_only_when_losing(harness, make_engine, win_probability, response):
    harness.state.account.allows_takebacks = True
    harness.start_bot(load_engine=lambda *_: make_engine(StubEvaluator(win_probability)))
    game = harness.start_game()
    harness.play_opponent_moves(game, count=4)
    harness.wait_for_plies(game, 9)
    assert harness.find_requests("resign|draw") == []
    make_offer(harness, game, "takeback")
    wait_until(lambda: harness.find_requests("takeback/no"))
    make_offer(harness, game, "draw")
    wait_until(lambda: harness.find_requests(f"draw/{response}"))


def test_resign_below_resigns_after_three_moves(harness, make_engine):
    engine = make_engine(StubEvaluator(0.02))
    harness.start_bot(load_engine=lambda *_: engine, game={"resign_below": 0.05})
    game = harness.start_game()
    harness.play_opponent_moves(game, count=2)
    expected = {"result": "loss", "status": "resign", "plies": 4}
    assert harness.wait_for_record(game).items() >= expected.items()


def test_offer_draw_after_offers_draw(harness, make_engine, monkeypatch):
    monkeypatch.setattr("bot.game.player.MIN_DRAW_OFFER_INTERVAL_PLIES", 2)
    engine = make_engine(StubEvaluator(0.5))
    harness.start_bot(load_engine=lambda *_: engine, game={"offer_draw_after": 3})
    game = harness.start_game()
    harness.play_opponent_moves(game, count=2)
    wait_until(lambda: "wdraw" in game.offers)
    assert len(game.board.move_stack) == 5


@pytest.mark.parametrize(
    ("rated", "room", "command", "expected"),
    [
        (True, "player", "!help", "!eval"),
        (True, "player", "!eval", "spectators only"),
        (True, "spectator", "!EVAL", "%"),
        (False, "player", "!eval", "%"),
    ],
)
def test_chat_commands(harness, rated, room, command, expected):
    harness.start_bot(game={"greeting": ""})
    game = harness.start_game(rated=rated)
    harness.wait_for_plies(game, 1)
    opponent = game.users[chess.BLACK]
    harness.run_on_server_loop(harness.state.add_chat_line, game, opponent, room, command)
    (response,) = wait_until(lambda: list_chat_messages(game, room))
    assert expected in response


def test_chat_templates_are_expanded_once_and_truncated(harness):
    templates = {
        "greeting": "{me} greets {opponent} {0} {me.id}",
        "goodbye": "x" * 130 + "{opponent}",
        "spectator_greeting": "{opponent} v {me}",
        "spectator_goodbye": "Bye from {me}",
    }
    harness.start_bot(game_limit=1, game=templates)
    game = harness.start_game(User("{me}_long_username", is_bot=False))
    harness.play_until_opponent_resigns(game)
    harness.wait_for_exit()
    greeting, goodbye = "Oneply greets {me}_long_username {0} {me.id}", "x" * 130 + "{me}_long_"
    assert list_chat_messages(game, "player") == [greeting, goodbye]
    assert list_chat_messages(game, "spectator") == [
        "{me}_long_username v Oneply",
        "Bye from Oneply",
    ]


def test_unsupported_variant_is_aborted(harness):
    harness.start_bot()
    harness.wait_until_online()
    game = harness.start_unannounced_game(variant="atomic")
    wait_until(lambda: game.status == "aborted")
    assert harness.find_requests("/move/") == []


def test_correspondence_game_is_always_played_and_holds_neither_slot_nor_shutdown(harness):
    real_time_game = harness.start_unannounced_game()
    game = harness.start_unannounced_game(days_per_move=3)
    harness.start_bot()
    harness.play_until_opponent_resigns(real_time_game)
    harness.play_opponent_moves(game)
    assert harness.play_until_opponent_resigns(harness.start_game())["result"] == "win"
    harness.wait_for_plies(game, 3)
    harness.stop_bot()
    assert game.is_running

    harness.start_bot()
    record = harness.play_until_opponent_resigns(game)
    assert (record["speed"], record["sources"]) == ("correspondence", {"network": 3})
    assert sum("Good luck" in line["text"] for line in game.chat_lines) == 1


def test_correspondence_game_is_not_aborted_before_first_move(harness):
    game = harness.start_unannounced_game(days_per_move=1, challenger_color=chess.WHITE)
    harness.start_bot(game={"abort_after": 0.01})
    wait_until(lambda: harness.find_log_entries("game started"))
    real_time_game = harness.start_game(challenger_color=chess.WHITE)
    wait_until(lambda: real_time_game.status == "aborted")
    assert game.is_running
