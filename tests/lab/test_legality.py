import numpy as np
import pytest

from lab.legality import WrittenGame, summarize_games, write_game
from models.loader import load_network
from models.options import NetworkOptions
from tests.language_models import write_bigram_model, write_random_gpt2
from tests.support import run_oneply, run_oneply_error, run_oneply_json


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
def test_writing_stops_at_the_first_illegal_move(tmp_path, text, expected):
    words = text.split()
    write_bigram_model(tmp_path, dict(zip(["e4", *words], words, strict=False)))
    network = load_network(NetworkOptions(model=str(tmp_path)))
    assert write_game(network, ["e4"], np.random.default_rng(0)) == expected


def test_report_matches_the_known_probabilities(tmp_path):
    directory = write_bigram_model(tmp_path / "bigram", {"e5": "Nf3 Nf3 Ke3", "Nf3": "Ke3"})
    games = tmp_path / "games.pgn"
    games.write_text("1. e4 *\n\n" + "1. e4 e5 2. d4 *\n\n" * 200)
    arguments = ["legality", "--model", directory, "--pgn", games, "--moves", 1, "--games", 200]
    report = run_oneply_json(*arguments, "--plot", "plot.svg")
    assert list(report["starts"]) == ["openings", "unseen", "random"]
    unseen = report["starts"]["unseen"]
    assert unseen["games"] == 200
    assert unseen["interval"][0] < 1 / 3 < unseen["interval"][1] < 0.42
    assert unseen["mean_plies_interval"][0] < 0.5 < unseen["mean_plies_interval"][1] < 0.65
    first, second = unseen["by_ply"]
    assert (first["moves"], second["moves"], second["legal_moves"]) == (
        200,
        first["legal_moves"],
        0,
    )
    assert "Ply after the start" in (tmp_path / "plot.svg").read_text()
    assert f"200    {unseen['legal_fraction']:.1%} (" in run_oneply(*arguments)


def test_intervals_cover_the_true_values_of_correlated_games():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        counts = rng.geometric(rng.choice([1 / 2, 1 / 10], 100)) - 1  # The mean is 5.
        summary = summarize_games([WrittenGame(count, True) for count in counts])
        (low, high), (min_plies, max_plies) = summary["interval"], summary["mean_plies_interval"]
        covered.append([low < 5 / 6 < high, min_plies < 5 < max_plies])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.04)


def test_unusable_arguments_are_clear_errors(tmp_path):
    assert "reads the board" in run_oneply_error("legality", "--model", "bundled")
    arguments = ["legality", "--model", write_random_gpt2(tmp_path / "random"), "--games", 2]
    (tmp_path / "short.pgn").write_text("1. e4 e5 *")
    assert "no game of more than 10 moves" in run_oneply_error(*arguments, "--pgn", "short.pgn")
    assert "context of 128 tokens" in run_oneply_error(*arguments, "--moves", 60)
