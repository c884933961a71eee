import math

import pytest

from benchmarks.mock_lichess.faults import make_error_response, reset_after_handling
from bot.local_server.users import User
from common.errors import OneplyError
from tests.support import wait_until


def wait_for_arena_game(harness):
    def find_game():
        games = harness.run_on_server_loop(harness.state.list_running_games)
        return next((game for game in games if game.terms.arena_id), None)

    return wait_until(find_game)


def test_configured_arena_is_played_and_recorded_with_its_id(harness):
    arena = harness.add_arena()
    harness.add_users(User("Robo"))
    harness.start_bot(
        game_limit=4,  # More than the limit on games in a row with one opponent.
        arenas={"join": f"https://lichess.org/tournament/{arena.id}"},
        game={"abort_after": 0.01},
        lichess={"concurrency": 2},
    )
    wait_until(lambda: arena.has_joined)
    harness.sections["matchmaking"] = {"enabled": True}
    harness.send_control("reload")
    for index in range(4):
        game = wait_for_arena_game(harness)
        if index == 3:
            wait_until(lambda: arena.is_withdrawn)
        assert harness.play_until_opponent_resigns(game)["arena_id"] == arena.id
    harness.wait_for_exit()
    assert len(harness.state.games) == 4
    assert not harness.find_requests("abort|/api/challenge")


def test_upcoming_arena_reserves_slot_and_pauses_matchmaking_until_it_ends(harness):
    arena = harness.add_arena(starts_in=300)
    harness.start_bot(arenas={"join": [arena.id]}, matchmaking={"enabled": True})
    wait_until(lambda: arena.has_joined)
    challenge_id = harness.send_challenge()
    status = wait_until(lambda: (status := harness.get_status()).queue and status)
    assert (status.matchmaking, status.arenas[0].reserves_slot) == ("paused for an arena", True)
    arena.starts_at -= 10_000
    assert harness.wait_for_decline_reason(challenge_id) is None
    assert (harness.get_status().matchmaking, harness.get_status().arenas) == ("on", [])


def test_distant_arena_is_joined_without_reserving_slot(harness):
    arena = harness.add_arena(starts_in=5000)
    harness.start_bot(arenas={"join": [arena.id]})
    wait_until(lambda: arena.has_joined)
    assert harness.play_until_opponent_resigns(harness.start_game())["arena_id"] is None
    harness.stop_bot()
    assert arena.is_withdrawn


def test_team_arenas_are_joined_if_playable(harness):
    ignored_arenas = [
        harness.add_arena(team_id="club", allows_bots=False),
        harness.add_arena(team_id="club", variant="atomic"),
        harness.add_arena(team_id="club", starts_in=-10_000),
        harness.add_arena(team_id="club", starts_in=100_000),
        harness.add_arena(team_id="other"),
    ]
    harness.start_bot(arenas={"teams": ["Club"]})
    wait_until(lambda: harness.find_requests("team/club/arena"))
    arena = harness.add_arena(team_id="club", is_team_battle=True)
    assert harness.play_until_opponent_resigns(wait_for_arena_game(harness))["arena_id"] == arena.id
    assert not any(harness.find_requests(f"{ignored.id}/join") for ignored in ignored_arenas)


def test_started_arena_is_joined_once_slot_is_free(harness):
    harness.start_bot()
    game, arena = harness.start_game(), harness.add_arena()
    assert "no slot is free" in harness.send_control("join", arena.id).message
    harness.send_challenge(User("Waiting"))
    assert not arena.has_joined
    harness.play_until_opponent_resigns(game)
    wait_for_arena_game(harness)
    assert [challenge.opponent for challenge in harness.get_status().queue] == ["Waiting"]


def test_simultaneous_arenas_do_not_exceed_concurrency(harness):
    arenas = [harness.add_arena(), harness.add_arena()]
    harness.start_bot(arenas={"join": [arena.id for arena in arenas]})
    harness.play_until_opponent_resigns(wait_for_arena_game(harness))
    (joined_arena,) = [arena for arena in arenas if arena.has_joined]
    harness.send_control("leave", joined_arena.id)
    harness.run_on_server_loop(harness.abort_running_games)
    wait_until(lambda: all(arena.has_joined for arena in arenas))
    assert joined_arena.is_withdrawn


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"allows_bots": False}, "does not allow bots"),
        ({"variant": "atomic"}, "atomic is unsupported"),
        ({"variant": "chess960"}, "engine.chess960 is false"),
        ({"starts_in": -10_000}, "has ended"),
        ({"password": "secret"}, "Wrong entry code"),
    ],
)
def test_control_join_reports_why_it_failed_and_frees_slot(harness, fields, message):
    harness.start_bot()
    with pytest.raises(OneplyError, match=message):
        harness.send_control("join", harness.add_arena(**fields).id)
    assert harness.wait_for_decline_reason(harness.send_challenge()) is None


def test_pause_reload_and_leave_withdraw(harness):
    arena = harness.add_arena(starts_in=300)
    harness.start_bot(arenas={"join": [arena.id]})
    wait_until(lambda: arena.has_joined)
    for action, is_withdrawn in (("pause", True), ("resume", False)):
        harness.send_control(action)
        wait_until(lambda expected=is_withdrawn: arena.is_withdrawn == expected)
    harness.sections = {}
    harness.send_control("reload")
    wait_until(lambda: arena.is_withdrawn)

    private_arena = harness.add_arena(starts_in=300, password="secret")
    assert "Joined" in harness.send_control("join", private_arena.id, "secret").message
    assert "Left" in harness.send_control("leave", private_arena.id).message
    assert private_arena.is_withdrawn
    with pytest.raises(OneplyError, match="not in arena"):
        harness.send_control("leave", private_arena.id)


def test_stop_retries_withdrawal_and_finishes_last_game(harness):
    arena = harness.add_arena()
    harness.inject_fault("join", reset_after_handling)
    harness.inject_fault("withdraw", make_error_response(502), count=2)
    harness.start_bot(arenas={"join": [arena.id]})
    game = wait_for_arena_game(harness)
    harness.send_control("stop")
    wait_until(lambda: arena.is_withdrawn)
    assert harness.play_until_opponent_resigns(game)["result"] == "win"
    harness.wait_for_exit()


def test_game_paired_during_withdrawal_is_played(harness):
    arena = harness.add_arena(starts_in=300)
    harness.start_bot(arenas={"join": [arena.id]})
    wait_until(lambda: arena.has_joined)
    harness.drop_events(lambda _, event: event and event["type"] == "gameStart")
    game = harness.start_unannounced_game(arena_id=arena.id)
    harness.send_control("stop")
    assert harness.play_until_opponent_resigns(game)["result"] == "win"
    harness.wait_for_exit()


def test_bot_rejoins_after_automatic_withdrawal(harness):
    arena = harness.add_arena(starts_in=300)
    harness.start_bot(arenas={"join": [arena.id]})
    wait_until(lambda: arena.has_joined)
    arena.is_withdrawn = True
    wait_until(lambda: not arena.is_withdrawn)


def test_failed_withdrawal_does_not_block_exit_and_next_run_withdraws(harness):
    arena = harness.add_arena(starts_in=300)
    harness.start_bot()
    harness.send_control("join", arena.id)
    harness.inject_fault("withdraw", make_error_response(502), count=math.inf)
    harness.stop_bot()
    harness.clear_faults()
    harness.start_bot()
    assert wait_until(lambda: harness.get_status().arenas)[0].reserves_slot
    harness.stop_bot()
    assert arena.is_withdrawn
