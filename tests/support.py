"""Shared test helpers: the real commands, optional fixture files, and seeded games."""

import json
import os
import queue
import random
import subprocess
import sysconfig
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import chess
import numpy as np
import pytest

from common.errors import OneplyError
from common.uci_process import find_stockfish
from engine.evaluator import MoveEvaluator
from models.network import Network
from models.runtime.session import ExecutionConfig

ROOT = Path(__file__).parent.parent
ONEPLY = str(Path(sysconfig.get_path("scripts")) / "oneply")
ONEPLY_UCI = f"{ONEPLY}-uci"
T1_FILE = "leela/t1-256x10-distilled-swa-2432500.pb.gz"
TIMEOUT_SECONDS = 60  # Only a failing test reaches it.
COMMAND_TIMEOUT_SECONDS = 1800  # The same, for commands that convert or train a network.


def skip_or_fail(reason):
    (pytest.fail if os.environ.get("ONEPLY_TEST_ALL") else pytest.skip)(reason)


def get_fixture_path(name):
    path = ROOT.parent / "shared" / name
    if not path.exists():
        skip_or_fail(f"needs ../shared/{name}")
    return path


def require_stockfish():
    try:
        return find_stockfish()
    except OneplyError:
        skip_or_fail("needs Stockfish")


def run_oneply(*arguments, **options):
    result = subprocess.run(
        [ONEPLY, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=COMMAND_TIMEOUT_SECONDS,
        **options,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_oneply_json(*arguments):
    return json.loads(run_oneply(*arguments, "--json"))


def run_oneply_error(*arguments, **options):
    """The last line that a failing command prints."""
    result = subprocess.run(
        [ONEPLY, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=COMMAND_TIMEOUT_SECONDS,
        **options,
    )
    assert result.returncode == 1, result.stdout + result.stderr
    assert "Traceback" not in result.stderr
    return result.stderr.splitlines()[-1]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, f"{condition} not true within {TIMEOUT_SECONDS=}"
        time.sleep(0.01)
    return result


def generate_random_positions(seed, count):
    """Positions with their history, from random games biased to castling and promotion."""
    rng, board = random.Random(seed), chess.Board()
    while count:
        moves = list(board.legal_moves)
        if not moves or board.ply() > 160:
            board = chess.Board()
            continue
        if rng.random() < 0.25:
            yield board.copy()
            count -= 1
        unusual = [m for m in moves if board.is_castling(m) or m.promotion]
        board.push(rng.choice(unusual if unusual and rng.random() < 0.3 else moves))


def make_board(moves, fen=chess.STARTING_FEN):
    board = chess.Board(fen)
    for san in moves.split():
        board.push_san(san)
    return board


class StubNetwork(Network):
    """Fixed values, keyed by UCI move."""

    evaluates_terminal_moves = supports_chess960 = True

    def __init__(self, default_value, **values):
        super().__init__(SimpleNamespace(path=Path("bundled.onnx"), config=ExecutionConfig()))
        self.default_value, self.values = default_value, values

    def evaluate(self, board, moves, deadline=None):
        return np.array([self.values.get(move.uci(), self.default_value) for move in moves])


class StubEvaluator(MoveEvaluator):
    def __init__(self, default_value, **values):
        super().__init__(StubNetwork(default_value, **values))


class UciProcess:
    """The real `oneply-uci` process."""

    def __init__(self):
        pipe = subprocess.PIPE
        self.process = subprocess.Popen([ONEPLY_UCI], stdin=pipe, stdout=pipe, stderr=pipe)
        self._lines = queue.Queue()
        self._reader = threading.Thread(target=self._read_stdout)
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self._reader.join()
        with self.process:
            assert self.process.stderr.read() == b""

    def send(self, *lines):
        for line in lines:
            self.process.stdin.write((line if isinstance(line, bytes) else line.encode()) + b"\n")
        self.process.stdin.flush()

    def read_until(self, prefix):
        lines = []
        while not lines or not lines[-1].startswith(prefix):
            lines.append(self._lines.get(timeout=TIMEOUT_SECONDS))
        return lines

    def sync(self, *lines):
        self.send(*lines, "isready")
        return self.read_until("readyok")[:-1]

    def go(self, *lines):
        self.send(*lines)
        return self.read_until("bestmove")

    def wait_for_load(self, *lines):
        """Return the line that names the network. `readyok` may precede it on a busy machine."""
        output = self.go(*lines, "go depth 1")
        return next(line for line in output if line.startswith("info string playing"))

    def read_remaining_lines(self):
        """The lines that the process prints after its stdin is closed."""
        self.process.stdin.close()
        assert self.process.wait(TIMEOUT_SECONDS) == 0
        self._reader.join()
        return list(self._lines.queue)

    def _read_stdout(self):
        for line in self.process.stdout:
            self._lines.put(line.decode("ascii").rstrip("\n"))
