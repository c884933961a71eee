import math
from collections import Counter

import chess
import pytest

from engine.decision import MoveSource
from engine.evaluator import MoveEvaluator
from engine.settings import MAX_UCI_ELO
from engine.strength_limit import BUNDLED_TEMPERATURES, SAMPLED_MOVE_COUNT
from models.options import NetworkOptions
from tests.support import StubEvaluator, get_fixture_path, make_board


def sample_uci_moves(uci, *options):
    uci.sync(*(f"setoption name {option}" for option in options))
    return {uci.go("go depth 1")[-1] for _ in range(25)}


def test_uci_elo_applies_only_with_limit_strength(uci):
    assert len(sample_uci_moves(uci, "UCI_Elo value 800")) == 1
    assert 1 < len(sample_uci_moves(uci, "UCI_LimitStrength value true")) <= SAMPLED_MOVE_COUNT
    assert len(sample_uci_moves(uci, f"UCI_Elo value {MAX_UCI_ELO}")) == 1


@pytest.mark.slow
def test_move_frequencies_follow_the_network_values(make_engine):
    temperature = BUNDLED_TEMPERATURES[800]
    second_value = 1 / (1 + math.exp(temperature * math.log(3)))  # A third of the best's weight.
    engine = make_engine(StubEvaluator(1e-6, e2e4=0.5, d2d4=second_value), uci_elo=800)
    counts = Counter(engine.select_move(chess.Board()).move.uci() for _ in range(600))
    assert counts.keys() == {"e2e4", "d2d4"}
    assert counts["d2d4"] / 600 == pytest.approx(0.25, abs=0.1)


def test_the_limit_changes_no_value_no_mate_and_no_analysis(make_engine):
    limited, board = make_engine(uci_elo=800, variety=50), make_board("e4 e5")
    expected = make_engine().select_move(board, is_analysis=True)
    for _ in range(3):
        assert limited.select_move(board, multipv=2).values == pytest.approx(expected.values)
        assert limited.select_move(board, is_analysis=True).move == expected.move
    assert limited.select_move(make_board("f3 e5 g4")).source == MoveSource.FORCED
    assert limited.model_name == "bundled (UCI_Elo 800)"


@pytest.mark.parametrize(
    ("model", "elo", "expected"),
    [
        ("auto", 1500, "bundled (UCI_Elo 1500)"),
        ("auto", 1700, "tinygyal-8 (UCI_Elo 1700)"),
        ("auto", MAX_UCI_ELO, "tinygyal-8"),
        ("tinygyal-8.pb.gz", 800, "tinygyal-8 (UCI_Elo 800)"),
    ],
)
@pytest.mark.slow
def test_installed_network_plays_the_levels_above_the_bundled(make_engine, model, elo, expected):
    path = str(get_fixture_path("leela/tinygyal-8.pb.gz"))
    engine = make_engine(MoveEvaluator.load(NetworkOptions(model=path)), model=model, uci_elo=elo)
    assert engine.model_name == expected
    moves = {engine.select_move(make_board("Nf3 Nf6")).move for _ in range(60)}
    assert (len(moves) > 1) == (elo < MAX_UCI_ELO)


def test_level_above_the_network_is_full_strength(make_engine):
    engine = make_engine(uci_elo=1900)
    assert (engine.model_name, engine.elo_limit, engine.max_elo) == ("bundled", None, 1700)
    assert {engine.select_move(chess.Board()).move for _ in range(10)} == {
        make_engine().select_move(chess.Board()).move
    }


@pytest.mark.parametrize(
    ("elo", "expected"), [(600, "bundled (UCI_Elo 800) on"), (3000, "bundled on")]
)
def test_uci_clamps_a_level_outside_the_range(uci, elo, expected):
    options = "UCI_Elo value 1000", "UCI_LimitStrength value true", f"UCI_Elo value {elo}"
    (line,) = uci.sync(*(f"setoption name {option}" for option in options))
    assert expected in line


def test_limit_applies_to_movetime_with_several_lines(uci):
    options = "UCI_LimitStrength value true", "UCI_Elo value 800", "MultiPV value 2"
    uci.sync(*(f"setoption name {option}" for option in options))
    assert len({uci.go("go movetime 60000")[-1] for _ in range(15)}) > 1
