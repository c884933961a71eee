"""Start positions for the teacher's self-play games."""

from collections.abc import Callable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import chess
import numpy as np

from common.errors import OneplyError
from common.pgn import read_entries
from common.retrograde.probe import SOLVED_MATERIAL_SIGNATURES

# Pawns are listed more than once because real endgames are mostly pawns.
RANDOM_PIECE_POOL = "PPPPPNBRRQ"
PAWN_ENDGAME_FRACTION = 0.19  # Of the even endgames.
# The pieces of each side in the other even endgames; M is a knight or a bishop.
EVEN_MATERIAL = ("M", "M", "R", "R", "Q", "MM", "RM", "RM", "RR", "QM", "QR", "QRM", "RRM")


class StartPosition(NamedTuple):
    board: chess.Board
    max_plies: int


def generate_starts(rng: np.random.Generator) -> Iterator[StartPosition]:
    """Yield starts of full games, and of short games from positions that those seldom reach."""
    generators = (  # Probability, board generator, max_plies.
        (0.50, _generate_opening, 110),
        (0.20, _generate_imbalanced_middlegame, 24),
        (0.21, _generate_even_endgame, 36),
        (0.06, _generate_random_endgame, 24),
        (0.03, _generate_solved_endgame, 30),
    )
    probabilities = [probability for probability, _, _ in generators]
    while True:
        _, make_board, max_plies = generators[rng.choice(len(generators), p=probabilities)]
        yield StartPosition(make_board(rng), max_plies)


def sample_pgn_starts(
    path: Path, rng: np.random.Generator, report_error: Callable[[str], None]
) -> Iterator[StartPosition]:
    """Sample each game's positions in endless passes. The first pass reports skipped games."""
    is_first_pass = True
    while True:
        has_position = False
        for board in _read_positions(path, report_error if is_first_pass else lambda _: None):
            has_position = True
            if rng.random() < 0.1:
                yield StartPosition(board, max_plies=6)
        if not has_position:
            raise OneplyError(f"{path} holds no games of standard chess. Give a PGN file.")
        is_first_pass = False


def _read_positions(path: Path, report_error: Callable[[str], None]) -> Iterator[chess.Board]:
    for entry in read_entries(path):
        if entry.error:
            report_error(entry.error)
        if entry.game is None:
            continue
        board = entry.game.board()
        if board.chess960 or not board.is_valid():
            report_error(f"{entry.location}: training needs a standard chess position")
            continue
        for move in takewhile(bool, entry.game.mainline_moves()):  # Until a null move.
            board.push(move)
            yield board


def _generate_opening(rng: np.random.Generator) -> chess.Board:
    return _play_random_moves(int(rng.integers(3)), rng)


def _generate_imbalanced_middlegame(rng: np.random.Generator) -> chess.Board:
    """Random moves give a material imbalance, undefended pieces and exposed kings."""
    return _play_random_moves(int(rng.integers(16, 70)), rng)


def _play_random_moves(plies: int, rng: np.random.Generator) -> chess.Board:
    board = chess.Board()
    while len(board.move_stack) < plies and (moves := list(board.legal_moves)):
        board.push(moves[rng.integers(len(moves))])
    return board


def _generate_even_endgame(rng: np.random.Generator) -> chess.Board:
    """Both sides get equivalent pieces, and pawns that have not passed each other."""
    pawns = chess.BaseBoard.empty()
    for file in np.flatnonzero(rng.random(8) < rng.uniform(0.4, 0.9)).tolist():
        white_rank = int(rng.choice([1, 1, 2, 2, 3, 3, 4, 5]))
        black_rank = max(int(rng.choice([6, 6, 5, 5, 4, 4, 3, 2])), white_rank + 1)
        for rank, color in ((white_rank, chess.WHITE), (black_rank, chess.BLACK)):
            if rng.random() < 0.8:
                pawns.set_piece_at(chess.square(file, rank), chess.Piece(chess.PAWN, color))
    pieces = "" if rng.random() < PAWN_ENDGAME_FRACTION else str(rng.choice(EVEN_MATERIAL))
    white, black = ("".join(p.replace("M", rng.choice(["N", "B"])) for p in pieces) for _ in "wb")
    while True:
        board = generate_random_position(white + black.lower(), rng, fixed_pieces=pawns)
        ranks = [chess.square_rank(board.king(color) or 0) for color in (chess.WHITE, chess.BLACK)]
        # Kings advance only when little material remains.
        home_rank_count = 2 if len(pieces) > 1 or pieces == "Q" else 5
        if ranks[0] < home_rank_count and 7 - ranks[1] < home_rank_count:
            return board


def _generate_solved_endgame(rng: np.random.Generator) -> chess.Board:
    return generate_random_position(rng.choice(SOLVED_MATERIAL_SIGNATURES), rng)


def _generate_random_endgame(rng: np.random.Generator) -> chess.Board:
    white = rng.choice(list(RANDOM_PIECE_POOL), rng.integers(1, 7))
    black = rng.choice(list(RANDOM_PIECE_POOL.lower()), max(len(white) - int(rng.integers(3)), 0))
    return generate_random_position("".join([*white, *black]), rng)


def generate_random_position(
    material_signature: str, rng: np.random.Generator, fixed_pieces: chess.BaseBoard | None = None
) -> chess.Board:
    """Add both kings and `material_signature`, such as "Qr", to `fixed_pieces`, legally."""
    piece_map = fixed_pieces.piece_map() if fixed_pieces else {}
    free_squares = [square for square in chess.SQUARES if square not in piece_map]
    while True:
        board = chess.Board.empty()
        board.set_piece_map(piece_map)
        for symbol, square in zip(
            "Kk" + material_signature, rng.permutation(free_squares), strict=False
        ):
            board.set_piece_at(int(square), chess.Piece.from_symbol(symbol))
        board.turn = bool(rng.integers(2))
        if board.is_valid():
            return board
