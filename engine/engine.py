"""A move flows one way: the network's values, an ordered list of safeguards, a decision."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import chess

from common.deadline import Deadline
from engine.decision import (
    DRAW_VALUE,
    Decision,
    MoveSource,
    get_best_move,
    sort_moves_by_value,
)
from engine.evaluator import MoveEvaluator
from engine.pipelines import build_pipelines
from engine.safeguards.base import MoveRequest, Safeguard
from engine.safeguards.draw_rules import RuleOutcomes, is_game_over
from engine.safeguards.finisher.builtin import is_decided
from engine.safeguards.finisher.mate_distance import complete_mate_line
from engine.settings import AUTO_CANDIDATES, EngineSettings
from engine.strength_limit import SAMPLED_MOVE_COUNT
from models.loader import LogCallback
from models.registry.catalog import get_model_name

VARIATION_PLIES = 6
VARIATION_CANDIDATE_COUNT = 4


class Engine:
    """Holds no game state, so one engine serves many games on many threads."""

    def __init__(
        self,
        settings: EngineSettings,
        evaluator: MoveEvaluator,
        log_callback: LogCallback,
        *,
        ignore_file_errors: bool = False,
    ) -> None:
        self._pipelines = build_pipelines(
            settings, log_callback, ignore_file_errors=ignore_file_errors
        )
        self.settings = settings
        self.evaluator = evaluator
        self.model_name = get_model_name(settings.model) + evaluator.network.name_suffix
        if settings.elo_limit:
            self.model_name += f" (UCI_Elo {settings.elo_limit})"
        if self._pipelines.has_profile:
            self.model_name += f" (profile {PurePath(settings.profile).stem})"

    @classmethod
    def load(cls, settings: EngineSettings, log_callback: LogCallback) -> "Engine":
        evaluator = MoveEvaluator.load(settings.network_options, log_callback)
        return cls(settings, evaluator, log_callback)

    def __str__(self) -> str:
        return f"{self.model_name} on {self.evaluator.network.session.config}"

    def decide(
        self,
        board: chess.Board,
        deadline: Deadline | None = None,
        *,
        moves: Sequence[chess.Move] = (),
        multipv: int = 1,
        is_analysis: bool = False,
    ) -> Decision:
        """Select one of `moves`, or of all legal moves. `board` is in use until this returns.

        With `is_analysis` the move is the one with the best value. With that or a `multipv` above
        1, every move is scored and gets its exact value. `values` in the result is best first.
        """
        shows_all_values = is_analysis or multipv > 1
        request = _make_request(
            board, moves, deadline, shows_all_values or bool(self.settings.elo_limit)
        )
        safeguards = self._pipelines.analysis if is_analysis else self._pipelines.play
        return self._decide(request, safeguards, 0 if shows_all_values else self._candidate_count)

    def build_variation(
        self,
        board: chess.Board,
        decision: Decision,
        move: chess.Move,
        deadline: Deadline | None = None,
    ) -> tuple[chess.Move, ...]:
        """`move` and its continuation, for display: a proven mate, or the network's own play."""
        if move in decision.mates:
            return complete_mate_line(board, decision.mates[move])
        board = board.copy()
        board.push(move)
        line, deadline = [move], deadline or Deadline()
        while len(line) < VARIATION_PLIES and deadline.remaining and not is_game_over(board):
            request = _make_request(board, (), deadline, shows_all_values=False)
            line.append(
                self._decide(request, self._pipelines.analysis, VARIATION_CANDIDATE_COUNT).move
            )
            board.push(line[-1])
        return tuple(line)

    def close(self) -> None:
        for safeguard in self._pipelines.play:
            safeguard.close()

    @property
    def _candidate_count(self) -> int:
        if self.settings.elo_limit:  # The calibration holds for this count only.
            return SAMPLED_MOVE_COUNT
        if self.settings.candidates == AUTO_CANDIDATES:
            return self.evaluator.default_candidate_count
        return self.settings.candidates

    def _decide(
        self, request: MoveRequest, safeguards: list[Safeguard], candidate_count: int
    ) -> Decision:
        start_time = time.perf_counter()
        decision = self._evaluate_moves(request, candidate_count)
        if decision.source == MoveSource.NETWORK and decision.scored_count < len(request.moves):
            decision = self._extend_candidates(request, decision)
        for safeguard in safeguards:
            decision = safeguard.apply(request, decision)
        values = {move: decision.values[move] for move in decision.rank_moves()}
        return replace(decision, values=values, seconds=time.perf_counter() - start_time)

    def _evaluate_moves(self, request: MoveRequest, candidate_count: int) -> Decision:
        result = self.evaluator.evaluate_moves(
            request.board, request.moves, request.deadline, candidate_count
        )
        # Every later tie between moves is broken by this order.
        values = {move: result.values[move] for move in sort_moves_by_value(result.values)}
        if not (result.is_complete and self.evaluator.network.evaluates_terminal_moves):
            values |= request.outcomes.terminal_values
        return Decision(
            move=get_best_move(values),
            source=MoveSource.NETWORK if result.is_complete else MoveSource.FALLBACK,
            network_values=values,
            values=values,
            preferences=values,
            scored_count=result.scored_count,
        )

    def _extend_candidates(self, request: MoveRequest, decision: Decision) -> Decision:
        """Score every move if a safeguard may replace the best candidate with another move."""
        outcomes, best_move = request.outcomes, next(iter(decision.values))
        if outcomes.mating_moves:
            return decision
        is_overruled = outcomes.terminal_values.get(best_move) == DRAW_VALUE or (
            self.settings.safeguards
            and decision.values[best_move] > DRAW_VALUE
            and outcomes.approaches_draw(best_move)
        )
        if not (is_overruled or is_decided(request.board, decision)):
            return decision
        extended = self._evaluate_moves(request, candidate_count=0)
        return extended if is_overruled or extended.source == MoveSource.NETWORK else decision


def _make_request(
    board: chess.Board,
    moves: Sequence[chess.Move],
    deadline: Deadline | None,
    shows_all_values: bool,
) -> MoveRequest:
    moves = moves or list(board.legal_moves)
    return MoveRequest(
        board=board,
        moves=moves,
        outcomes=RuleOutcomes(board, moves),
        deadline=deadline or Deadline(),
        shows_all_values=shows_all_values,
    )
