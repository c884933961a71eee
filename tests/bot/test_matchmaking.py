import time

import pytest

from benchmarks.mock_lichess.faults import make_error_response, reset_after_handling
from bot.lichess.conventions import parse_clock
from bot.local_server.users import User, select_random_move
from bot.storage.state import read_state
from tests.bot.harness import LONG_TIMEOUT_SECONDS
from tests.support import wait_until

ENABLED = {"enabled": True}
CREATE_PATH = "/api/challenge/[a-z0-9]+$"


def make_daily_limit_body(seconds):
    return {"error": "limit", "ratelimit": {"key": "bot.vsBot.day", "seconds": seconds}}


def list_challenged_users(harness):
    return [request.path.rpartition("/")[2] for request in harness.find_requests(CREATE_PATH)]


def wait_for_more_attempts(harness):
    count = len(harness.find_requests("bot/online"))
    wait_until(lambda: len(harness.find_requests("bot/online")) >= count + 2)


@pytest.mark.parametrize(
    ("clock", "speed"),
    [
        ("2+1", "bullet"),
        ("1+3", "blitz"),
        ("5+4", "blitz"),
        ("5+5", "rapid"),
        ("25+0", "classical"),
    ],
)
def test_clock_speed(clock, speed):
    assert parse_clock(clock).speed == speed


def test_matchmaking_plays_rated_blitz_against_nearest_of_512_bots(harness):
    harness.add_users(*(User(f"Far{index}", 2500) for index in range(508)))
    harness.add_users(User("Blocked"), User("Unlisted", bio=""))
    harness.add_users(User("Near", 1600, select_move=select_random_move))
    harness.start_bot(game_limit=1, challenges={"block": ["blocked"]}, matchmaking=ENABLED)
    harness.wait_for_exit()
    (record,) = harness.read_records()
    assert (record["opponent"], record["rated"], record["speed"]) == ("Near", True, "blitz")
    assert list_challenged_users(harness) == ["near"]


@pytest.mark.parametrize(
    ("rating", "deviation", "settings", "expected"),
    [
        (3000, 500, {}, {1100, 1700, 2100}),
        (2710, 300, {}, {1100, 1700, 2100}),
        (3000, 500, {"expected_rating": 2400}, {2100, 2900}),
        (1000, 200, {}, {700, 1100}),
        (2900, 60, {}, {2900}),
    ],
)
def test_provisional_rating_is_capped_at_expected_rating(
    harness, rating, deviation, settings, expected
):
    harness.state.account.rating, harness.state.account.deviation = rating, deviation
    ratings = (700, 1100, 1700, 2100, 2900)
    harness.add_users(*(User(str(value), value, challenge_response="later") for value in ratings))
    harness.start_bot(matchmaking=ENABLED | settings)
    wait_until(lambda: harness.find_log_entries("no eligible bot"))
    assert set(map(int, list_challenged_users(harness))) == expected


def test_decline_cooldown_survives_restart(harness):
    harness.add_users(User("Picky", challenge_response="noBot"))
    for _ in range(2):
        harness.start_bot(matchmaking=ENABLED)
        wait_for_more_attempts(harness)
        harness.stop_bot()
    assert list_challenged_users(harness) == ["picky"]


def test_opponent_that_accepts_and_aborts_gets_cooldown(harness):
    harness.add_users(User("Quitter"))
    harness.drop_events(lambda _, event: event and event["type"] == "gameFinish")  # Slow to close.
    harness.start_bot(matchmaking=ENABLED, timeouts={"game_finish_timeout": 0.1})
    (game,) = wait_until(lambda: list(harness.state.games.values()))
    wait_until(lambda: game.id in harness.state.streams)
    harness.run_on_server_loop(game.abort_game)
    wait_until(lambda: harness.find_log_entries("game ended without a result"))
    wait_for_more_attempts(harness)
    assert list_challenged_users(harness) == ["quitter"]


def test_matchmaking_respects_limit_on_games_in_a_row(harness):
    harness.add_users(User("Robo"))
    harness.start_bot(matchmaking=ENABLED, lichess={"concurrency": 6})
    wait_until(lambda: harness.find_log_entries("no eligible bot"))
    assert list_challenged_users(harness) == ["robo"] * 3


def test_pause_separates_outgoing_challenges(harness):
    harness.add_users(*(User(f"Robo{index}") for index in range(3)))
    harness.start_bot(matchmaking=ENABLED | {"pause_seconds": 0.2}, lichess={"concurrency": 3})
    wait_until(lambda: len(harness.state.games) == 3)
    # A listing precedes the start of its challenge's pause, however late the challenge arrives.
    listings, challenges = harness.find_requests("bot/online"), harness.find_requests(CREATE_PATH)
    for listing, next_challenge in zip(listings, challenges[1:], strict=False):
        assert next_challenge.received_at - listing.received_at >= 0.2


def test_f14_unanswered_challenge_holds_slot_until_cancelled(harness):
    harness.add_users(User("Asleep", challenge_response=None))
    release_cancel = harness.hold_request("cancel")
    harness.start_bot(matchmaking=ENABLED, timeouts={"challenge_timeout": 0})
    wait_until(lambda: harness.state.challenges)
    challenge_id = harness.send_challenge()
    wait_until(lambda: harness.get_status().queue)
    release_cancel()
    harness.wait_for_game(challenge_id)
    actions = [
        request.path.rpartition("/")[2] for request in harness.find_requests("cancel|accept")
    ]
    assert (actions, harness.state.challenges) == (["cancel", "accept"], {})


def test_f14_challenge_with_lost_response_is_cancelled(harness):
    harness.add_users(User("Asleep", challenge_response=None))
    harness.inject_fault(CREATE_PATH, reset_after_handling)
    harness.start_bot(matchmaking=ENABLED, timeouts={"challenge_timeout": 0})
    wait_until(lambda: harness.find_requests("cancel") and not harness.state.challenges)


@pytest.mark.parametrize("trigger", ["timeout", "pause"])
def test_accepted_challenge_with_delayed_game_start_is_not_cancelled(harness, trigger):
    harness.add_users(User("Robo"))
    harness.drop_events(lambda _, event: event and event["type"] == "gameStart")
    harness.inject_fault("account/playing", make_error_response(502))
    timeout = 0 if trigger == "timeout" else LONG_TIMEOUT_SECONDS
    harness.start_bot(matchmaking=ENABLED, timeouts={"challenge_timeout": timeout})
    (game,) = wait_until(lambda: list(harness.state.games.values()))
    if trigger == "pause":
        harness.send_control("pause")
    harness.play_opponent_moves(game)
    assert harness.play_until_opponent_resigns(game)["result"] == "win"
    assert not harness.find_requests("cancel")


def test_f18_rate_limit_pauses_challenges_but_not_games(harness):
    harness.add_users(User("Robo"))
    harness.inject_fault(CREATE_PATH, make_error_response(429, "Too many requests"), count=100)
    harness.start_bot(matchmaking=ENABLED, timeouts={"rate_limit_backoff": 0.1})
    wait_until(lambda: len(harness.find_requests(CREATE_PATH)) >= 3)
    first, second, third, *_ = (item.received_at for item in harness.find_requests(CREATE_PATH))
    assert second - first >= 0.1
    assert third - second >= 0.2
    assert harness.play_until_opponent_resigns(harness.start_game())["result"] == "win"


def test_f18_daily_challenge_quota_survives_restart(harness):
    harness.add_users(*(User(f"Busy{index}", challenge_response="later") for index in range(10)))
    for _ in range(2):
        harness.start_bot(
            matchmaking=ENABLED,
            limits={"challenges_per_day": 3},
            timeouts={"stream_replay_delay": 0},
        )
        wait_until(lambda: "quota" in harness.get_status().matchmaking)
        harness.play_until_opponent_resigns(harness.start_game())  # The slot was free for it.
        harness.stop_bot()
    assert len(harness.find_requests(CREATE_PATH)) == 3


def test_f19_own_daily_limit_pauses_matchmaking(harness):
    harness.add_users(User("Robo"))
    harness.inject_fault(CREATE_PATH, make_error_response(429, make_daily_limit_body(5000)))
    harness.start_bot(matchmaking=ENABLED)
    wait_until(
        lambda: read_state(harness.data_directory)[0].no_challenges_until > time.time() + 4000
    )
    harness.play_until_opponent_resigns(harness.start_game())
    assert len(harness.find_requests(CREATE_PATH)) == 1


def test_f19_opponents_daily_limit_skips_only_that_opponent(harness):
    harness.add_users(User("One"), User("Two"))
    harness.inject_fault(CREATE_PATH, make_error_response(400, make_daily_limit_body(5000)))
    harness.start_bot(matchmaking=ENABLED)
    wait_until(lambda: harness.state.games)
    assert sorted(list_challenged_users(harness)) == ["one", "two"]
    cooldowns = wait_until(lambda: read_state(harness.data_directory)[0].cooldown_until)
    assert list(cooldowns.values()) == [pytest.approx(time.time() + 5000, abs=100)]


def test_slots_for_humans_that_disable_matchmaking_are_reported(harness):
    harness.start_bot(matchmaking=ENABLED, challenges={"slots_for_humans": 1})
    assert "slots_for_humans" in harness.get_status().matchmaking
    (entry,) = harness.find_log_entries("Matchmaking is disabled")
    assert entry["log_level"] == "warning"


@pytest.mark.parametrize(("bio", "warning_count"), [("", 1), ("A searchless engine.", 0)])
def test_missing_bio_is_reported(harness, bio, warning_count):
    harness.state.account.bio = bio
    harness.start_bot()
    harness.wait_until_online()
    assert len(harness.find_log_entries("has no bio")) == warning_count
