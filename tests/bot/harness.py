"""A bot on a local server, in this process or as the real command.

No timeout expires by accident: each is longer than any test, and only retry delays and polling
intervals are short. A test shortens the timeout that its fault needs, or advances the clock.
"""

import asyncio
import dataclasses
import json
import math
import os
import subprocess
import threading
from concurrent.futures import Future
from contextlib import suppress

from benchmarks.mock_lichess.driver import ServerDriver
from bot.bot import Bot
from bot.control import ControlRequest
from bot.game.context import GameObserver
from bot.game.engine_supervisor import EngineSupervisor
from bot.lichess.authentication import authenticate
from bot.lichess.client import LichessClient
from bot.local_server.state import EVENT_STREAM
from bot.local_server.users import User
from bot.settings import Config
from bot.storage.files import read_json_lines
from bot.timeouts import RateLimits, Timeouts
from tests.support import ONEPLY, TIMEOUT_SECONDS, wait_until

LONG_TIMEOUT_SECONDS = 10 * TIMEOUT_SECONDS
SHORT_DELAY_SECONDS = 0.02
LONG_TIMEOUTS = {name: LONG_TIMEOUT_SECONDS for name in vars(Timeouts()) if "timeout" in name}
TEST_TIMEOUTS = Timeouts(
    **LONG_TIMEOUTS,
    ongoing_games_interval=LONG_TIMEOUT_SECONDS,  # Polling would hide a fault in handling events.
    game_lookup_margin=LONG_TIMEOUT_SECONDS,
    **{
        name: SHORT_DELAY_SECONDS
        for name in vars(Timeouts())
        if name.endswith(("_delay", "_backoff", "_step", "_interval"))
        and name not in ("ongoing_games_interval", "heartbeat_interval")
    },
)
TEST_RATE_LIMITS = RateLimits(
    event_stream_interval=SHORT_DELAY_SECONDS, throttled_move_interval=SHORT_DELAY_SECONDS
)


class AdvanceableEventLoop(asyncio.SelectorEventLoop):
    skipped_seconds = 0

    def time(self):
        return super().time() + self.skipped_seconds

    def advance_clock(self, seconds):
        self.skipped_seconds += seconds


class BotHarness(ServerDriver):
    def __init__(self, data_directory, engine, log_entries):
        super().__init__(User("Oneply"), keep_alive_seconds=0.2)
        self.data_directory, self.engine, self.log_entries = data_directory, engine, log_entries
        self.bot = self.exit_result = self._loop = None
        self._processes = []

    def build_settings(self, **sections):
        return {
            "data_dir": str(self.data_directory),
            **sections,
            "matchmaking": {"enabled": False, "pause_seconds": 0} | sections.get("matchmaking", {}),
            "game": {"abort_after": LONG_TIMEOUT_SECONDS} | sections.get("game", {}),
            "lichess": {"url": self.server.url} | sections.get("lichess", {}),
        }

    def start_bot(self, game_limit=math.inf, load_engine=None, timeouts=(), limits=(), **sections):
        self.data_directory.mkdir(exist_ok=True)
        self.sections = sections  # A reload reads these again.
        self._timeouts = dataclasses.replace(TEST_TIMEOUTS, **dict(timeouts))
        client = LichessClient(self.server.url, self.server.token, self._timeouts)
        config = self._load_config()
        self.bot = Bot(
            config,
            client,
            asyncio.run(authenticate(client)),
            EngineSupervisor(load_engine or (lambda *_: self.engine), config.engine),
            load_config=self._load_config,
            rate_limits=dataclasses.replace(TEST_RATE_LIMITS, **dict(limits)),
            observer=GameObserver(),
            game_limit=game_limit,
        )
        self.exit_result, self._loop = Future(), AdvanceableEventLoop()
        self._task = self._loop.create_task(self.bot.run())
        threading.Thread(target=self._run_bot, daemon=True).start()

    def stop_bot(self):
        self._loop.call_soon_threadsafe(self.bot.stop)
        self.wait_for_exit()

    def wait_for_exit(self):
        self.exit_result.result(TIMEOUT_SECONDS)

    def set_timeouts(self, **timeouts):
        """It affects only the timers that the bot starts afterwards."""
        vars(self._timeouts).update(timeouts)

    def wrap_with_timeouts(self, fault, **timeouts):
        """Return a fault that sets `timeouts` when its request arrives, then applies `fault`."""

        def apply_fault(request, handler):
            self.set_timeouts(**timeouts)
            return fault(request, handler)

        return apply_fault

    def advance_clock(self, seconds):
        """Expire the dispatcher's timers that are due within `seconds`."""
        self._loop.call_soon_threadsafe(self._loop.advance_clock, seconds)

    def hold_request(self, path_pattern):
        """Return a function that lets the server handle the next matching request."""
        released = asyncio.Event()

        async def wait_for_release(request, handler):
            await released.wait()
            return await handler(request)

        self.inject_fault(path_pattern, wait_for_release)
        return lambda: self.run_on_server_loop(released.set)

    def wait_until_online(self):
        wait_until(lambda: EVENT_STREAM in self.state.streams)

    def send_control(self, action, target="", option=""):
        request = ControlRequest(action=action, target=target, option=option)
        future = asyncio.run_coroutine_threadsafe(
            self.bot.control.handle_request(request), self._loop
        )
        return future.result(TIMEOUT_SECONDS)

    def get_status(self):
        return self.send_control("status").status

    def find_log_entries(self, event):
        return [entry for entry in self.log_entries if event in entry["event"]]

    def write_config(self, **sections):
        """Write config.yaml, and return the environment that the real command needs."""
        path = self.data_directory.parent / "config.yaml"
        path.write_text(json.dumps(self.build_settings(**sections)))
        return {**os.environ, "LICHESS_BOT_TOKEN": self.server.token}

    def spawn_bot(self, *arguments, **sections):
        process = subprocess.Popen(
            [ONEPLY, "bot", *arguments],
            env=self.write_config(**sections),
            cwd=self.data_directory.parent,
            stderr=subprocess.PIPE,
            text=True,
        )
        self._processes.append(process)
        return process

    def start_game(self, challenger=None, **terms):
        return self.wait_for_game(self.send_challenge(challenger, **terms))

    def wait_for_game(self, game_id):
        return wait_until(lambda: self.state.games.get(game_id))

    def wait_for_decline_reason(self, challenge_id):
        """None if the bot accepts the challenge."""
        (request,) = wait_until(lambda: self.find_requests(f"{challenge_id}/(decline|accept)"))
        return json.loads(request.body)["reason"] if request.body else None

    def wait_for_plies(self, game, ply_count):
        wait_until(lambda: self.run_on_server_loop(lambda: len(game.board.move_stack)) >= ply_count)

    def wait_for_opponent_turn(self, game):
        color = not game.get_color(self.state.account)
        wait_until(lambda: self.run_on_server_loop(lambda: game.board.turn) == color)
        return color

    def play_opponent_moves(self, game, count=1):
        for _ in range(count):
            self.wait_for_opponent_turn(game)
            self.run_on_server_loop(
                lambda: game.play_move(game.board.turn, min(map(str, game.board.legal_moves)))
            )

    def play_until_opponent_resigns(self, game):
        """The opponent moves once, waits for the bot's response and resigns. Return the record."""
        self.play_opponent_moves(game)
        self.run_on_server_loop(game.resign_game, self.wait_for_opponent_turn(game))
        return self.wait_for_record(game)

    def read_records(self):
        return [line for _, line in read_json_lines(self.data_directory / "games.jsonl") if line]

    def wait_for_record(self, game):
        (record,) = wait_until(
            lambda: [record for record in self.read_records() if record["game_id"] == game.id]
        )
        return record

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()
        if self.bot and not self.exit_result.done():
            self.set_timeouts(shutdown_timeout=0)
            with suppress(RuntimeError):  # The bot has just exited, and its loop is closed.
                self._loop.call_soon_threadsafe(self._task.cancel)
            self.exit_result.exception(TIMEOUT_SECONDS)
        super().close()

    def abort_running_games(self):
        for game in self.state.list_running_games():
            game.end_game("aborted")

    def _load_config(self):
        return Config(**self.build_settings(**self.sections))

    def _run_bot(self):
        try:
            asyncio.run(asyncio.wait([self._task]), loop_factory=lambda: self._loop)
            self.exit_result.set_result(self._task.result())
        except (Exception, asyncio.CancelledError) as error:
            self.exit_result.set_exception(error)
