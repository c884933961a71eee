import numpy as np
import pytest

from lab.legality import SampledGame, sample_game, summarize_games
from models.loader import load_network
from models.options import NetworkOptions
from tests.language_models import write_bigram_model


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("e5 Nf3 Ke2 Nc6", (2, True)),
        ("e5 Nf3 the", (2, True)),
        ("e5 -- Nc6", (1, True)),
        ("e5 Nc3 a6 Ne2", (3, True)),  # Ambiguous.
        ("e5 2. Nf3 2...Nc6 Bb5", (4, False)),
        ("e5 1-0 Ke8", (1, False)),
        ("f6 d4 g5 Qh5# Ke2", (4, False)),
    ],
)
def test_sampling_stops_at_the_first_illegal_move(tmp_path, text, expected):
    words = text.split()
    write_bigram_model(tmp_path, dict(zip(["e4", *words], words, strict=False)))
    network = load_network(NetworkOptions(model=str(tmp_path)))
    assert sample_game(network, ["e4"], np.random.default_rng(0)) == expected


@pytest.mark.slow
def test_intervals_cover_the_true_values_of_correlated_games():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        counts = rng.geometric(rng.choice([1 / 2, 1 / 10], 100)) - 1  # The mean is 5.
        summary = summarize_games([SampledGame(count, True) for count in counts])
        (low, high), (min_plies, max_plies) = summary.legality.interval, summary.mean_plies_interval
        covered.append([low < 5 / 6 < high, min_plies < 5 < max_plies])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)
