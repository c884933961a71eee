"""Fitting the choice model of `engine.profile.model`, a conditional logit, to a player's moves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from engine.profile.model import compute_value_terms
from lab.coach.evaluation import EvaluatedTurn

FloatArray = NDArray[np.float64]

# Of a zero-mean normal prior on each weight, which is finite even if a feature is never chosen.
PRIOR_DEVIATION = 2.0
RESAMPLE_COUNT = 2000


class FitResult(NamedTuple):
    weights: FloatArray  # Of the value term, then of FEATURES.
    resampled_weights: FloatArray  # [RESAMPLE_COUNT, len(weights)]

    def subtract(self, other: FitResult) -> FitResult:
        return FitResult(
            self.weights - other.weights, self.resampled_weights - other.resampled_weights
        )


class ChoiceData:
    """The turns of several games, with one row per legal move."""

    def __init__(self, games: Sequence[Sequence[EvaluatedTurn]]) -> None:
        turns = [turn for game in games for turn in game]
        value_terms = np.concatenate([compute_value_terms(turn.values) for turn in turns])
        features = np.concatenate([turn.features for turn in turns])
        self.rows: FloatArray = np.column_stack([value_terms, features])
        self._move_counts = np.array([len(turn.moves) for turn in turns])
        self._first_rows = _compute_offsets(self._move_counts)
        self._played_rows = self._first_rows + [turn.played_index for turn in turns]
        self._first_turns = _compute_offsets(np.array([len(game) for game in games if game]))

    def compute_log_likelihoods(self, weights: FloatArray) -> FloatArray:
        """One sum per game."""
        played = self._compute_log_probabilities(weights)[self._played_rows]
        return np.add.reduceat(played, self._first_turns)

    def compute_gradients(self, weights: FloatArray) -> FloatArray:
        """Of the log-likelihood of each game."""
        expected_rows = np.add.reduceat(self._weight_rows(weights), self._first_rows)
        return np.add.reduceat(self.rows[self._played_rows] - expected_rows, self._first_turns)

    def compute_information(self, weights: FloatArray) -> FloatArray:
        """The negative Hessian of the total log-likelihood."""
        weighted_rows = self._weight_rows(weights)
        expected_rows = np.add.reduceat(weighted_rows, self._first_rows)
        information: FloatArray = weighted_rows.T @ self.rows - expected_rows.T @ expected_rows
        return information

    def _weight_rows(self, weights: FloatArray) -> FloatArray:
        return self.rows * np.exp(self._compute_log_probabilities(weights))[:, None]

    def _compute_log_probabilities(self, weights: FloatArray) -> FloatArray:
        utilities = self.rows @ weights
        log_sums = np.logaddexp.reduceat(utilities, self._first_rows)
        log_probabilities: FloatArray = utilities - np.repeat(log_sums, self._move_counts)
        return log_probabilities


def fit_choice_model(data: ChoiceData, seed: int = 0) -> FitResult:
    """Maximize the posterior, and resample the games with a one-step bootstrap."""
    precision, size = PRIOR_DEVIATION**-2, data.rows.shape[1]

    def compute_hessian(weights: FloatArray) -> FloatArray:
        return data.compute_information(weights) + precision * np.eye(size)

    weights = minimize(
        lambda w: precision * w @ w / 2 - data.compute_log_likelihoods(w).sum(),
        np.zeros(size),
        method="trust-exact",
        jac=lambda w: precision * w - data.compute_gradients(w).sum(axis=0),
        hess=compute_hessian,
    ).x
    # Each resample takes one Newton step from `weights`. It also draws the mean of the prior, so
    # that a feature that never occurs gets the prior's interval, not one of zero width.
    gradients, generator = data.compute_gradients(weights), np.random.default_rng(seed)
    game_count = len(gradients)
    counts = generator.multinomial(game_count, np.full(game_count, 1 / game_count), RESAMPLE_COUNT)
    prior_means = generator.normal(0, PRIOR_DEVIATION, (RESAMPLE_COUNT, size))
    resampled_gradients = (counts - 1) @ gradients + precision * prior_means
    steps = np.linalg.solve(compute_hessian(weights), resampled_gradients.T).T
    return FitResult(weights, weights + steps)


def _compute_offsets(lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    return np.cumsum(lengths) - lengths
