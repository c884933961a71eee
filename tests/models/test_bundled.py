import chess
import numpy as np
import pytest

from models.bundled import BUNDLED_WEIGHTS, encoding
from models.factory import open_network
from models.runtime.session import ExecutionConfig
from tests.support import generate_random_positions, make_board


def compute_reference_code(board, square):
    piece = board.piece_at(square)
    if piece is None:
        return 0
    is_own = piece.color == board.turn
    if board.clean_castling_rights() & chess.BB_SQUARES[square]:
        return encoding.OWN_CASTLING_ROOK if is_own else encoding.OPPONENT_CASTLING_ROOK
    if board.has_legal_en_passant() and square == board.ep_square + (-8 if board.turn else 8):
        return encoding.EN_PASSANT_PAWN
    return piece.piece_type + (0 if is_own else encoding.OPPONENT_CODE_OFFSET)


def test_encoding_matches_reference_implementation():
    boards = [
        *generate_random_positions(1, 300),
        make_board("e4 a6 e5 d5"),
        make_board("a3 e5 a4 e4 d4"),
    ]
    codes, clocks = encoding.encode_positions([encoding.pack_position(board) for board in boards])
    for board, row, clock in zip(boards, codes, clocks, strict=True):
        flip = 0 if board.turn else 56
        assert row.tolist() == [
            compute_reference_code(board, square ^ flip) for square in chess.SQUARES
        ]
        assert clock == board.halfmove_clock
    assert encoding.EN_PASSANT_PAWN in codes[-1]


def test_piece_lists_start_with_the_kings_and_round_trip():
    codes, _ = encoding.encode_positions(
        [encoding.pack_position(b) for b in generate_random_positions(2, 50)]
    )
    pieces, squares = encoding.list_pieces(codes)
    assert (pieces[:, :2] == [chess.KING, encoding.OPPONENT_CODE_OFFSET + chess.KING]).all()
    rebuilt = np.zeros_like(codes)
    np.put_along_axis(rebuilt, squares, pieces, axis=1)
    assert (rebuilt == codes).all()


@pytest.fixture(scope="module")
def network():
    return open_network(BUNDLED_WEIGHTS, ExecutionConfig())


@pytest.mark.slow
def test_both_colors_get_the_same_values(network):
    for board in generate_random_positions(3, 10):
        moves = list(board.legal_moves)
        flipped = [chess.Move(m.from_square ^ 56, m.to_square ^ 56, m.promotion) for m in moves]
        assert network.evaluate(board.mirror(), flipped) == pytest.approx(
            network.evaluate(board, moves), abs=1e-5
        )


def test_network_captures_hanging_queen(network):
    board = make_board("e4 e5 Nf3 Qg5")
    moves = list(board.legal_moves)
    values = network.evaluate(board, moves)
    assert board.san(moves[values.argmax()]) == "Nxg5"
    assert values.max() > 0.8
