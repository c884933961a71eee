import chess
import chess.syzygy
import numpy as np
import pytest

from common.retrograde.probe import SOLVED_MATERIAL_SIGNATURES, find_winner
from common.retrograde.solver import get_endgame_table
from models.training.data.start_positions import generate_random_position
from tests.support import get_fixture_path


@pytest.mark.parametrize(
    ("material_signature", "max_mate_moves"),
    {"Q": 10, "R": 16, "BB": 19, "BN": 33, "P": 28, "Qn": 21, "Qr": 35, "Rn": 40}.items(),
)
@pytest.mark.slow
def test_longest_mates_match_published_values(material_signature, max_mate_moves):
    # The last iteration finds no new position.
    assert get_endgame_table(material_signature, "mate").solve().depth == max_mate_moves + 1


@pytest.mark.parametrize("material_signature", SOLVED_MATERIAL_SIGNATURES)
@pytest.mark.slow
def test_wins_agree_with_syzygy(material_signature):
    rng = np.random.default_rng(7)
    with chess.syzygy.open_tablebase(get_fixture_path("data/syzygy")) as tables:
        for _ in range(150):
            board = generate_random_position(material_signature, rng)
            white_wins = tables.probe_wdl(board) == (2 if board.turn else -2)
            assert (find_winner(board) == chess.WHITE) == white_wins, board.fen()
            assert (find_winner(board.mirror()) == chess.BLACK) == white_wins, board.fen()
