"""A bot on a local server, in this process with short timeouts or as the real command."""

import asyncio
import dataclasses
import json
import math
import os
import subprocess
import threading
import time
from concurrent.futures import Future

from bot.bot import Bot
from bot.control.protocol import ControlRequest
from bot.game.context import GameObserver
from bot.game.engine_supervisor import EngineSupervisor
from bot.lichess.authentication import authenticate
from bot.lichess.client import LichessClient
from bot.local_server.driver import ServerDriver
from bot.local_server.state import EVENT_STREAM
from bot.local_server.users import User
from bot.rate_limits import RateLimits
from bot.settings import Config
from bot.storage.jsonl import read_lines
from bot.timeouts import Timeouts
from tests.support import ONEPLY, TIMEOUT_SECONDS, wait_until

NEVER = 10 * TIMEOUT_SECONDS
TEST_TIMEOUTS = Timeouts(
    stream_read_timeout=1.5,
    stream_replay_delay=0.05,
    initial_backoff=0.02,
    max_backoff=0.2,
    rate_limit_backoff=1,
    game_stream_backoff_step=0.01,
    game_stream_max_backoff=0.05,
    game_stream_max_error_backoff=0.1,
    game_stream_rate_limit_backoff=0.3,
    game_resync_delay=0.05,
    game_lookup_interval=0.1,
    game_lookup_margin=0.5,
    game_finish_timeout=0.3,
    ongoing_games_interval=NEVER,  # Polling would hide a fault in the handling of events.
    move_retry_delay=0.03,
    move_rate_limit_delay=0.1,
    move_ack_timeout=0.5,
    game_action_retry_delay=0.1,
    accept_retry_delay=0.02,
    unconfirmed_accept_timeout=0.3,
    challenge_timeout=0.5,
    cancel_retry_delay=0.02,
    matchmaking_backoff=0.05,
    quota_check_interval=0.05,
    arena_poll_interval=0.2,
    arena_retry_delay=0.02,
    team_poll_interval=0.2,
    rating_refresh_interval=0.05,
    backfill_interval=0.05,
    sync_retry_delay=0.1,
    storage_retry_delay=0.2,
)
TEST_RATE_LIMITS = RateLimits(event_stream_interval=0.05, throttled_move_interval=0.05)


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
            "lichess": {"url": self.server.url} | sections.get("lichess", {}),
        }

    def start_bot(self, game_limit=math.inf, load_engine=None, timeouts=(), limits=(), **sections):
        self.data_directory.mkdir(exist_ok=True)
        self.sections = sections  # A reload reads these again.
        timeouts = dataclasses.replace(TEST_TIMEOUTS, **dict(timeouts))
        client = LichessClient(self.server.url, self.server.token, timeouts)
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
        self.exit_result, self._loop = Future(), asyncio.new_event_loop()
        threading.Thread(target=self._run_bot, daemon=True).start()

    def stop_bot(self):
        self._loop.call_soon_threadsafe(self.bot.stop)
        self.wait_for_exit()

    def wait_for_exit(self):
        self.exit_result.result(TIMEOUT_SECONDS)

    def wait_until_online(self):
        wait_until(lambda: EVENT_STREAM in self.state.streams)

    def send_control(self, action, target="", option=""):
        request = ControlRequest(action=action, target=target, option=option)
        future = asyncio.run_coroutine_threadsafe(self.bot.handle_request(request), self._loop)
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
        return [line for _, line in read_lines(self.data_directory / "games.jsonl") if line]

    def wait_for_record(self, game):
        (record,) = wait_until(
            lambda: [record for record in self.read_records() if record["game_id"] == game.id]
        )
        return record

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()
        self.clear_faults()
        if self.bot and not self.exit_result.done():
            self._loop.call_soon_threadsafe(self.bot.stop)
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not self.exit_result.done():
                assert time.monotonic() < deadline, "the bot did not exit"
                self.run_on_server_loop(self.abort_running_games)
                time.sleep(0.02)
        super().close()

    def abort_running_games(self):
        for game in self.state.list_running_games():
            game.end_game("aborted")

    def _load_config(self):
        return Config(**self.build_settings(**self.sections))

    def _run_bot(self):
        try:
            asyncio.run(self.bot.run(), loop_factory=lambda: self._loop)
            self.exit_result.set_result(None)
        except Exception as error:
            self.exit_result.set_exception(error)
