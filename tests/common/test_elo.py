from collections import Counter

import pytest

from common.elo import compute_elo_difference, compute_performance_rating, compute_wilson_interval


def test_intervals_match_reference_values():
    expected = (0.2553, 0.3662)  # Newcombe, 1998.
    assert compute_wilson_interval(81, 263) == pytest.approx(expected, abs=1e-4)
    elo = compute_elo_difference(Counter({(1, 1): 50, (1, 0): 50}))
    assert elo == pytest.approx({"value": 190.8, "low": 148.0, "high": 239.7}, abs=0.1)
    assert compute_elo_difference(Counter({(1, 0): 5}))["high"] > 100
    assert compute_performance_rating([1500, 2500], [1, 0])["value"] == 2000
