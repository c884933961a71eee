"""Prints models/sample_positions.epd: python -m benchmarks.calibration_positions LABELS ...

It samples the `game` records of `benchmarks.leela_labels` evenly from five ranges of advantage, and
labels them again with a deeper search.
"""

import fileinput
import json
import random
from itertools import pairwise

import chess
import chess.engine

from common.uci_process import find_stockfish

CENTIPAWN_BOUNDS, POSITIONS_PER_RANGE = (0, 60, 180, 400, 700, 1500), 24
LIMIT = chess.engine.Limit(nodes=200_000)

with fileinput.input() as lines:
    records = [record for record in map(json.loads, lines) if record["type"] == "game"]
random.Random(0).shuffle(records)
with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as stockfish:
    for low, high in pairwise(CENTIPAWN_BOUNDS):
        fens = [r["fen"] for r in records if low <= abs(max(r["centipawns"])) < high]
        for board in map(chess.Board, fens[:POSITIONS_PER_RANGE]):
            board.halfmove_clock = 0
            score = stockfish.analyse(board, LIMIT)["score"].relative.score(mate_score=10_000)
            print(board.epd({"ce": max(min(score, CENTIPAWN_BOUNDS[-1]), -CENTIPAWN_BOUNDS[-1])}))
