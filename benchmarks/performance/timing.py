"""Milliseconds a move: python -m benchmarks.performance.timing GAMES.pgn THREADS COUNT NAME...

The named players take turns on COUNT positions, over plain pipes, on THREADS cores. It prints JSON.
"""

import json
import os
import random
import shlex
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import chess.pgn

from benchmarks.performance.players import list_players

BLOCK_COUNT = 10  # A player gets a block of positions in a row, so that its weights stay in cache.


class EngineProcess:
    def __init__(self, config, exit_stack):
        pipe = subprocess.PIPE
        self._process = exit_stack.enter_context(
            subprocess.Popen(
                shlex.split(config.command),
                stdin=pipe,
                stdout=pipe,
                stderr=subprocess.DEVNULL,
                text=True,
            )
        )
        self._go = "go nodes 1" if config.limit.nodes else "go depth 1"
        options = [f"setoption name {name} value {text}" for name, text in config.options.items()]
        self._send_request(["uci", *options, "isready"], "readyok")

    def time_move(self, moves):
        """As in a game, the engine already has the position of its previous move."""
        previous, position = (f"position startpos moves {' '.join(m)}" for m in (moves[:-2], moves))
        self._send_request([previous, "isready"], "readyok")
        start_time = time.perf_counter()
        move = self._send_request([position, self._go], "bestmove").split()[1]
        return move, 1000 * (time.perf_counter() - start_time)

    def _send_request(self, lines, response_prefix):
        print(*lines, sep="\n", file=self._process.stdin, flush=True)
        return next(line for line in self._process.stdout if line.startswith(response_prefix))


def sample_positions(path, count):
    """The moves up to one position of each of the first `count` games."""
    rng = random.Random(0)
    with path.open(errors="replace") as file:
        while count:
            if moves := list(map(str, chess.pgn.read_game(file).mainline_moves()))[:-1]:
                count -= 1
                yield moves[: rng.randint(1, len(moves))]


def time_players(configs, positions):
    """The first position of each block is a warm-up."""
    results = {name: [] for name in configs}
    with ExitStack() as stack:
        processes = {name: EngineProcess(config, stack) for name, config in configs.items()}
        for block in range(BLOCK_COUNT):
            for name, process in processes.items():
                _, *timings = map(process.time_move, positions[block::BLOCK_COUNT])
                results[name] += timings
    return {
        name: {
            "median": round(statistics.median(ms for _, ms in timings), 2),
            "mean": round(statistics.mean(ms for _, ms in timings), 2),
            "moves": " ".join(move for move, _ in timings),
        }
        for name, timings in results.items()
    }


if __name__ == "__main__":
    thread_count, position_count = map(int, sys.argv[2:4])
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:thread_count])
    players = list_players(thread_count)
    positions = list(sample_positions(Path(sys.argv[1]), position_count + BLOCK_COUNT))
    print(json.dumps(time_players({name: players[name] for name in sys.argv[4:]}, positions)))
