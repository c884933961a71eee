"""A player's biases, losses and habits. The records' field names are the report's JSON keys."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from statistics import fmean

import chess
import numpy as np

from common.errors import OneplyError
from common.reports import INLINE, OMIT_IF_NONE, group_by
from engine.profile.features import FEATURES
from engine.settings import EngineSettings
from lab.coach.evaluation import EvaluatedTurn
from lab.coach.fitting import ChoiceData, FitResult, fit_choice_model
from lab.coach.selection import PlayerGame
from lab.coach.verification import ConfirmedMistake, open_evaluators

MIN_GAME_COUNT = 10
MIN_MOVE_COUNT = 150
HABIT_COUNT = 3
OPENING_MOVE_COUNT = 12
MAX_ENDGAME_PIECE_COUNT = 6  # Without kings and pawns.
PHASES = ("opening", "middlegame", "endgame")
MAX_SECONDS_BY_CLOCK_RANGE = {
    "under 10 s": 10,
    "10 to 30 s": 30,
    "30 to 60 s": 60,
    "1 to 3 min": 180,
    "3 to 10 min": 600,
    "10 min or more": float("inf"),
}

type _Pattern = tuple[str, bool]  # A feature, and whether the played move is the one that has it.


@dataclass(frozen=True)
class WeightEstimate:
    """With its 95% interval."""

    weight: float
    low: float
    high: float


@dataclass(frozen=True)
class CategoryLoss:
    moves: int
    loss: float  # The mean per move.


@dataclass(frozen=True, kw_only=True)
class HabitExample:
    game: str
    fen: str
    played: str
    best: str
    loss: float


@dataclass(frozen=True, kw_only=True)
class Habit:
    description: str
    feature: str
    errors: int
    loss_per_game: float
    example: HabitExample


@dataclass(frozen=True, kw_only=True)
class GamesSummary:
    games: int
    moves: int
    value: WeightEstimate
    biases: dict[str, WeightEstimate]
    losses: dict[str, dict[str, CategoryLoss]]  # By table, then by category.

    def get_loss(self, table_name: str, category: str) -> float | None:
        entry = self.losses.get(table_name, {}).get(category)
        return entry.loss if entry else None


@dataclass(frozen=True, kw_only=True)
class ProfileReport:
    """As JSON, it is also the file that the `Profile` setting reads."""

    player: str
    summary: GamesSummary = field(metadata=INLINE)
    reference: GamesSummary | None = field(metadata=OMIT_IF_NONE)
    differences: dict[str, WeightEstimate] | None = field(metadata=OMIT_IF_NONE)  # Of the biases.
    habits: list[Habit]
    judge: str
    model: str


def check_sample_size(subject: str, game_count: int, move_count: int = MIN_MOVE_COUNT) -> None:
    if game_count < MIN_GAME_COUNT:
        raise OneplyError(
            f"Too few games: {subject} has {game_count}, and a profile needs {MIN_GAME_COUNT}."
        )
    if move_count < MIN_MOVE_COUNT:
        raise OneplyError(
            f"Too few moves: the games of {subject} have {move_count} that were not forced, "
            f"and a profile needs {MIN_MOVE_COUNT}."
        )


def build_profile(
    player: str,
    games: Sequence[PlayerGame],
    reference_games: Sequence[PlayerGame],
    settings: EngineSettings,
) -> ProfileReport:
    with open_evaluators(settings) as (evaluator, verifier):
        turns, mistakes = verifier.verify_games(evaluator.evaluate_games(games, "Evaluating"))
        reference_turns = list(evaluator.evaluate_games(reference_games, "Reference"))
    fit, summary = _summarize_games(player, turns, seed=0)
    reference = differences = None
    if reference_games:
        reference_fit, reference = _summarize_games("--against", reference_turns, seed=1)
        _, differences = _estimate_weights(fit.subtract(reference_fit))
    return ProfileReport(
        player=player,
        summary=summary,
        reference=reference,
        differences=differences,
        habits=_find_habits(mistakes, summary.games),
        judge=verifier.name,
        model=evaluator.model_name,
    )


def _find_habits(mistakes: Sequence[ConfirmedMistake], game_count: int) -> list[Habit]:
    """The costliest patterns of `mistakes`, each of which counts towards one habit only.

    A pattern is a feature that the played move has and the best move lacks, or the reverse.
    Of those two only the costlier is a habit.
    """
    patterns = {mistake: _list_patterns(mistake.turn) for mistake in mistakes}

    def sum_losses(pattern: _Pattern) -> float:
        return sum(mistake.loss for mistake, own in patterns.items() if pattern in own)

    candidates = [
        (feature, is_played)
        for feature, is_played in dict.fromkeys(chain.from_iterable(patterns.values()))
        if sum_losses((feature, is_played)) > sum_losses((feature, not is_played))
    ]
    habits: list[Habit] = []
    while len(habits) < HABIT_COUNT and any(map(sum_losses, candidates)):
        pattern = max(candidates, key=sum_losses)
        counted = [mistake for mistake, own in patterns.items() if pattern in own]
        habits.append(_describe_habit(*pattern, counted, game_count))
        patterns = {mistake: own for mistake, own in patterns.items() if pattern not in own}
    return habits


def _list_patterns(turn: EvaluatedTurn) -> list[_Pattern]:
    played, best = turn.features[[turn.played_index, turn.best_index]].tolist()
    return [
        (feature, is_played)
        for feature, is_played, is_best in zip(FEATURES, played, best, strict=True)
        if is_played != is_best
    ]


def _describe_habit(
    feature: str, is_played: bool, mistakes: Sequence[ConfirmedMistake], game_count: int
) -> Habit:
    turn, loss = max(mistakes, key=lambda mistake: mistake.loss)
    template = "Playing {} when another move is better" if is_played else "Overlooking {}"
    return Habit(
        description=template.format(FEATURES[feature]),
        feature=feature,
        errors=len(mistakes),
        loss_per_game=sum(mistake.loss for mistake in mistakes) / game_count,
        example=HabitExample(
            game=turn.describe_game(),
            fen=turn.board.fen(),
            played=turn.board.variation_san([turn.node.move]),
            best=turn.board.variation_san([turn.best_move]),
            loss=loss,
        ),
    )


def _summarize_games(
    subject: str, games: Sequence[Sequence[EvaluatedTurn]], seed: int
) -> tuple[FitResult, GamesSummary]:
    games = [game for game in games if game]
    turns = list(chain.from_iterable(games))
    check_sample_size(subject, len(games), len(turns))
    fit = fit_choice_model(ChoiceData(games), seed)
    value, biases = _estimate_weights(fit)
    losses = _summarize_losses(turns)
    return fit, GamesSummary(
        games=len(games), moves=len(turns), value=value, biases=biases, losses=losses
    )


def _estimate_weights(fit: FitResult) -> tuple[WeightEstimate, dict[str, WeightEstimate]]:
    """The weight of the value term, and that of each feature."""
    lows, highs = np.percentile(fit.resampled_weights, [2.5, 97.5], axis=0)
    rows = np.column_stack([fit.weights, lows, highs]).round(4).tolist()
    value, *biases = (WeightEstimate(*row) for row in rows)
    return value, dict(zip(FEATURES, biases, strict=True))


def _summarize_losses(turns: Sequence[EvaluatedTurn]) -> dict[str, dict[str, CategoryLoss]]:
    """Categories and tables without moves are omitted."""

    def build_table(
        categories: Iterable[str], classify: Callable[[EvaluatedTurn], str | None]
    ) -> dict[str, CategoryLoss]:
        groups = group_by(turns, classify)
        losses = {name: [turn.loss for turn in groups.get(name, ())] for name in categories}
        return {name: CategoryLoss(len(row), fmean(row)) for name, row in losses.items() if row}

    tables = {
        "phase": build_table(PHASES, _get_phase),
        "piece": build_table(map(chess.piece_name, chess.PIECE_TYPES), _get_piece_name),
        "color": build_table(("white", "black"), lambda turn: chess.COLOR_NAMES[turn.board.turn]),
        "time_left": build_table(MAX_SECONDS_BY_CLOCK_RANGE, _get_clock_range),
    }
    return {name: table for name, table in tables.items() if table}


def _get_phase(turn: EvaluatedTurn) -> str:
    board = turn.board
    if (board.occupied & ~board.pawns & ~board.kings).bit_count() <= MAX_ENDGAME_PIECE_COUNT:
        return "endgame"
    return "opening" if board.fullmove_number <= OPENING_MOVE_COUNT else "middlegame"


def _get_piece_name(turn: EvaluatedTurn) -> str | None:
    return chess.PIECE_NAMES[turn.board.piece_type_at(turn.node.move.from_square) or 0]


def _get_clock_range(turn: EvaluatedTurn) -> str | None:
    """By the clock after the player's previous move, or after this one if that has none."""
    previous_node = turn.node.parent.parent
    seconds = previous_node.clock() if previous_node else None
    if seconds is None and (seconds := turn.node.clock()) is None:
        return None
    return next((n for n, limit in MAX_SECONDS_BY_CLOCK_RANGE.items() if seconds < limit), None)
