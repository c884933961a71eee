"""Short games, eight at a time, with faults, arenas and reloads: python -m benchmarks.soak [GAMES]

Exits with 1 if the bot loses a game by not moving, or a record is missing, duplicated or wrong.
"""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import chess
import psutil

from benchmarks.mock_lichess import faults
from benchmarks.mock_lichess.driver import ServerDriver
from bot.control import ControlRequest, send_request
from bot.local_server.state import EVENT_STREAM
from bot.local_server.users import User, select_greedy_move
from common.errors import OneplyError

CONCURRENCY = 8
MAX_PLIES = 16  # Then the opponent resigns.
FAULT_INTERVAL_SECONDS = 0.25
ARENA_INTERVAL_GAMES = 200
RESTART_INTERVAL_GAMES = 350
OPPONENT_COUNT = 40
MAX_JOIN_ATTEMPTS = 5
EXIT_TIMEOUT_SECONDS = 120

ERROR_502, ERROR_429 = faults.make_error_response(502), faults.make_error_response(429)
TRANSPORT_FAULTS = [faults.reset_connection, faults.reset_after_handling, ERROR_502]
SLOW_FAULTS = [
    faults.stall_request,
    faults.make_slow_response("headers", is_handled=False),
    faults.make_slow_response("body", is_handled=False),
    faults.make_slow_response("body", is_handled=True),
]
LOST_MOVE_FAULTS = [faults.make_error_response(status, {"ok": True}) for status in (200, 400)]
STREAM_FAULTS = [
    faults.reset_connection,
    ERROR_502,
    faults.make_broken_stream('{"ty', "reset"),
    faults.make_broken_stream("\n", "stall"),
]


class SoakTest:
    def __init__(self, driver, directory):
        self._driver, self._state, self._directory = driver, driver.state, directory
        self._rng, self._fault_counts = random.Random(0), Counter()
        self._opponents = [
            User(f"Player{index}", is_bot=index % 2 == 0, select_move=select_greedy_move)
            for index in range(OPPONENT_COUNT)
        ]
        self._events_to_drop = set()
        self._max_running_count = 0
        driver.add_users(*self._opponents)
        driver.drop_events(self._should_drop_event)
        self._weights = {
            self._break_move: 25,
            self._slow_down_move: 6,
            self._lose_move: 8,
            self._break_game_stream: 20,
            self._return_404s_on_game_stream: 6,
            self._send_unknown_status: 8,
            self._remove_game_full_field: 6,
            self._send_malformed_events: 5,
            self._drop_event: 3,
            self._break_other_request: 12,
            self._reload_config: 4,
            self._rate_limit_chat_or_export: 1,
            self._close_event_stream: 0.5,
        }

    def run(self, game_count):
        self._write_config()
        self._start_bot()
        next_fault_time, next_report, next_arena, next_restart = 0, 0, 50, RESTART_INTERVAL_GAMES
        while (played_count := self._count_played_games()) < game_count:
            if self._process.poll() is not None:
                raise RuntimeError(f"the bot exited with code {self._process.returncode}")
            self._driver.run_on_server_loop(self._resign_long_games)
            self._send_challenge()
            if time.monotonic() > next_fault_time:
                self._inject_random_fault()
                next_fault_time = time.monotonic() + FAULT_INTERVAL_SECONDS
            if played_count >= next_arena:
                next_arena += ARENA_INTERVAL_GAMES
                self._join_arena()
            if played_count >= next_restart:
                next_restart += RESTART_INTERVAL_GAMES
                self._kill_and_restart()
            if played_count >= next_report:
                next_report += max(game_count // 10, 1)
                self._print_resources(played_count)
            del self._driver.requests[:-200]
            time.sleep(0.02)
        self._stop_bot()
        return self._check_results()

    def close(self):
        if self._process.poll() is None:
            self._process.kill()

    def _write_config(self):
        unlimited = {"max_games_in_a_row": 0, "max_games_per_day": 0}
        config = {
            "lichess": {"url": self._driver.server.url, "concurrency": CONCURRENCY},
            "matchmaking": {"clocks": "1+0", "pause_seconds": 2, "rating_range": 4000},
            "challenges": {"speeds": "bullet", "bots": unlimited, "humans": unlimited},
            "engine": {"variety": self._rng.choice([20, 20, 25])},
        }
        (self._directory / "config.yaml").write_text(json.dumps(config))

    def _start_bot(self):
        self._process = psutil.Popen(
            [Path(sys.executable).with_name("oneply"), "bot"],
            cwd=self._directory,
            env=os.environ | {"LICHESS_BOT_TOKEN": self._driver.server.token},
            stderr=subprocess.DEVNULL,
        )
        started_at = time.monotonic()
        while not any(
            request.received_at > started_at
            for request in self._driver.find_requests("stream/event")
        ):
            if self._process.poll() is not None:
                raise RuntimeError(f"the bot exited with code {self._process.returncode}")
            time.sleep(0.05)

    def _stop_bot(self):
        """It is in an arena when it receives SIGTERM."""
        self._driver.clear_faults()
        self._join_arena(duration_seconds=3600)
        self._process.terminate()
        deadline = time.monotonic() + EXIT_TIMEOUT_SECONDS
        while self._process.poll() is None and time.monotonic() < deadline:
            self._driver.run_on_server_loop(self._resign_long_games)
            time.sleep(0.02)

    def _kill_and_restart(self):
        self._fault_counts["kill_and_restart"] += 1
        self._process.kill()
        self._process.wait()
        for path in self._directory.glob("data/running/*.jsonl"):
            path.write_text(path.read_text().replace('{"ply"', '{"new_key": 1, "ply"') + '{"pl')
        if self._fault_counts["kill_and_restart"] % 2 == 0:
            (self._directory / "data/state.json").write_text("")
        self._write_config()
        self._start_bot()

    def _count_played_games(self):
        games = list(self._state.games.values())
        return sum(game.status not in ("started", "aborted") for game in games)

    def _resign_long_games(self):
        running_games = self._state.list_running_games()
        self._max_running_count = max(self._max_running_count, len(running_games))
        for game in running_games:
            if game.board.ply() > MAX_PLIES:
                game.resign_game(not game.get_color(self._state.account))

    def _send_challenge(self):
        """Keep the slots and a short queue filled, but leave a slot to matchmaking at times."""
        running_count = len(self._driver.run_on_server_loop(self._state.list_running_games))
        for challenge_id in list(self._state.challenges)[:-3]:
            self._driver.run_on_server_loop(self._cancel_incoming_challenge, challenge_id)
        if running_count + len(self._state.challenges) < CONCURRENCY + (
            -1 if time.monotonic() % 20 < 5 else 2
        ):
            opponent, color = self._rng.choice(self._opponents), self._rng.choice(chess.COLORS)
            self._driver.send_challenge(opponent, base_seconds=60, challenger_color=color)

    def _cancel_incoming_challenge(self, challenge_id):
        if challenge_id in self._state.challenges:
            self._state.cancel_challenge(challenge_id)

    def _join_arena(self, duration_seconds=30):
        arena = self._driver.add_arena(
            self._opponents[0], base_seconds=60, duration_seconds=duration_seconds
        )
        for _ in range(MAX_JOIN_ATTEMPTS):  # An injected fault may hit the request for the arena.
            with suppress(OneplyError):
                request = ControlRequest(action="join", target=arena.id)
                send_request(self._directory / "data", request)
                break

    def _inject_random_fault(self):
        (inject,) = self._rng.choices(list(self._weights), list(self._weights.values()))
        if games := self._driver.run_on_server_loop(self._state.list_running_games):
            self._fault_counts[inject.__name__.lstrip("_")] += 1
            inject(self._rng.choice(games))

    def _break_move(self, _game):
        self._driver.inject_fault("/move/", self._rng.choice(TRANSPORT_FAULTS))

    def _slow_down_move(self, _game):
        self._driver.inject_fault("/move/", self._rng.choice(SLOW_FAULTS))

    def _lose_move(self, _game):
        self._driver.inject_fault("/move/", self._rng.choice(LOST_MOVE_FAULTS))

    def _break_game_stream(self, game):
        self._driver.inject_fault(f"stream/{game.id}", self._rng.choice(STREAM_FAULTS))
        self._driver.publish_event(game.id, None)

    def _return_404s_on_game_stream(self, game):
        self._driver.inject_fault(f"stream/{game.id}", faults.make_error_response(404), count=7)
        self._driver.publish_event(game.id, None)

    def _send_unknown_status(self, game):
        def publish_state():
            if game.is_running:
                self._state.publish_event(game.id, game.serialize_state() | {"status": "paused"})

        self._driver.run_on_server_loop(publish_state)

    def _remove_game_full_field(self, _game):
        key = self._rng.choice(["variant", "clock", "speed", "initialFen"])

        async def send_partial_game(request, handler):
            full = self._state.get_game(request.match_info["id"]).serialize_full()
            del full[key]
            return await faults.make_broken_stream(f"{json.dumps(full)}\n", "close")(
                request, handler
            )

        self._driver.inject_fault("game/stream", send_partial_game)

    def _send_malformed_events(self, game):
        self._driver.publish_event(game.id, {"type": "gameState"})
        self._driver.publish_event(game.id, {"type": "chatLine", "status": "mate"})
        self._driver.publish_event(EVENT_STREAM, {"type": "gameFinish", "game": {"id": game.id}})
        self._driver.publish_event(EVENT_STREAM, {"type": "challenge"})

    def _drop_event(self, _game):
        self._events_to_drop.add(self._rng.choice(["gameStart", "gameFinish", "gameState"]))

    def _should_drop_event(self, _stream_name, event):
        if event and event["type"] in self._events_to_drop:
            self._events_to_drop.remove(event["type"])
            return True
        return False

    def _break_other_request(self, _game):
        paths = ["accept", "chat", "export", "playing", "account$", "games/user", "tournament"]
        path = self._rng.choice([*paths, "challenge/player", "bot/online"])
        faults_for_path = TRANSPORT_FAULTS + SLOW_FAULTS * (
            path not in ("games/user", "bot/online")
        )
        if not self._driver.has_pending_fault(path):  # They would pile up on a rarely used path.
            self._driver.inject_fault(path, self._rng.choice(faults_for_path))

    def _rate_limit_chat_or_export(self, _game):
        if not self._driver.has_pending_fault("chat|export"):
            self._driver.inject_fault("chat|export", ERROR_429)

    def _close_event_stream(self, _game):
        self._driver.publish_event(EVENT_STREAM, None)

    def _reload_config(self, _game):
        if self._rng.random() < 0.3:
            (self._directory / "config.yaml").write_text("lichess: [")
        else:
            self._write_config()
        self._process.send_signal(signal.SIGHUP)

    def _print_resources(self, played_count):
        process = self._process
        print(
            f"{played_count:5} games: {process.memory_info().rss / 1e6:.0f} MB, "
            f"{process.num_threads()} threads, {len(process.net_connections())} sockets",
            flush=True,
        )

    def _check_results(self):
        account, games = self._state.account, list(self._state.games.values())
        arenas = self._driver.arena_api.arenas
        expected = Counter(
            (game.id, _get_result(game, account), game.terms.arena_id)
            for game in games
            if game.status not in ("started", "aborted")
        )
        lines = (self._directory / "data/games.jsonl").read_text().splitlines()
        records = map(json.loads, lines)
        recorded = Counter((item["game_id"], item["result"], item["arena_id"]) for item in records)
        log_text = "".join(path.read_text() for path in self._directory.glob("data/logs/*"))
        failures = {
            "games lost to the client": sum(
                game.status in ("outoftime", "noStart", "resign", "timeout")
                and _get_result(game, account) != "win"
                for game in games
            ),
            "games aborted": sum(game.status == "aborted" for game in games),
            "games left running": sum(game.is_running for game in games),
            "arenas without a game": sum(
                all(game.terms.arena_id != arena_id for game in games)
                for arena_id in list(arenas)[:-1]  # The last is left at once.
            ),
            "arenas not left": sum(arena.is_pairing for arena in arenas.values()),
            "records missing or wrong": (expected - recorded).total(),
            "records duplicated": (recorded - expected).total(),
            "tracebacks logged": log_text.count("Traceback"),
            "exit code": self._process.poll(),
        }
        print(f"faults: {self._fault_counts.total()}, {dict(self._fault_counts.most_common())}")
        print(f"statuses: {dict(Counter(game.status for game in games))}")
        print(
            f"arena games: {sum(bool(game.terms.arena_id) for game in games)}, from matchmaking: "
            f"{sum(game.terms.challenger is account for game in games)}, "
            f"most at once: {self._max_running_count}"
        )
        print(*(f"{name}: {count}" for name, count in failures.items()), sep="\n")
        return all(count == 0 for count in failures.values())


def _get_result(game, account):
    if game.winner is None:
        return "draw"
    return "win" if game.winner == game.get_color(account) else "loss"


def main():
    directory = Path(tempfile.mkdtemp(prefix="oneply-soak-"))
    with (
        closing(ServerDriver(User("Oneply"))) as driver,
        closing(SoakTest(driver, directory)) as soak,
    ):
        has_passed = soak.run(int(sys.argv[1]) if sys.argv[1:] else 1000)
    print(f"{'Passed' if has_passed else 'Failed'}. The bot's files are in {directory}.")
    return int(not has_passed)


if __name__ == "__main__":
    sys.exit(main())
