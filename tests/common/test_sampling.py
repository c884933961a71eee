"""Temperature sampling."""

import numpy as np
import pytest

from common.sampling import sample_index


@pytest.mark.parametrize(
    ("temperature", "expected"), [(1, [1 / 7, 4 / 7, 2 / 7]), (0.5, [1 / 21, 16 / 21, 4 / 21])]
)
def test_frequencies_follow_softmax(temperature, expected):
    rng = np.random.default_rng(0)
    indices = [sample_index(np.log([1, 4, 2]), temperature, rng) for _ in range(3000)]
    assert np.bincount(indices) / len(indices) == pytest.approx(expected, abs=0.03)


def test_zero_temperature_selects_maximum():
    assert sample_index([0.1, 0.3, 0.2], 0, np.random.default_rng(0)) == 1
