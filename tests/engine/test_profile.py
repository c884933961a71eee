"""The move features, and play with the `Profile` setting."""

import json
from itertools import compress
from pathlib import Path

import chess
import numpy as np
import pytest

from common.errors import OneplyError
from engine.profile.features import FEATURES, extract_features, find_recapture_square
from engine.profile.model import Profile, compute_value_terms
from tests.support import StubEvaluator, generate_random_positions, make_board

ITALIAN = "e4 e5 Nf3 Nc6 Bc4 Bc5"


def write_profile(**weights):
    biases = {name: {"weight": weight} for name, weight in weights.items()}
    Path("profile.json").write_text(json.dumps({"biases": biases}))
    return "profile.json"


def list_features(board, move):
    (row,) = extract_features(board, [move], find_recapture_square(board))
    return set(compress(FEATURES, row))


@pytest.mark.parametrize(
    ("moves", "san", "expected"),
    [
        ("", "e4", "pawn_move opens_e_pawn"),
        ("e4", "c5", "pawn_move opens_c_pawn"),
        ("", "g3", "pawn_move fianchetto"),
        ("", "h3", "pawn_move edge_pawn"),
        ("e4 e5", "Nf3", "threat development centralization knight_move"),
        ("e4 e5", "d4", "pawn_move pawn_break threat"),
        (ITALIAN, "Bxf7+", "sacrifice capture check king_approach"),
        (ITALIAN, "O-O", "castling"),
        (ITALIAN, "Kf1", "king_move"),
        ("e4 e5 Nf3 Nc6 Bb5 a6", "Bxc6", "capture trade escape king_approach centralization"),
        ("e4 e5 Nf3 Nc6 Bb5 a6", "Ba4", "retreat escape"),
        ("e4 e5 Nf3 Nc6 Bb5 a6 Bxc6", "bxc6", "capture recapture pawn_move"),
        ("e4 a6 e5 d5", "exd6", "capture pawn_move pawn_break"),
        (
            "d4 d6 c4 e5 dxe5 dxe5",
            "Qxd8+",
            "capture check trade queen_trade queen_move king_approach",
        ),
        (f"{ITALIAN} d3 Nf6 Nc3 O-O", "h4", "pawn_move pawn_storm edge_pawn"),
    ],
)
def test_move_has_expected_features(moves, san, expected):
    board = make_board(moves)
    assert list_features(board, board.parse_san(san)) == set(expected.split())


def test_features_are_the_same_for_both_colors():
    for board in generate_random_positions(seed=3, count=60):
        moves = list(board.legal_moves)
        mirrored = [chess.Move(m.from_square ^ 56, m.to_square ^ 56, m.promotion) for m in moves]
        actual = extract_features(board.mirror(), mirrored, None)
        assert (actual == extract_features(board, moves, None)).all(), board.fen()


def test_adjusted_values_rank_moves_by_utility():
    generator = np.random.default_rng(0)
    profile = Profile(3.0, dict(zip(FEATURES, generator.normal(0, 0.5, 99), strict=False)))
    for _ in range(50):
        values, features = (
            generator.uniform(0.3, 0.7, 8),
            generator.random((8, len(FEATURES))) < 0.2,
        )
        utilities = np.column_stack([compute_value_terms(values), features]) @ profile.weights
        adjusted = profile.adjust_values(values, features)
        assert adjusted.argsort().tolist() == utilities.argsort().tolist()
        assert adjusted[values.argmax()] == pytest.approx(values.max())


def test_profile_changes_the_move_but_not_the_values(make_engine):
    evaluator = StubEvaluator(0.3, d2d3=0.55, c4f7=0.52)
    board, engine = make_board(ITALIAN), make_engine(evaluator, profile=write_profile(sacrifice=3))
    decision, plain = engine.select_move(board), make_engine(evaluator).select_move(board)
    assert (plain.move.uci(), decision.move.uci(), decision.source) == ("d2d3", "c4f7", "network")
    assert decision.values == plain.values
    assert engine.select_move(board, is_analysis=True).move == plain.move


@pytest.mark.parametrize(
    ("moves", "values", "weights", "expected"),
    [
        (ITALIAN, {"d2d3": 0.55, "c4f7": 0.4}, {"sacrifice": 50}, "d2d3"),  # Above MAX_LOSS.
        ("f3 e5 g4", {"b8c6": 0.6, "d8h4": 0.6}, {"check": -50}, "d8h4"),  # Mate in one.
        ("h3 e5 f4 a6 Kf2 a5 Ke1 a4", {"b1c3": 0.5, "g2g4": 0.49}, {"pawn_move": 50}, "b1c3"),
        ("Nf3 Nf6 Ng1", {"e7e5": 0.56, "f6g8": 0.55}, {"retreat": 50}, "e7e5"),  # A repetition.
        ("Nf3 Nf6 Ng1", {"e7e5": 0.56, "f6g8": 0.55}, {"pawn_move": -50}, "e7e5"),
        ("Nf3 Nf6 Ng1 Ng8 Nf3 Nf6 Ng1", {"e7e5": 0.45}, {"pawn_move": 50}, "f6g8"),  # A draw.
    ],
)
def test_profile_does_not_override_the_rules(make_engine, moves, values, weights, expected):
    engine = make_engine(StubEvaluator(0.2, **values), profile=write_profile(**weights))
    assert engine.select_move(make_board(moves)).move.uci() == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (None, "No such file"),
        (b"1. e4 e5 *", "not JSON"),
        (b"\xff\x00\x81", "not JSON"),
        (b"[" * 200_000, "not a profile"),
        (b" " * 2_000_000, "exceeds"),
        (b'{"games": 3}', '"biases"'),
        (b'{"biases": {"luck": {"weight": 1}}}', "'luck' is unknown"),
        (b'{"biases": {"check": {"weight": NaN}}}', '"check" needs a "weight"'),
    ],
    ids=range(8),
)
def test_invalid_profile_is_reported(make_engine, content, expected):
    if content:
        Path("other.json").write_bytes(content)
    with pytest.raises(OneplyError, match=r"other\.json") as error:
        make_engine(profile="other.json")
    assert expected in str(error.value)


@pytest.mark.parametrize("option", ["Profile", "Book"])
def test_uci_plays_without_an_unreadable_file(uci, option):
    lines = uci.go(f"setoption name {option} value absent.file", "position startpos", "go")
    assert "absent.file" in lines[0]
    assert lines[0].endswith(f"Playing without a {option.lower()}.")
    assert lines[1].startswith("info string playing bundled on")
    assert lines[-1] in {f"bestmove {move}" for move in chess.Board().legal_moves}


def test_uci_option_applies_a_profile(uci):
    for feature, expected in (("opens_e_pawn", "e2e4"), ("opens_d_pawn", "d2d4")):
        path = Path(write_profile(**{feature: 5})).rename(f"{feature}.json").resolve()
        lines = uci.go(f"setoption name Profile value {path}", "position startpos", "go")
        assert lines[-1] == f"bestmove {expected}"
