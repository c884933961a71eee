"""What opening variety gains and costs: python -m benchmarks.variety [VARIETY ...]

The opponents never vary, but for their first move. The cost is Stockfish's judgement of each move
against the network's best, since a match would need tens of thousands of games to show a few Elo.
"""

import functools
import itertools
import sys
from statistics import fmean, stdev

import chess
import chess.engine

from bot.settings import DEFAULT_VARIETY
from common.elo import LOGITS_PER_ELO, Z_SCORE_95
from common.score_conversion import convert_to_win_probability
from common.uci_process import find_stockfish
from engine.decision import sort_moves
from engine.engine import Engine
from engine.opening import sample_opening_move
from engine.settings import EngineSettings

FIRST_MOVES, GAMES_EACH, NODES = 5, 20, 30_000
COMPARED_PLIES = 20  # Lichess leaves a game unrated if these repeat one of the pair's last two.
ELO_PER_WIN_PROBABILITY = 4 / LOGITS_PER_ELO  # In a level game.


@functools.cache
def values(fen):
    return engine.select_move(chess.Board(fen)).values


@functools.cache
def cost(fen, best, move):
    limit = chess.engine.Limit(nodes=NODES)
    lines = judge.analyse(chess.Board(fen), limit, multipv=2, root_moves=[best, move])
    wins = {i["pv"][0]: convert_to_win_probability(i["score"]) for i in lines}
    return (wins[best] - wins[move]) * ELO_PER_WIN_PROBABILITY


def play(variety, color, their_first_move):
    board, total = chess.Board(), 0
    while board.ply() < COMPARED_PLIES:
        moves = sort_moves(board.legal_moves, values(board.fen()))
        if board.turn != color:
            move = moves[their_first_move if board.ply() < 2 else 0]
        elif (
            move := sample_opening_move(board, values(board.fen()), variety) or moves[0]
        ) != moves[0]:
            total += cost(board.fen(), moves[0], move)
        board.push(move)
    return board.move_stack, total


engine = Engine.load(EngineSettings())
with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as judge:
    for variety in map(int, sys.argv[1:] or [DEFAULT_VARIETY]):
        costs, repeats = [], []
        for opponent in itertools.product(chess.COLORS, range(FIRST_MOVES)):
            games, totals = zip(*(play(variety, *opponent) for _ in range(GAMES_EACH)), strict=True)
            costs.append(fmean(totals))
            repeats += [games[n] in games[n - 2 : n] for n in range(2, GAMES_EACH)]
        margin = Z_SCORE_95 * stdev(costs) / len(costs) ** 0.5
        print(
            f"{variety}: costs {fmean(costs):.1f} +- {margin:.1f} Elo, {fmean(repeats):.0%} repeat"
        )
