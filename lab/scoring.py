"""Scoring the positions of games: which moves to score, and how many positions at a time."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import chess

from engine.decision import DRAW_VALUE, Decision, sort_moves
from engine.engine import Engine
from engine.settings import AUTO_CANDIDATES

POLICY_CANDIDATE_COUNT = 6  # With four, T1 misses some better moves, and so some mistakes.
_EXACT_VALUES = (0, DRAW_VALUE, 1)


def map_concurrently[T, R](
    function: Callable[[T], R], items: Iterable[T], engine: Engine
) -> Iterator[R]:
    """A lazy `map` with one thread for each worker of the network.

    On a CPU a larger batch is no faster per row, but one position cannot keep every worker busy.
    """
    thread_count = engine.evaluator.network.session.config.worker_count
    with ThreadPoolExecutor(thread_count, "scoring") as executor:
        yield from executor.map(function, items, buffersize=2 * thread_count)


def score_turn(engine: Engine, board: chess.Board, played_move: chess.Move | None) -> Decision:
    """Analyse every move, or only `played_move` and the moves that a policy favors."""
    if _should_use_policy(engine, board):
        estimates = engine.evaluator.estimate_values(engine.evaluator.network, board)
        moves = [
            move
            for rank, move in enumerate(sort_moves(estimates, estimates))
            if rank < POLICY_CANDIDATE_COUNT or move == played_move or board.gives_checkmate(move)
        ]
        decision = engine.select_move(board, moves=moves, is_analysis=True)
        # A review takes an exact best value as a proof, which only holds if no move is omitted.
        if max(decision.values.values()) not in _EXACT_VALUES:
            return decision
    return engine.select_move(board, is_analysis=True)


def _should_use_policy(engine: Engine, board: chess.Board) -> bool:
    """On a GPU, one batch scores every move in about the time of one row."""
    network = engine.evaluator.network
    return (
        engine.settings.candidates == AUTO_CANDIDATES
        and network.plays_by_prior
        and network.session.config.device == "cpu"
        and not board.chess960
    )
