"""The safeguards that apply the rules of chess to a decision."""

from collections.abc import Iterator
from dataclasses import replace

import chess

from engine.decision import DRAW_VALUE, Decision, Mate, MoveSource
from engine.safeguards.base import MoveRequest, Safeguard


class TerminalMoves(Safeguard):
    """A move that ends the game is worth its result. A mate in one or an only move is forced."""

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        values, mating_moves = request.outcomes.terminal_values, request.outcomes.mating_moves
        if mating_moves or len(request.moves) == 1:
            decision = decision.select_move((mating_moves or request.moves)[0], MoveSource.FORCED)
        decision = decision.correct_values(values, {m: Mate(1, (m,)) for m in mating_moves})
        return decision.update_preferences(values, MoveSource.REPETITION)


class DrawPenalties(Safeguard):
    """Lowers the preference for a move that approaches a draw, but never below DRAW_VALUE."""

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        penalized = {
            move: DRAW_VALUE + (decision.preferences[move] - DRAW_VALUE) * factor
            for move, factor in request.outcomes.advantage_factors.items()
            if decision.preferences[move] > DRAW_VALUE
        }
        return decision.update_preferences(penalized, MoveSource.REPETITION)


class TerminalReplies(Safeguard):
    """A move is worth at most a draw if a reply draws, and nothing if a reply mates.

    The mate changes only the value that is shown: avoiding it in play would be a search.
    """

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        outcomes, draws, mates = request.outcomes, {}, {}
        for move in _iterate_from_selected_move(decision):
            if reply := outcomes.find_mating_reply(move):
                mates[move] = Mate(-1, (move, reply))
            if decision.values[move] > DRAW_VALUE and outcomes.allows_draw(move):
                draws[move] = DRAW_VALUE
            elif not request.shows_all_values:
                break
        decision = decision.correct_values(draws | dict.fromkeys(mates, 0.0), mates)
        return decision.update_preferences(draws, MoveSource.REPETITION)


def _iterate_from_selected_move(decision: Decision) -> Iterator[chess.Move]:
    yield decision.move
    yield from (move for move in decision.rank_preferences() if move != decision.move)


class MaterialBounds(Safeguard):
    """A side without mating material cannot be better."""

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        board = request.board
        low = DRAW_VALUE if board.has_insufficient_material(not board.turn) else 0
        high = DRAW_VALUE if board.has_insufficient_material(board.turn) else 1
        moves = [move for move, value in decision.values.items() if not low <= value <= high]
        return decision.correct_values(dict.fromkeys(moves, DRAW_VALUE))


class BestValueSelector(Safeguard):
    """Ends the list in analysis, where the move is the one with the best game-theoretic value."""

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        move = decision.rank_moves()[0]
        if decision.is_final:
            return replace(decision, move=move)  # A shorter mate than a tablebase's DTZ move.
        if move == decision.move:
            return decision
        return decision.select_move(move, MoveSource.FINISHER)
