import random

import chess
import pytest

from common.errors import OneplyError
from common.fen import parse_fen
from tests.support import get_fixture_path, make_board

CHESS960_FEN = "1r4kr/pppppppp/8/8/8/8/PPPPPPPP/1R4KR w HBhb - 0 1"
ENABLE_CHESS960 = "setoption name UCI_Chess960 value true"


def test_uci_castles_onto_the_rook(uci):
    lines = uci.go(
        ENABLE_CHESS960, f"position fen {CHESS960_FEN} moves g1b1", "go searchmoves g8h8"
    )
    assert lines[-1] == "bestmove g8h8"


def test_chess960_rights_need_the_option(uci):
    lines = uci.go(f"position fen {CHESS960_FEN}", "go")
    assert "UCI_Chess960" in lines[0]
    assert lines[-1] == "bestmove (none)"
    assert uci.go(ENABLE_CHESS960, "go")[-1] != "bestmove (none)"


@pytest.mark.parametrize("shredder", [False, True])
def test_every_start_position_keeps_its_rights_or_is_rejected(shredder):
    for index in random.Random(1).sample(range(960), 200):
        board = chess.Board.from_chess960_pos(index)
        fen = board.fen(shredder=shredder)
        assert parse_fen(fen, chess960=True).castling_rights == board.castling_rights
        if board.has_chess960_castling_rights():
            with pytest.raises(OneplyError, match="UCI_Chess960"):
                parse_fen(fen)
        else:
            assert parse_fen(fen).castling_rights == chess.BB_CORNERS


@pytest.mark.parametrize(
    ("fen", "expected"),
    [
        ("r3k2r/8/8/8/8/8/8/R4RK1 w KQkq -", "kq"),
        ("r3k2r/8/8/8/8/8/8/R3K1R1 w KQkq -", "Qkq"),
        ("r3k2r/8/8/8/8/8/8/R4K1R w KQkq -", "kq"),
    ],
)
def test_stale_rights_of_a_standard_game_are_dropped(fen, expected):
    assert parse_fen(fen).castling_xfen() == expected


@pytest.mark.parametrize("model", ["bundled", "leela/maia-1900.onnx", "deepmind"])
def test_the_option_changes_only_the_notation_of_a_standard_game(uci, tiny_onnx, model):
    path = {"bundled": model, "deepmind": tiny_onnx}.get(model) or get_fixture_path(model)
    board = make_board("e4 e5 Nf3 Nf6 Bc4 Bc5")

    def get_scores(*options):
        position = f"position startpos moves {' '.join(map(str, board.move_stack))}"
        lines = uci.go(*options, position, "go")
        return [(line.split()[-1], line.split()[7]) for line in lines if " pv " in line]

    standard = get_scores(f"setoption name Model value {path}", "setoption name MultiPV value 99")
    assert "e1g1" in dict(standard)
    expected = [(move.replace("e1g1", "e1h1"), score) for move, score in standard]
    assert get_scores(ENABLE_CHESS960) == expected


def test_network_without_chess960_support_reports_an_error(uci):
    model_option = f"setoption name Model value {get_fixture_path('leela/maia-1900.onnx')}"
    lines = uci.go(model_option, ENABLE_CHESS960, f"position fen {CHESS960_FEN}", "go")
    assert lines[-2].startswith("info string error: maia-1900 cannot play Chess960")
    assert lines[-1] == "bestmove (none)"
