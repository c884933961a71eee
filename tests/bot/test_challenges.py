"""Incoming challenges: the filter, the queue, the slots and the limits on one opponent."""

import pytest

from benchmarks.mock_lichess.faults import (
    make_error_response,
    reset_after_handling,
    reset_connection,
)
from bot.challenges.filter import find_rejection
from bot.lichess.schemas import Challenge
from bot.local_server.game import ServerChallenge
from bot.local_server.state import EVENT_STREAM
from bot.local_server.users import User
from bot.settings import ChallengeSettings
from tests.support import wait_until

HUMAN = User("Ann", is_bot=False)
BOT = User("Robo")
CHESS960_CASTLING = {"variant": "fromPosition", "fen": "1k6/8/8/8/8/8/8/RK6 w Q - 0 1"}


def list_queue(harness):
    return [challenge.opponent for challenge in harness.get_status().queue]


@pytest.mark.parametrize(
    ("settings", "challenger", "terms", "expected_reason"),
    [
        ({}, BOT, {"rated": False}, None),
        ({}, HUMAN, {"base_seconds": 120, "increment_seconds": 1}, "tooFast"),
        ({}, HUMAN, {"base_seconds": 300, "increment_seconds": 5}, "tooSlow"),
        ({"speeds": ["bullet", "rapid"]}, HUMAN, {}, "timeControl"),
        ({"speeds": []}, HUMAN, {}, "timeControl"),
        ({}, HUMAN, {"days_per_move": 2}, "tooSlow"),
        ({"speeds": ["correspondence"]}, HUMAN, {"days_per_move": 2}, None),
        ({}, HUMAN, {"variant": "chess960"}, "standard"),
        ({}, HUMAN, CHESS960_CASTLING, "standard"),
        ({"from_position": False}, HUMAN, {"variant": "fromPosition"}, "standard"),
        ({"modes": ["casual"]}, HUMAN, {}, "casual"),
        ({"modes": ["rated"]}, HUMAN, {"rated": False}, "rated"),
        ({"opponents": ["human"]}, BOT, {}, "noBot"),
        ({"opponents": ["bot"]}, HUMAN, {}, "onlyBot"),
        ({"min_rating": 1600}, HUMAN, {}, "generic"),
        ({"block": "Bob @ANN"}, HUMAN, {}, "generic"),
        ({"allow": ["Ann"]}, BOT, {}, "generic"),
        ({"allow": ["Ann"]}, HUMAN, {}, None),
        ({"bots": {"min_increment_seconds": 1}}, BOT, {}, "tooFast"),
        ({"bots": {"min_increment_seconds": 1}}, HUMAN, {}, None),
        ({"bots": {"min_base_seconds": 181}}, BOT, {}, "tooFast"),
        ({"humans": {"max_base_seconds": 179}}, HUMAN, {}, "tooSlow"),
        ({"humans": {"max_base_seconds": 179}}, BOT, {}, None),
        ({"humans": {"max_base_seconds": 180, "min_base_seconds": 180}}, HUMAN, {}, None),
        ({"humans": {"max_increment_seconds": 1}}, HUMAN, {"increment_seconds": 2}, "tooSlow"),
    ],
)
def test_rejection_reason_follows_settings(settings, challenger, terms, expected_reason):
    data = ServerChallenge(challenger=challenger, recipient=User("Oneply"), **terms).serialize()
    rejection = find_rejection(
        Challenge.model_validate(data), ChallengeSettings(**settings), allow_chess960=False
    )
    assert (rejection and rejection.reason) == expected_reason


@pytest.mark.parametrize(
    ("settings", "challenger", "expected_reason"),
    [
        ({"opponents": ["human"]}, BOT, "noBot"),
        ({"slots_for_humans": 1}, BOT, "later"),
        ({"slots_for_humans": 1}, HUMAN, None),
    ],
)
def test_decline_reason_is_sent_and_logged(harness, settings, challenger, expected_reason):
    harness.start_bot(challenges=settings)
    challenge_id = harness.send_challenge(challenger)
    assert harness.wait_for_decline_reason(challenge_id) == expected_reason
    logged = [(e["opponent"], e["reason"]) for e in harness.find_log_entries("challenge declined")]
    assert logged == ([(challenger.name, expected_reason)] if expected_reason else [])


def test_f14_unannounced_game_is_played_with_slot_and_aborted_without(harness):
    harness.start_bot()
    harness.wait_until_online()
    first_game, second_game = harness.start_unannounced_game(), harness.start_unannounced_game()
    wait_until(lambda: second_game.status == "aborted")
    event = harness.run_on_server_loop(harness.state.build_game_event, "gameStart", first_game)
    harness.publish_event(EVENT_STREAM, event)
    assert harness.play_until_opponent_resigns(first_game)["plies"] == 3
    assert len(harness.find_requests(f"game/stream/{first_game.id}")) == 1


def test_f14_game_without_slot_is_played_if_abort_fails(harness):
    harness.inject_fault("abort", make_error_response(400))
    harness.start_bot()
    harness.wait_for_plies(harness.start_game(), 1)
    assert harness.play_until_opponent_resigns(harness.start_unannounced_game())["plies"] == 3


def test_f15_burst_fills_slots_then_queue_and_rest_is_declined(harness):
    harness.drop_events(lambda _, event: event and event["type"] == "gameStart")
    harness.start_bot(lichess={"concurrency": 3}, challenges={"queue_size": 2})
    challenge_ids = [harness.send_challenge(User(f"U{index}")) for index in range(12)]
    reasons = list(map(harness.wait_for_decline_reason, challenge_ids[:3] + challenge_ids[5:]))
    assert reasons == [None] * 3 + ["later"] * 7
    assert list_queue(harness) == ["U3", "U4"]
    harness.publish_event(EVENT_STREAM, None)  # The new stream replays the dropped events.
    wait_until(lambda: len(harness.get_status().games) == 3)
    assert list_queue(harness) == ["U3", "U4"]


@pytest.mark.parametrize("failure", ["accept fails", "cancelled", "never starts", "another id"])
def test_f16_reservation_is_released(harness, failure):
    status = 404 if failure == "accept fails" else 200
    harness.inject_fault("accept", make_error_response(status, {"ok": True}))
    harness.start_bot(timeouts={"game_start_timeout": 0.01} if failure == "never starts" else {})
    challenge_id = harness.send_challenge()
    wait_until(lambda: harness.find_requests("accept"))
    if failure == "cancelled":
        harness.run_on_server_loop(harness.state.cancel_challenge, challenge_id)
    elif failure == "another id":
        harness.play_until_opponent_resigns(harness.start_unannounced_game())
    assert harness.wait_for_decline_reason(harness.send_challenge(BOT)) is None


@pytest.mark.parametrize("is_response_lost", [False, True])
def test_accepted_game_with_lost_game_start_keeps_its_slot(harness, is_response_lost):
    if is_response_lost:
        harness.inject_fault("accept", reset_after_handling)
    harness.inject_fault("account/playing", make_error_response(502))
    harness.drop_events(lambda _, event: event and event["type"] == "gameStart")
    harness.start_bot(timeouts={"game_start_timeout": 0.01, "unconfirmed_accept_timeout": 0.01})
    game = harness.start_game()
    harness.send_challenge(BOT)
    harness.wait_for_plies(game, 1)
    assert list_queue(harness) == ["Robo"]


def test_accept_is_retried_after_transient_error(harness):
    harness.inject_fault("accept", reset_connection, count=2)
    harness.start_bot()
    assert harness.play_until_opponent_resigns(harness.start_game())["result"] == "win"


def test_queue_serves_humans_first_and_drops_cancelled_challenges(harness):
    harness.start_bot(challenges={"queue_size": 3})
    game = harness.start_game()
    users = [User("Bot1"), User("Bot2"), User("Gone", is_bot=False), User("Cy", is_bot=False)]
    first_bot_id, second_bot_id, cancelled_id, human_id = map(harness.send_challenge, users)
    assert harness.wait_for_decline_reason(second_bot_id) == "later"
    assert harness.wait_for_decline_reason(harness.send_challenge(users[3])) == "later"
    assert list_queue(harness) == ["Gone", "Cy", "Bot1"]
    harness.run_on_server_loop(harness.state.cancel_challenge, cancelled_id)
    for challenge_id in (human_id, first_bot_id):
        harness.play_until_opponent_resigns(game)
        game = harness.wait_for_game(challenge_id)
    assert not harness.find_requests(cancelled_id)


@pytest.mark.parametrize("settings", [{"queue_timeout_seconds": 0.05}, {"queue_size": 0}])
def test_challenge_that_cannot_wait_is_declined(harness, settings):
    harness.start_bot(challenges=settings)
    harness.start_game()
    assert harness.wait_for_decline_reason(harness.send_challenge(BOT)) == "later"


def test_default_limit_on_games_in_a_row_survives_restart(harness):
    harness.start_bot()
    for _ in range(3):
        harness.play_until_opponent_resigns(harness.start_game(BOT))
    harness.stop_bot()
    harness.start_bot()
    assert harness.wait_for_decline_reason(harness.send_challenge(BOT)) == "later"
    harness.play_until_opponent_resigns(harness.start_game(HUMAN))
    assert harness.wait_for_decline_reason(harness.send_challenge(BOT)) is None


def test_daily_limit_counts_running_and_finished_games(harness):
    harness.start_bot(lichess={"concurrency": 4}, challenges={"humans": {"max_games_per_day": 2}})
    for challenger in (HUMAN, BOT):
        harness.play_until_opponent_resigns(harness.start_game(challenger))
    challenge_ids = [harness.send_challenge(HUMAN) for _ in range(2)]
    assert list(map(harness.wait_for_decline_reason, challenge_ids)) == [None, "later"]


def test_correspondence_challenges_have_own_limit(harness):
    settings = {"speeds": "blitz correspondence", "max_correspondence_games": 1}
    harness.start_bot(challenges=settings)
    harness.start_game()
    challenge_ids = [harness.send_challenge(BOT, days_per_move=1) for _ in range(2)]
    assert list(map(harness.wait_for_decline_reason, challenge_ids)) == [None, "later"]
