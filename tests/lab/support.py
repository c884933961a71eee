import io
import json
import logging
import shlex
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import chess
import chess.pgn

from engine.decision import MoveResult
from lab.game_runner import ClockedGame, Outcome
from lab.match import MatchGame
from lab.match_statistics import MatchStatistics
from oneply.cli import main

TWO_MATES = "6k1/p4ppp/8/8/8/8/8/1R2RK2 b - - 0 1,a7a6 b1b8,600"
BACK_RANK = "r5k1/p4ppp/8/8/8/8/4RPPP/4R1K1 b - - 0 1,a7a6 e2e8 a8e8 e1e8,1200"
PUZZLE_CSV = f"FEN,Moves,Rating\n{TWO_MATES}\n{BACK_RANK}\n"


class ScriptedPlayer:
    """Plays `moves`, in UCI, and reports that each took `seconds`."""

    name = "Scripted"

    def __init__(self, moves, seconds=0):
        self._moves, self._seconds = iter(moves.split()), seconds

    def select_move(self, board, clocks=None, game=None):
        return MoveResult(chess.Move.from_uci(next(self._moves)), 0.9, "network", self._seconds)


class CommandOutput(NamedTuple):
    stdout: str
    stderr: str

    @property
    def report(self):
        return json.loads(self.stdout)


def run_command(*arguments, exit_code=0):
    """Run `oneply` in this process, without changing its signal and log handlers."""
    with (
        redirect_stdout(io.StringIO()) as stdout,
        redirect_stderr(io.StringIO()) as stderr,
        mock.patch.object(signal, "signal"),
        mock.patch.multiple(logging.root, handlers=[], level=logging.root.level),
    ):
        assert main(list(map(str, arguments))) == exit_code, stderr.getvalue()
    return CommandOutput(stdout.getvalue(), stderr.getvalue())


def run_failing_command(*arguments):
    """The last line that a command prints before it exits with 1."""
    return run_command(*arguments, exit_code=1).stderr.splitlines()[-1]


def build_engine_command(**faults):
    script = Path(__file__).with_name("scripted_engine.py")
    return shlex.join([sys.executable, str(script), json.dumps(faults)])


def read_pgn(path):
    with Path(path).open() as file:
        return list(iter(lambda: chess.pgn.read_game(file), None))


def make_game(number, score, opening_index=None, cause="position"):
    """Games are identical if their color and `opening_index` are."""
    opening = chess.Board.from_chess960_pos(number // 2 if opening_index is None else opening_index)
    color, record = number % 2 == 0, ClockedGame(opening, {}, None)
    record.outcome = Outcome({1: color, 0.5: None, 0: not color}[score], cause)
    return MatchGame(number, opening, record)


def make_match(scores, level=None, sprt=None):
    match = MatchStatistics("A", f"B at {level}", level, sprt)
    for number, score in enumerate(scores):
        match.add_game(make_game(number, score))
    return match
