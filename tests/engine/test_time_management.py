import math
import random
import time
from types import SimpleNamespace

import chess
import numpy as np
import pytest

from common.deadline import Deadline
from engine.decision import MoveSource
from engine.evaluator import MoveEvaluator
from engine.time_management import compute_move_time
from engine.uci.parsing import parse_go
from tests.support import StubNetwork, make_board

BOARD = make_board("e4 e5 Nf3 Qg5")
HOUR = 3600


class SlowNetwork(StubNetwork):
    """Advances a fake clock by an hour for each move. Later moves get higher values."""

    def __init__(self):
        super().__init__(0.5)
        self.now, self.evaluated_moves = 0.0, []

    def evaluate(self, board, moves, deadline=None):
        self.now += HOUR * len(moves)
        self.evaluated_moves = list(moves)
        return np.linspace(0.2, 0.3, len(moves))


@pytest.fixture
def slow_network(monkeypatch):
    network = SlowNetwork()
    clock = SimpleNamespace(perf_counter=lambda: network.now + time.perf_counter() / 1e6)
    monkeypatch.setattr("engine.evaluator.time", clock)
    return network


def test_bundled_prior_selects_the_moves_that_fit_the_deadline(
    make_engine, evaluator, slow_network
):
    engine = make_engine(MoveEvaluator(slow_network, evaluator.network))
    decision = engine.select_move(BOARD, Deadline(6.5 * HOUR))
    assert len(slow_network.evaluated_moves) == 5
    assert BOARD.san(slow_network.evaluated_moves[0]) == "Nxg5"
    assert (decision.move, decision.source) == (
        slow_network.evaluated_moves[-1],
        MoveSource.FALLBACK,
    )

    decision = engine.select_move(BOARD, Deadline(HOUR))
    assert (BOARD.san(decision.move), decision.source) == ("Nxg5", MoveSource.FALLBACK)

    assert engine.select_move(BOARD, Deadline(100 * HOUR)).source == MoveSource.NETWORK
    assert len(slow_network.evaluated_moves) == BOARD.legal_moves.count()


def test_expired_deadline_uses_the_single_row_evaluation(make_engine):
    decision = make_engine().select_move(BOARD, Deadline(0))
    assert (BOARD.san(decision.move), decision.source) == ("Nxg5", MoveSource.FALLBACK)


def test_a_move_never_gets_more_than_half_of_the_clock():
    rng = random.Random(11)
    for _ in range(2000):
        remaining, increment = rng.uniform(-1, 10) ** 3, rng.choice([-1, 0, 0.01, 2, 60])
        moves = rng.choice([None, -3, 0, 1, 40])
        seconds = compute_move_time(remaining, increment, overhead=rng.random(), moves_to_go=moves)
        assert 0 <= seconds <= max(remaining / 2, 0)


@pytest.mark.parametrize(
    ("arguments", "min_seconds", "max_seconds"),
    [
        ("", math.inf, math.inf),
        ("depth 5 nodes 1", math.inf, math.inf),
        ("infinite wtime 5", math.inf, math.inf),
        ("movetime 1000", 0.9, 1),
        ("winc 1000 wtime 60000 btime 1", 2.5, 3),
        ("wtime 60000 movetime 100", 0.05, 0.1),
        ("wtime 10000 movestogo 2", 4, 5),
        ("btime 60000", 0, 0),
        ("wtime -78 winc 8000", 0, 0),
        ("wtime", 0, 0),
        ("wtime soon", 0, 0),
    ],
)
def test_go_becomes_a_time_limit(arguments, min_seconds, max_seconds):
    assert (
        min_seconds
        <= parse_go(arguments).compute_time_limit(chess.WHITE, overhead=0.03)
        <= max_seconds
    )
