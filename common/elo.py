"""Proportions and ratings with their 95% intervals, for the lab and the bot's rating report."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypedDict

import numpy as np

Z_SCORE_95 = 1.96
LOGITS_PER_ELO = math.log(10) / 400


class EloEstimate(TypedDict):
    """A field is None where it is infinite."""

    value: float | None
    low: float | None
    high: float | None


class ScoreEstimate(NamedTuple):
    value: float
    low: float
    high: float


def compute_wilson_interval(successes: float, total: float) -> tuple[float, float]:
    z = Z_SCORE_95
    center = (successes + z**2 / 2) / (total + z**2)
    margin = z * math.sqrt(successes * (total - successes) / total + z**2 / 4) / (total + z**2)
    return max(center - margin, 0), min(center + margin, 1)


def round_interval(interval: tuple[float, float], digits: int = 4) -> tuple[float, float]:
    return round(interval[0], digits), round(interval[1], digits)


def estimate_score(pair_counts: Counter[tuple[float, ...]]) -> ScoreEstimate:
    """The mean score of a game. Games with one opening are correlated, so a sample is a pair.

    Each key of `pair_counts` holds the scores of a pair, or one score if it is incomplete.
    """
    items, pair_count = pair_counts.items(), pair_counts.total()
    mean = sum(n * sum(pair) for pair, n in items) / sum(n * len(pair) for pair, n in items)
    variance = sum(n * (sum(pair) / len(pair) - mean) ** 2 for pair, n in items) / pair_count
    if variance < 1e-12:  # Equal samples would give an interval of zero width.
        return ScoreEstimate(mean, *compute_wilson_interval(mean * pair_count, pair_count))
    margin = Z_SCORE_95 * math.sqrt(variance / pair_count)
    return ScoreEstimate(mean, max(mean - margin, 0), min(mean + margin, 1))


def compute_elo_difference(pair_counts: Counter[tuple[float, ...]]) -> EloEstimate:
    value, low, high = map(_convert_score_to_elo, estimate_score(pair_counts))
    return EloEstimate(value=value, low=low, high=high)


def compute_performance_rating(opponents: Sequence[float], scores: Sequence[float]) -> EloEstimate:
    """The rating whose expected score against the ratings `opponents` is the sum of `scores`."""
    ratings, counts = np.unique(opponents, return_counts=True)

    def find_rating(mean_score: float) -> float | None:
        if not 1e-9 < mean_score < 1 - 1e-9:
            return None
        low, high = float(ratings[0]) - 4000, float(ratings[-1]) + 4000
        while high - low > 0.01:
            middle = (low + high) / 2
            expected_score = np.average(_compute_expected_scores(middle - ratings), weights=counts)
            low, high = (middle, high) if expected_score < mean_score else (low, middle)
        return round(low)

    value = find_rating(sum(scores) / len(scores))
    if value is None:
        low, high = compute_wilson_interval(sum(scores), len(scores))
        return EloEstimate(value=None, low=find_rating(low), high=find_rating(high))
    expected = _compute_expected_scores(value - ratings)
    margin = Z_SCORE_95 / LOGITS_PER_ELO / math.sqrt(np.sum(counts * expected * (1 - expected)))
    return EloEstimate(value=value, low=round(value - margin), high=round(value + margin))


def shift_estimate(estimate: EloEstimate, offset: float) -> EloEstimate:
    def shift(elo: float | None) -> float | None:
        return None if elo is None else round(elo + offset)

    return EloEstimate(
        value=shift(estimate["value"]), low=shift(estimate["low"]), high=shift(estimate["high"])
    )


def format_estimate(estimate: EloEstimate) -> str:
    value, low, high = estimate["value"], estimate["low"], estimate["high"]
    if value is None:
        return f"above {low:z.0f}" if low is not None else f"below {high:z.0f}"
    bounds = ["unbounded" if bound is None else f"{bound:z.0f}" for bound in (low, high)]
    return f"{value:z.0f} ({bounds[0]} to {bounds[1]})"


def normalize_counts(counts: Counter[str]) -> dict[str, float]:
    return {name: round(count / counts.total(), 4) for name, count in counts.most_common()}


def _compute_expected_scores(elo_differences: np.ndarray) -> np.ndarray:
    return np.asarray(0.5 + 0.5 * np.tanh(LOGITS_PER_ELO * elo_differences / 2))


def _convert_score_to_elo(score: float) -> float | None:
    if not 1e-9 < score < 1 - 1e-9:
        return None
    return round(math.log(score / (1 - score)) / LOGITS_PER_ELO, 1)
