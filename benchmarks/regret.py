"""The win probability that moves lose: python -m benchmarks.regret VALIDATION_NPZ [NAME=VALUE ...]

The file has Stockfish's score for every move of its positions. NAME is a UCI option.
"""

import sys
from collections import Counter

import chess
import numpy as np

from common.score_conversion import LOGITS_PER_CENTIPAWN
from engine.engine import Engine
from engine.uci.options import DEFAULT_SETTINGS, apply_option
from models.bundled.encoding import EN_PASSANT_PAWN, OPPONENT_CASTLING_ROOK, OWN_CASTLING_ROOK

PIECE_SYMBOLS = ".PNBRQKpnbrqkRrp"
UNITS_PER_CENTIPAWN, MATE_SCORE, MIN_MATE_SCORE = 3.61, 32_000, 31_754
# A position's row is followed by one row for each of its moves. White is always to move.
ROW = np.dtype(
    [("codes", "u1", 32), ("clock", "u1"), ("count", "u1"), ("move", "<u2"), ("score", "<i2", 2)]
)


def decode_board(row):
    board = chess.Board.empty()
    board.halfmove_clock = int(row["clock"])
    for square, code in enumerate(np.stack([row["codes"] & 15, row["codes"] >> 4], 1).flat):
        if code:
            board.set_piece_at(square, chess.Piece.from_symbol(PIECE_SYMBOLS[code]))
        if code in (OWN_CASTLING_ROOK, OPPONENT_CASTLING_ROOK):
            board.castling_rights |= 1 << square
        if code == EN_PASSANT_PAWN:
            board.ep_square = square + 8
    board.chess960 = True  # Castling is written as king takes rook.
    return board


def decode_value(score):
    if abs(score) >= MIN_MATE_SCORE:
        move_count = (MATE_SCORE - abs(score) + 1) // 2
        return 0.5 + np.sign(score) * (0.49 + 0.0095 * 0.8 ** (move_count - 1))
    return 0.5 + 0.49 * np.tanh(LOGITS_PER_CENTIPAWN * score / UNITS_PER_CENTIPAWN / 2)


settings = DEFAULT_SETTINGS
for option in sys.argv[2:]:
    settings = apply_option(settings, *option.split("=", 1))
engine, file = Engine.load(settings), np.load(sys.argv[1])
rows = file["rows"].view(ROW)[:, 0]
regrets, node_counts, sources = [], [], Counter()
for index in np.flatnonzero(rows["move"] == 0xFFFF)[file["puzzles"] < 0]:
    board, values = decode_board(rows[index]), {}
    for child in rows[index + 1 : index + 1 + rows[index]["count"]]:
        packed = int(child["move"])
        move = chess.Move(packed & 63, packed >> 6 & 63, packed >> 12 or None)
        target = {chess.G1: chess.H1, chess.C1: chess.A1}.get(move.to_square)
        if move.from_square == board.king(chess.WHITE) and not board.is_legal(move):
            move = chess.Move(move.from_square, target)
        values[move] = decode_value(int(child["score"][0]))
    if not board.has_chess960_castling_rights():
        decision = engine.select_move(board, moves=list(values))
        regrets.append(max(values.values()) - values[decision.move])
        node_counts.append(decision.evaluation.node_count)
        sources[str(decision.source)] += 1
print(
    f"{engine}: regret {np.mean(regrets):.4f} ± {2 * np.std(regrets) / len(regrets) ** 0.5:.4f} in "
    f"{len(regrets)} positions, {np.mean(node_counts):.2f} moves scored, {dict(sources)}"
)
