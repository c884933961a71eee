"""Seeded won positions as EPD: python -m benchmarks.won_positions SYZYGY_DIRECTORY CLASS COUNT SEED

CLASS is `basic` or `hard`, for endgames, or `ahead`, for positions of random games. Positions of up
to four pieces are won by the tables. In the others Stockfish finds a mate or a lead of
MIN_CENTIPAWNS. Play them out with `oneply endgames`.
"""

import itertools
import random
import sys

import chess
import chess.engine
import chess.syzygy

from common.uci_process import find_stockfish

# The attacker's material, the defender's, and the weight of that endgame in its class.
ENDGAMES_BY_CLASS = {
    "basic": (
        *(("Q", "", 8), ("R", "", 12), ("RR", "", 6), ("QQ", "", 4), ("BB", "", 8), ("P", "", 12)),
        *(("Q", "N", 4), ("Q", "B", 4), ("RPP", "P", 6), ("QRP", "RP", 6)),
    ),
    "hard": (("BN", "", 1), ("Q", "R", 1)),
}
NODES, MIN_CENTIPAWNS = 100_000, 500
AHEAD_PLY_RANGE, MAX_AHEAD_CENTIPAWNS, SCREENING_NODES = (20, 140), 900, 2000


def generate_endgame(attacker, defender):
    board = chess.Board.empty()
    symbols = f"K{attacker}k{defender.lower()}"
    for symbol, square in zip(symbols, rng.sample(chess.SQUARES, len(symbols)), strict=True):
        board.set_piece_at(square, chess.Piece.from_symbol(symbol))
    return board.mirror() if rng.random() < 0.5 else board


def generate_middlegame():
    board = chess.Board()
    for _ in range(rng.randint(*AHEAD_PLY_RANGE)):
        if moves := list(board.legal_moves):
            board.push(rng.choice(moves))
    return chess.Board(board.epd())


def evaluate_position(board, node_count):
    limit = chess.engine.Limit(nodes=node_count)
    return stockfish.analyse(board, limit)["score"].relative.score(mate_score=100_000)


def is_won(board):
    if not board.is_valid() or board.is_game_over():
        return False
    if board.occupied.bit_count() <= 4:
        return tables.probe_wdl(board) == 2
    max_centipawns = MAX_AHEAD_CENTIPAWNS if class_name == "ahead" else 100_000
    return all(
        MIN_CENTIPAWNS <= evaluate_position(board, node_count) <= max_centipawns
        for node_count in ([SCREENING_NODES, NODES] if class_name == "ahead" else [NODES])
    )


directory, class_name, count, seed = sys.argv[1:]
rng = random.Random(int(seed))
endgames = ENDGAMES_BY_CLASS.get(class_name, ())
materials = [material for *material, weight in endgames for _ in range(weight)] or [None]
with (
    chess.syzygy.open_tablebase(directory) as tables,
    chess.engine.SimpleEngine.popen_uci(find_stockfish()) as stockfish,
):
    for number, material in enumerate(itertools.islice(itertools.cycle(materials), int(count)), 1):
        while not is_won(
            board := generate_endgame(*material) if material else generate_middlegame()
        ):
            pass
        name = "K{}vK{}".format(*material) if material else class_name
        print(board.epd({"id": f"{name}.{number}", "c0": class_name}))
