"""Detecting whether text is a position or a game."""

import chess
import pytest

from common.errors import OneplyError
from lab.analysis_input import GameInput, parse_analysis_input


@pytest.mark.parametrize(
    "text",
    [
        "e4 e5 Nf3",
        "1.e4 e5 2.♘f3",
        "position startpos moves e2e4 e7e5 g1f3",
        f"{chess.STARTING_FEN} moves e2e4 e7e5 g1f3",
        "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 1. e4 e5 2. Nf3",
        'rnbqkbnr/pppp1ppp/8/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R b KQkq - c1 "x"; bm Zz9;',
    ],
)
def test_text_that_names_a_position(text):
    (position,) = parse_analysis_input(text).positions
    assert position.board.epd() == "rnbqkbnr/pppp1ppp/8/4p3/4P3/5N2/PPPP1PPP/RNBQKB1R b KQkq -"


@pytest.mark.parametrize("text", ["1. e4 e5 *", '[White "Ann"] e4', "f3 e5 g4 Qh4#", "e4 {a}"])
def test_text_that_names_a_game(text):
    assert isinstance(parse_analysis_input(text), GameInput)


def test_illegal_move_in_text_is_reported():
    with pytest.raises(OneplyError, match="illegal move 'Nf6'"):
        parse_analysis_input("e4 e5 Nf6")
