"""A Lichess client's own delay and memory: python -m benchmarks.bot_latency [COMMAND ...]

Oneply's bot and each COMMAND run at the same time, each on its own local server, and take turns
move by move so that they see the same load. A COMMAND gets LICHESS_URL and LICHESS_BOT_TOKEN. It
must accept eight games at once, and its engine must be `python -m benchmarks.timing_wrapper`.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from statistics import median, quantiles

import chess
import psutil

from benchmarks.mock_lichess.driver import ServerDriver
from bot.local_server.state import EVENT_STREAM
from bot.local_server.users import User, select_quiescence_move

GAME_COUNT = 8
MOVES_PER_GAME = 12
IDLE_SECONDS = 0.1  # Before each move, for the previous one to complete.
TIMEOUT_SECONDS = 60


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"condition not true within {TIMEOUT_SECONDS} s")
        time.sleep(0.01)
    return result


class MeasuredClient:
    def __init__(self, name, command, directory):
        self.name, self._decision_times_path = name, directory / "decision_times"
        self.turns, self.first_move_delays, self.memory_megabytes = [], [], []
        self._driver = driver = ServerDriver(User("Oneply"))
        self._move_received = threading.Event()
        driver.inject_fault("/move/", self._signal_move, count=float("inf"))
        config = {
            "lichess": {"url": driver.server.url, "concurrency": GAME_COUNT},
            "matchmaking": {"enabled": False},
            "engine": {"variety": 0},
        }
        (directory / "config.yaml").write_text(json.dumps(config))
        environment = os.environ | {
            "LICHESS_URL": driver.server.url,
            "LICHESS_BOT_TOKEN": driver.server.token,
            "DECISION_TIMES": str(self._decision_times_path),
        }
        self._process = psutil.Popen(
            command,
            env=environment,
            cwd=directory,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
        )

    def start_game(self):
        driver = self._driver
        wait_until(lambda: EVENT_STREAM in driver.state.streams)
        opponent = User(f"Player{len(driver.state.games)}", is_bot=False)
        game_id = driver.send_challenge(opponent, base_seconds=300)
        first_move = wait_until(lambda: driver.find_requests(f"{game_id}/move/"))[0]
        accept = driver.find_requests(f"{game_id}/accept")[0]
        self.first_move_delays.append(first_move.received_at - accept.received_at)
        self._game = driver.state.games[game_id]

    def play_turn(self):
        """Record when the opponent's move was published, and when the client's move arrived."""
        game = self._game

        def play_opponent_move():
            game.play_move(chess.BLACK, select_quiescence_move(game.board).uci())
            return time.monotonic()

        time.sleep(IDLE_SECONDS)
        if game.is_running:
            self._move_received.clear()
            published_at = self._driver.run_on_server_loop(play_opponent_move)
            if game.is_running and self._move_received.wait(TIMEOUT_SECONDS):
                move_request = self._driver.find_requests(f"{game.id}/move/")[-1]
                self.turns.append((published_at, move_request.received_at))

    def sample_memory(self, game_count):
        while len(self._driver.state.list_running_games()) < game_count:  # One has ended in mate.
            self.start_game()
        processes = [self._process, *self._process.children(recursive=True)]
        total_bytes = sum(process.memory_full_info().pss for process in processes)
        self.memory_megabytes.append(total_bytes / 1e6)

    def format_report(self):
        lines = self._decision_times_path.read_text().splitlines()
        decisions = [tuple(map(float, line.split())) for line in lines]
        delays = [
            1000 * (end - start - sum(to - at for at, to in decisions if start < at < end))
            for start, end in self.turns
        ]
        return (
            f"{self.name}\n  own delay: median {median(delays):.2f} ms, 90th percentile "
            f"{quantiles(delays, n=10)[-1]:.2f} ms, over {len(delays)} moves\n"
            f"  accept to first move: {1000 * median(self.first_move_delays):.0f} ms\n"
            f"  memory (PSS): {self.memory_megabytes[0]:.0f} MB at 1 game, "
            f"{self.memory_megabytes[-1]:.0f} MB at {GAME_COUNT}"
        )

    def close(self):
        for process in [*self._process.children(recursive=True), self._process]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._driver.close()

    async def _signal_move(self, request, handler):
        self._move_received.set()
        return await handler(request)


def main():
    commands = {"oneply bot": [sys.executable, "-m", "benchmarks.timing_wrapper", "bot"]}
    commands |= {command: shlex.split(command) for command in sys.argv[1:]}
    with ExitStack() as stack:
        clients = []
        for name, command in commands.items():
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            clients.append(stack.enter_context(closing(MeasuredClient(name, command, directory))))
        for game_count in range(1, GAME_COUNT + 1):  # The earlier games stay open.
            for client in clients:
                client.start_game()
            for _ in range(MOVES_PER_GAME):
                for client in clients:
                    client.play_turn()
            for client in clients:
                client.sample_memory(game_count)
        print(*(client.format_report() for client in clients), sep="\n")
    print(f"load average: {os.getloadavg()[0]:.1f} on {os.process_cpu_count()} cores")


if __name__ == "__main__":
    main()
