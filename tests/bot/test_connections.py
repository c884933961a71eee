"""Streams and requests that fail. F1 to F23 are the failures listed in docs/bot.md."""

import asyncio
import itertools
import math
from types import SimpleNamespace

import chess
import pytest

from benchmarks.mock_lichess.faults import (
    handle_normally,
    make_broken_stream,
    make_error_response,
    make_slow_response,
    reset_after_handling,
    reset_connection,
    stall_request,
)
from bot.lichess import stream_reader
from bot.lichess.errors import LichessError
from bot.local_server.state import EVENT_STREAM
from bot.local_server.users import User
from bot.timeouts import RateLimits, Timeouts
from common.errors import OneplyError
from tests.bot.harness import (
    LONG_TIMEOUT_SECONDS,
    LONG_TIMEOUTS,
    SHORT_DELAY_SECONDS,
    TEST_TIMEOUTS,
)
from tests.support import wait_until

STREAM_FAULTS = {
    "silent": make_broken_stream("\n", "stall"),
    "502": make_error_response(502),
    "404": make_error_response(404),
    "429": make_error_response(429),
    "html": make_error_response(200),
    "truncated line": make_broken_stream('{"type": "gam', "reset"),
    "closed": make_broken_stream("", "close"),
    "reset": reset_connection,
    "slow headers": make_slow_response("headers", is_handled=False, seconds_per_byte=0.05),
    "slow body": make_slow_response("body", is_handled=False, seconds_per_byte=0.05),
}


def wrap_stream_fault(harness, name):
    """Only a stream that has this fault may time out, so the fault restores the long timeouts."""
    return harness.wrap_with_timeouts(STREAM_FAULTS[name], **LONG_TIMEOUTS)


def list_event_stream_delays(monkeypatch, lifetimes, status=None):
    """Return the delay after each connection, which lasts for one of `lifetimes` and fails."""
    clock, delays, remaining = SimpleNamespace(now=0), [], list(reversed(lifetimes))

    async def read_stream():
        if not remaining:
            raise EOFError
        clock.now += remaining.pop()
        raise LichessError("the stream failed", status)

    async def record_delay(seconds):
        clock.now += seconds
        delays.append(seconds)

    monkeypatch.setattr(stream_reader, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(stream_reader, "asyncio", SimpleNamespace(sleep=record_delay))
    get_delay = stream_reader.EventStreamBackoff(Timeouts(), RateLimits()).get_delay
    with pytest.raises(EOFError):
        asyncio.run(stream_reader.read_with_reconnect("events", read_stream, get_delay, Timeouts()))
    return delays


def test_f1_silent_event_stream_reconnects(harness):
    harness.start_bot()
    wait_until(lambda: harness.get_status().online)
    harness.set_timeouts(stream_read_timeout=0.1)
    harness.inject_fault("stream/event", wrap_stream_fault(harness, "silent"))
    harness.publish_event(EVENT_STREAM, None)
    wait_until(lambda: len(harness.find_requests("stream/event")) >= 3)
    assert harness.play_until_opponent_resigns(harness.start_game())["result"] == "win"


def test_started_event_stream_has_no_total_deadline(harness):
    harness.start_bot()
    wait_until(lambda: harness.get_status().online)
    harness.advance_clock(2 * LONG_TIMEOUT_SECONDS)
    assert harness.wait_for_decline_reason(harness.send_challenge(variant="atomic")) == "standard"
    assert len(harness.find_requests("stream/event")) == 1


def test_f2_event_stream_reconnects_after_transient_errors(harness):
    harness.inject_fault("token/test", make_error_response(503), count=8)
    for name in ("502", "html", "truncated line", "closed"):
        harness.inject_fault("stream/event", STREAM_FAULTS[name])
    harness.inject_fault(
        "stream/event", harness.wrap_with_timeouts(reset_connection, stream_open_timeout=0.1)
    )
    harness.inject_fault("stream/event", wrap_stream_fault(harness, "slow headers"))
    harness.start_bot()
    assert harness.play_until_opponent_resigns(harness.start_game())["result"] == "win"


def test_f2_rejected_token_is_fatal(harness):
    harness.inject_fault("stream/event", make_error_response(401, {"error": "No such token"}))
    harness.start_bot()
    with pytest.raises(OneplyError, match="rejected the token"):
        harness.wait_for_exit()


def test_f2_revoked_token_ends_process_but_spurious_401_does_not(harness):
    harness.inject_fault("account/playing", make_error_response(401), count=2)
    harness.start_bot(timeouts={"ongoing_games_interval": SHORT_DELAY_SECONDS})
    game = harness.start_game()
    wait_until(lambda: len(harness.find_requests("account/playing")) > 3)
    assert not harness.get_status().stopping
    harness.wait_for_plies(game, 1)
    harness.server.token = "lip_another"
    with pytest.raises(OneplyError, match="rejected the token"):
        harness.wait_for_exit()
    assert (harness.data_directory / "running" / f"{game.id}.jsonl").exists()


@pytest.mark.parametrize("lifetime", [0, 1, 11, 19])
def test_f3_event_stream_opens_at_most_30_times_in_ten_minutes(monkeypatch, lifetime):
    delays = list_event_stream_delays(monkeypatch, [lifetime] * 200)
    open_times = list(itertools.accumulate((lifetime + delay for delay in delays), initial=0))
    spans = (end - start for start, end in zip(open_times, open_times[30:], strict=False))
    assert min(spans) > 600


def test_f3_games_continue_during_event_stream_backoff(harness):
    harness.start_bot(
        timeouts={"rate_limit_backoff": LONG_TIMEOUT_SECONDS, "game_finish_timeout": 0}
    )
    game = harness.start_game()
    harness.play_opponent_moves(game)
    harness.inject_fault("stream/event", make_error_response(429, {"error": "Do not poll"}))
    harness.publish_event(EVENT_STREAM, None)
    wait_until(lambda: len(harness.find_requests("stream/event")) == 2)
    assert harness.play_until_opponent_resigns(game)["rating_diff"] > 0
    assert len(harness.find_requests("stream/event")) == 2


def test_f3_event_stream_waits_a_minute_after_429(monkeypatch):
    assert list_event_stream_delays(monkeypatch, [0, 0], status=429) == [60, 60]


def test_event_stream_backoff_doubles_to_its_limit_and_resets_after_stable_connection(monkeypatch):
    delays = list_event_stream_delays(monkeypatch, [0] * 8 + [60])
    assert delays == [0.5, 1, 2, 4, 8, 16, 20, 20, 0.5]


@pytest.mark.parametrize("fault", STREAM_FAULTS)
def test_f4_game_stream_reconnects(harness, fault):
    harness.start_bot()
    game = harness.start_game()
    harness.play_opponent_moves(game)
    harness.wait_for_plies(game, 3)
    if fault in ("silent", "slow headers", "slow body"):
        harness.set_timeouts(stream_open_timeout=0.1)
    harness.inject_fault("game/stream", wrap_stream_fault(harness, fault))
    harness.publish_event(game.id, None)
    assert harness.play_until_opponent_resigns(game)["sources"] == {"network": 3}


@pytest.mark.parametrize("status", [400, 401, 403, 404])
@pytest.mark.parametrize("failing_paths", ["game/stream|export", "game/stream|export|playing"])
def test_client_errors_on_game_stream_do_not_end_running_game(harness, status, failing_paths):
    harness.inject_fault(failing_paths, make_error_response(status), count=math.inf)
    harness.start_bot(timeouts={"game_lookup_margin": 0})
    game = harness.start_game()
    wait_until(lambda: len(harness.find_requests("account/playing")) >= 3)
    assert [status.id for status in harness.get_status().games] == [game.id]
    harness.clear_faults()
    assert harness.play_until_opponent_resigns(game)["result"] == "win"


def test_game_that_ends_while_both_streams_fail_is_recorded_from_export(harness):
    harness.start_bot(timeouts={"game_finish_timeout": 0})
    game = harness.start_game()
    harness.play_opponent_moves(game)
    harness.wait_for_plies(game, 3)
    harness.inject_fault("game/stream", make_error_response(404), count=math.inf)
    harness.publish_event(game.id, None)
    harness.drop_events(lambda *_: True)
    harness.run_on_server_loop(game.resign_game, chess.BLACK)
    assert harness.wait_for_record(game)["sources"] == {"network": 2}
    assert harness.get_status().games == []


@pytest.mark.parametrize("lost_event", ["gameStart", "gameState"])
def test_event_lost_on_open_stream_is_found_by_polling(harness, lost_event):
    harness.start_bot(timeouts={"ongoing_games_interval": SHORT_DELAY_SECONDS})
    harness.wait_until_online()
    harness.drop_events(
        lambda _, event: (
            event and event["type"] == lost_event and len(event.get("moves", "a b").split()) == 2
        )
    )
    assert harness.play_until_opponent_resigns(harness.start_game())["plies"] == 3


@pytest.mark.parametrize(
    ("fault", "resend_count", "reconnect_count"),
    [
        (reset_connection, 2, 0),
        (reset_after_handling, 0, 0),
        (make_error_response(500), 2, 0),
        (make_error_response(400, {"error": "?"}), 2, 2),
        (make_error_response(200, {"ok": True}), 2, 2),
    ],
    ids=["reset", "reset after playing", "500", "400", "200 without playing"],
)
def test_f5_move_is_resent_only_until_it_is_played(harness, fault, resend_count, reconnect_count):
    harness.start_bot()
    game = harness.start_game()
    harness.wait_for_plies(game, 1)
    # Only a move that was not played may be resent, or wait in vain for its echo.
    long_delays = {"move_retry_delay": LONG_TIMEOUT_SECONDS, **LONG_TIMEOUTS}
    delays = {"move_retry_delay": 0, "move_ack_timeout": 0} if resend_count else long_delays
    harness.inject_fault("/move/", harness.wrap_with_timeouts(fault, **delays), count=2)
    harness.inject_fault("/move/", harness.wrap_with_timeouts(handle_normally, **long_delays))
    harness.play_opponent_moves(game, count=2)
    record = harness.play_until_opponent_resigns(game)
    assert (record["plies"], record["sources"]) == (7, {"network": 4})
    expected_moves = [move.uci() for move in game.board.move_stack[::2]]
    expected_moves[1:1] = [expected_moves[1]] * resend_count
    sent_moves = [request.path.rpartition("/")[2] for request in harness.find_requests("/move/")]
    assert sent_moves == expected_moves
    assert len(harness.find_requests("game/stream")) == 1 + reconnect_count


@pytest.mark.parametrize("part", ["headers", "body"])
def test_slow_move_response_hits_total_deadline_and_closes_socket(harness, part):
    fault, disconnections = make_slow_response(part, is_handled=False, seconds_per_byte=0.02), []

    async def record_disconnection(request, handler):
        try:
            return await fault(request, handler)
        finally:
            disconnections.append(request.path)

    harness.inject_fault(
        "/move/", harness.wrap_with_timeouts(record_disconnection, **LONG_TIMEOUTS)
    )
    harness.start_bot(timeouts={"move_timeout": 0.1})
    assert harness.play_until_opponent_resigns(harness.start_game())["plies"] == 3
    wait_until(lambda: disconnections)


def test_unfinished_move_response_does_not_delay_next_move(harness):
    harness.inject_fault("/move/", make_slow_response("body", is_handled=True), count=2)
    harness.start_bot()
    game = harness.start_game(base_seconds=300)
    assert harness.play_until_opponent_resigns(game)["plies"] == 3


def test_stalled_requests_do_not_delay_another_game(harness):
    harness.add_users(User("Robo"))
    paths = "bot/online|decline|chat|stalled/accept|games/user"
    harness.inject_fault(paths, stall_request, count=math.inf)
    harness.start_bot(lichess={"concurrency": 2}, matchmaking={"enabled": True})
    wait_until(lambda: harness.find_requests("bot/online"))
    harness.send_challenge(variant="atomic")
    harness.send_challenge(User("Bob"), id="stalled")
    assert harness.play_until_opponent_resigns(harness.start_game())["result"] == "win"


def test_f6_rate_limited_move_is_resent_and_later_moves_are_throttled(harness):
    harness.start_bot(
        timeouts={"rate_limit_backoff": LONG_TIMEOUT_SECONDS},
        limits={"throttled_move_interval": 0.05},
    )
    harness.inject_fault("/move/", make_error_response(429, "Too many requests"))
    game = harness.start_game()
    harness.play_opponent_moves(game, count=3)
    harness.wait_for_plies(game, 7)
    times = [request.received_at for request in harness.find_requests("/move/")]
    assert times[1] - times[0] >= TEST_TIMEOUTS.move_rate_limit_delay
    assert times[-1] - times[0] >= 3 * 0.05


def test_f6_rate_limit_on_other_endpoints_delays_no_move(harness):
    harness.start_bot(timeouts={"rate_limit_backoff": LONG_TIMEOUT_SECONDS})
    game = harness.start_game()
    harness.inject_fault("decline|chat|account|games/user", make_error_response(429), count=100)
    for _ in range(3):
        harness.send_challenge(variant="atomic")
    assert harness.play_until_opponent_resigns(game)["result"] == "win"
    assert len(wait_until(lambda: harness.find_requests("decline"))) == 1
