"""The generalized sequential probability ratio test on pentanomial counts, as in fastchess.

The method is Michel Van den Bergh's: "Comments on normalized Elo", section 4.1, and "Comparing the
approximations for the generalized log likelihood ratio of a multinomial distribution".
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from common.elo import LOGITS_PER_ELO
from common.reports import INLINE

ERROR_RATE = 0.05  # Both alpha and beta.
LLR_BOUND = math.log((1 - ERROR_RATE) / ERROR_RATE)
PAIR_SCORES = np.linspace(0, 1, 5)
# These three equal fastchess's, and affect the result when some counts are zero.
EMPTY_COUNT = 0.001
MAX_ITERATIONS = 10
PROBABILITY_TOLERANCE = 1e-4

type Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Sprt:
    """H0 is an Elo difference of `elo0`, and H1 of `elo1`."""

    elo0: float
    elo1: float
    model: Literal["normalized", "logistic"] = "normalized"

    def compute_llr(self, pentanomial: Sequence[int]) -> float:
        """`pentanomial` counts the pairs that scored 0, 0.5, 1, 1.5 and 2 points."""
        counts = np.array([count or EMPTY_COUNT for count in pentanomial], dtype=np.float64)
        fit = _fit_normalized_elo if self.model == "normalized" else _fit_logistic_elo
        h0, h1 = (fit(counts / counts.sum(), elo) for elo in (self.elo0, self.elo1))
        return float(counts @ np.log(h1 / h0))

    def summarize(self, pentanomial: Sequence[int]) -> SprtReport:
        llr = self.compute_llr(pentanomial) if any(pentanomial) else 0.0
        return SprtReport(
            test=self,
            llr=round(llr, 3),
            bounds=(round(-LLR_BOUND, 3), round(LLR_BOUND, 3)),
            accepted="H1" if llr >= LLR_BOUND else "H0" if llr <= -LLR_BOUND else None,
        )


@dataclass(frozen=True, kw_only=True)
class SprtReport:
    test: Sprt = field(metadata=INLINE)
    llr: float
    bounds: tuple[float, float]
    accepted: Literal["H0", "H1"] | None


def _fit_logistic_elo(frequencies: Vector, elo: float) -> Vector:
    expected_score = 1 / (1 + math.exp(-LOGITS_PER_ELO * elo))
    return _maximize_likelihood(frequencies, PAIR_SCORES - expected_score)


def _fit_normalized_elo(frequencies: Vector, elo: float) -> Vector:
    """The constraint (mean - 0.5) / deviation = `t_value` is linearized in each iteration."""
    t_value = elo * LOGITS_PER_ELO / math.sqrt(2)
    probabilities: Vector = np.full(len(PAIR_SCORES), 1 / len(PAIR_SCORES))
    for _ in range(MAX_ITERATIONS):
        squared_errors = (PAIR_SCORES - probabilities @ PAIR_SCORES) ** 2
        deviation = math.sqrt(probabilities @ squared_errors)
        residuals = PAIR_SCORES - 0.5 - t_value * (deviation + squared_errors / deviation) / 2
        previous, probabilities = probabilities, _maximize_likelihood(frequencies, residuals)
        if np.abs(probabilities - previous).max() < PROBABILITY_TOLERANCE:
            break
    return probabilities


def _maximize_likelihood(frequencies: Vector, residuals: Vector) -> Vector:
    """The most likely distribution under which the mean of `residuals` is zero."""
    low, high = -1 / residuals.max(), -1 / residuals.min()
    for _ in range(48):  # Bisection for the Lagrange multiplier; the mean falls as it rises.
        multiplier = (low + high) / 2
        probabilities: Vector = frequencies / (1 + multiplier * residuals)
        low, high = (multiplier, high) if probabilities @ residuals > 0 else (low, multiplier)
    return probabilities
