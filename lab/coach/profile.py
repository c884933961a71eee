"""The report of `oneply profile`, which is also the file that the `Profile` setting reads."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from common.errors import OneplyError
from engine.profile.features import FEATURES
from lab.coach.evaluation import Choice
from lab.coach.fitting import ChoiceData, Fit, fit_choice_model
from lab.coach.judges import PlayerError
from lab.coach.losses import find_habits, summarize_losses

MIN_GAME_COUNT = 10
MIN_MOVE_COUNT = 150

Games = Sequence[Sequence[Choice]]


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


def build_report(
    player: str, games: Games, errors: Sequence[PlayerError], reference_games: Games | None
) -> dict[str, Any]:
    fit, summary = _summarize_games(player, games, seed=0)
    report = {"player": player, **summary}
    if reference_games is not None:
        reference_fit, report["reference"] = _summarize_games("--against", reference_games, seed=1)
        difference = Fit(
            fit.weights - reference_fit.weights,
            fit.resampled_weights - reference_fit.resampled_weights,
        )
        report["differences"] = _describe_weights(difference)["biases"]
    return report | {"habits": find_habits(errors, summary["games"])}


def _summarize_games(subject: str, games: Games, seed: int) -> tuple[Fit, dict[str, Any]]:
    games = [game for game in games if game]
    choices = [choice for game in games for choice in game]
    check_sample_size(subject, len(games), len(choices))
    fit = fit_choice_model(ChoiceData(games), seed)
    counts = {"games": len(games), "moves": len(choices)}
    return fit, counts | _describe_weights(fit) | {"losses": summarize_losses(choices)}


def _describe_weights(fit: Fit) -> dict[str, Any]:
    """Each weight with its 95% interval."""
    lows, highs = np.percentile(fit.resampled_weights, [2.5, 97.5], axis=0)
    value, *biases = (
        {"weight": weight, "low": low, "high": high}
        for weight, low, high in np.column_stack([fit.weights, lows, highs]).round(4).tolist()
    )
    return {"value": value, "biases": dict(zip(FEATURES, biases, strict=True))}
