"""The fit, on simulated players whose weights are known."""

from types import SimpleNamespace

import numpy as np
import pytest

from engine.profile.model import compute_value_terms
from lab.coach.fitting import PRIOR_DEVIATION, ChoiceData, fit_choice_model

WEIGHTS = np.array([3.0, 1.0, -1.0, 0.0, 0.0])  # The last feature never occurs.


def simulate_game(generator, weights):
    turns = []
    for move_count in generator.integers(2, 12, 15):
        values = generator.uniform(0.4, 0.6, move_count)
        features = generator.random((move_count, 4)) < [0.3, 0.3, 0.3, 0]
        utilities = np.column_stack([compute_value_terms(values), features]) @ weights
        index = (utilities + generator.gumbel(size=move_count)).argmax()
        turns.append(
            SimpleNamespace(moves=values, values=values, features=features, played_index=index)
        )
    return turns


@pytest.mark.slow
def test_intervals_cover_the_true_weights():
    generator, is_covered = np.random.default_rng(0), []
    for _ in range(40):
        fit = fit_choice_model(ChoiceData([simulate_game(generator, WEIGHTS) for _ in range(30)]))
        low, high = np.percentile(fit.resampled_weights, [2.5, 97.5], axis=0)
        is_covered += list(((low < WEIGHTS) & (high > WEIGHTS))[:-1])
        assert (high - low)[1:-1].max() < 0.9
        assert high[-1] - low[-1] > 3.5 * PRIOR_DEVIATION
    assert np.mean(is_covered) > 0.88


def test_intervals_widen_if_the_style_varies_between_games():
    generator, widths = np.random.default_rng(0), []
    for variation in (0, 2):
        styles = (WEIGHTS + np.eye(5)[3] * generator.normal(0, variation) for _ in range(80))
        fit = fit_choice_model(ChoiceData([simulate_game(generator, style) for style in styles]))
        widths.append(fit.resampled_weights[:, 3].std())
    assert widths[1] > 1.5 * widths[0]
