"""The rules that the server applies for the page."""

import chess
import pytest

from oneply.web.positions import serialize_position
from tests.support import make_board


@pytest.mark.parametrize(
    ("back_rank", "rights", "origin", "target", "expected"),
    [
        ("R3K2R", "KQ", "e1", "g1", "O-O"),
        ("R3K2R", "KQ", "e1", "a1", "O-O-O"),
        ("R4K1R", "HA", "f1", "h1", "O-O"),
        ("R4K1R", "HA", "f1", "g1", "Kg1"),
        ("R4K1R", "HA", "f1", "c1", "O-O-O"),
        ("R5KR", "HA", "g1", "h1", "O-O"),
        ("RKR5", "CA", "b1", "c1", "O-O"),
    ],
)
def test_each_drop_square_selects_one_move(back_rank, rights, origin, target, expected):
    fen = f"1n2k1n1/pppppppp/8/8/8/8/PPPPPPPP/{back_rank} w {rights} - 0 1"
    moves = serialize_position(chess.Board(fen, chess960=rights != "KQ"))["legal_moves"]
    assert [m["san"] for m in moves if m["from"] == origin and target in m["targets"]] == [expected]


@pytest.mark.parametrize(
    ("fen", "moves", "expected"),
    [
        (chess.STARTING_FEN, "e4", None),
        (chess.STARTING_FEN, "f3 e5 g4 Qh4#", "checkmate"),
        (chess.STARTING_FEN, "Nf3 Nf6 Ng1 Ng8 " * 2, "threefold repetition"),
        ("7k/8/8/6Q1/8/8/8/K7 w - - 0 1", "Qg6", "stalemate"),
        ("7k/8/8/8/8/8/1r6/K7 w - - 0 1", "Kxb2", "insufficient material"),
        ("7k/8/8/8/8/8/8/KR6 w - - 99 80", "Rb2", "the fifty-move rule"),
    ],
)
def test_termination_names_its_rule(fen, moves, expected):
    assert serialize_position(make_board(moves, fen))["termination"] == expected
