"""The built-in finisher's steps: a proven mate, else a solved endgame, else the most progress."""

from abc import abstractmethod

import chess

from engine.decision import DRAW_VALUE, Decision, Mate, MoveSource, sort_moves
from engine.safeguards.base import MoveRequest, Safeguard
from engine.safeguards.finisher.endgames import find_shortest_wins
from engine.safeguards.finisher.mate_search import find_mate
from engine.safeguards.finisher.quiescence import QuiescenceSearch

WINNING_THRESHOLD = 0.9
VALUE_TOLERANCE = 0.01  # The network cannot rank moves that are this close to its best.
MAX_MATE_NODES = 1500
MAX_QUIESCENCE_NODES = 700
NODES_PER_SECOND = 10_000  # A third of the rate of a slow core.
SOLVED_WIN_PROBABILITY = 0.999
DRIFT_PLIES = 8  # Without a capture or a pawn move.


def is_decided(board: chess.Board, best_value: float) -> bool:
    """Whether the side to move is winning, or faces a bare king."""
    return board.occupied_co[not board.turn].bit_count() == 1 or best_value > WINNING_THRESHOLD


def is_won(board: chess.Board, decision: Decision) -> bool:
    """`is_decided`, by the network or a tablebase."""
    return is_decided(board, max(*decision.evaluation.values.values(), decision.win_probability))


def is_drifting(board: chess.Board) -> bool:
    return board.halfmove_clock >= DRIFT_PLIES


class FinisherStep(Safeguard):
    """Acts only in a decided position whose move is not yet final."""

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        if decision.is_final or not self._is_applicable(request.board, decision):
            return decision
        return self._select_move(request, decision)

    def _is_applicable(self, board: chess.Board, decision: Decision) -> bool:
        return is_won(board, decision)

    @abstractmethod
    def _select_move(self, request: MoveRequest, decision: Decision) -> Decision: ...


class MateFinisher(FinisherStep):
    def _select_move(self, request: MoveRequest, decision: Decision) -> Decision:
        max_nodes = int(min(MAX_MATE_NODES, request.deadline.remaining * NODES_PER_SECOND))
        line = find_mate(request.board, decision.rank_preferences(), max_nodes)
        if not line:
            return decision
        move = line[0]
        decision = decision.correct_values({move: 1.0}, {move: Mate((len(line) + 1) // 2, line)})
        return decision.select_move(move, MoveSource.FINISHER)


class SolvedEndgameFinisher(FinisherStep):
    """The tables ignore the game's history and any further pieces, so each move is checked."""

    def _is_applicable(self, board: chess.Board, decision: Decision) -> bool:
        """A table decides its own endgame: 9M gives a won KQ v KR less than WINNING_THRESHOLD."""
        return board.occupied.bit_count() <= 4 or is_won(board, decision)

    def _select_move(self, request: MoveRequest, decision: Decision) -> Decision:
        moves = decision.rank_preferences()
        while wins := find_shortest_wins(request.board, moves, request.deadline):
            if safe_wins := [move for move in wins if not request.outcomes.allows_draw(move)]:
                move = max(safe_wins, key=QuiescenceSearch(request.board).evaluate_move)
                value = max(decision.values[move], SOLVED_WIN_PROBABILITY)
                return decision.correct_values({move: value}).select_move(move, MoveSource.FINISHER)
            moves = [move for move in moves if move not in wins]
        return decision


class ProgressFinisher(FinisherStep):
    """Acts only if the network drifts, and only among the moves that it holds equal."""

    def _select_move(self, request: MoveRequest, decision: Decision) -> Decision:
        if not is_drifting(request.board):
            return decision
        best, *others = decision.rank_preferences()
        min_preference = max(decision.preferences[best] - VALUE_TOLERANCE, DRAW_VALUE)
        moves = [best, *(move for move in others if decision.preferences[move] > min_preference)]
        for move in _sort_by_progress(request, decision, moves):
            if move == best:
                break
            if not request.outcomes.allows_draw(move):
                return decision.select_move(move, MoveSource.FINISHER)
        return decision


def _sort_by_progress(
    request: MoveRequest, decision: Decision, moves: list[chess.Move]
) -> list[chess.Move]:
    """By the moves-left head if there is one. Otherwise by a search, which may omit some moves."""
    moves_left = decision.evaluation.moves_left
    if moves[0] in moves_left:
        return sorted((move for move in moves if move in moves_left), key=moves_left.__getitem__)
    search, scores = QuiescenceSearch(request.board), {}
    for move in moves:
        if search.node_count > MAX_QUIESCENCE_NODES or not request.deadline.remaining:
            break
        scores[move] = search.evaluate_move(move)
    return sort_moves(moves[: len(scores)], scores)
