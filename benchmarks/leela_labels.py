"""Labelled positions as JSON lines: python -m benchmarks.leela_labels MODEL TYPE SECONDS SEED

Stockfish plays itself, with errors by the bundled network. TYPE is `game`, for random positions of
these games, or `tactic`, for those that refute a plausible error with one winning move. A record
has the Leela network's policy and, for its likeliest moves and Stockfish's, outputs and a label.
"""

import json
import sys
import time

import chess
import chess.engine
import numpy as np

from common.score_conversion import convert_to_win_probability
from common.uci_process import find_stockfish
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.network import BundledActionValueNetwork
from models.factory import get_onnx_path
from models.leela import INPUT, MOVES_LEFT, POLICY, WDL
from models.leela.encoder import encode_child_positions, encode_position, get_policy_index
from models.registry.catalog import find_network_path
from models.runtime.session import ExecutionConfig, OnnxSession

PLAY_LIMIT = chess.engine.Limit(nodes=6000)
LABEL_LIMIT = chess.engine.Limit(depth=11, nodes=400_000)
MAX_LABELLED_MOVES, MAX_POLICY_GAP = 14, 3.8
GAME_SAMPLE_PROBABILITY, NO_HISTORY_PROBABILITY = 0.04, 0.3
OPENING_PLIES, MAX_PLIES, MAX_DECIDED_PLIES = 8, 160, 14


def print_record(board, best_move):
    board = chess.Board(board.fen()) if rng.random() < NO_HISTORY_PROBABILITY else board
    (root,) = session.run([{INPUT: encode_position(board)}])
    logits = {move: root[POLICY][0, get_policy_index(board, move)] for move in board.legal_moves}
    moves = sorted(logits, key=logits.get, reverse=True)
    policy = np.array([logits[move] for move in moves], float) - logits[moves[0]]
    count = np.clip(np.sum(policy > -MAX_POLICY_GAP), 3, MAX_LABELLED_MOVES)
    indices = sorted({*range(min(count, len(moves))), moves.index(best_move)})
    labelled = [moves[index] for index in indices]
    (children,) = session.run([{INPUT: encode_child_positions(board, labelled)}])
    lines = stockfish.analyse(board, LABEL_LIMIT, multipv=len(labelled), root_moves=labelled)
    scores = {line["pv"][0]: line["score"].relative.score(mate_score=10_000) for line in lines}
    if len(scores) == len(labelled):
        record = {
            "type": position_type,
            "fen": board.fen(),
            "moves": [move.uci() for move in moves],
            "policy": policy.tolist(),
            "wdl": root[WDL][0].tolist(),
            "indices": indices,
            "child_wdl": children[WDL].tolist(),
            "child_moves_left": children[MOVES_LEFT][:, 0].tolist(),
            "centipawns": [scores[move] for move in labelled],
        }
        print(json.dumps(record), flush=True)


def search_moves(board, count, moves=None):
    """The `count` best moves, with their win probabilities."""
    lines = stockfish.analyse(board, PLAY_LIMIT, multipv=count, root_moves=moves)
    return [(line["pv"][0], convert_to_win_probability(line["score"])) for line in lines]


def print_tactic(board):
    """Print each position of the line in which the side to move has one winning move."""
    while board.legal_moves.count() > 1:
        (move, best), (_, second) = search_moves(board, 2)
        if best < max(0.65, second + 0.2) or board.gives_checkmate(move):
            return
        print_record(board, move)
        board.push(move)
        if board.is_game_over():
            return
        board.push(search_moves(board, 1)[0][0])


def play_game():
    board, error_probability, decided_plies = chess.Board(), rng.choice([0.05, 0.2, 0.6]), 0
    while board.ply() < MAX_PLIES and decided_plies < MAX_DECIDED_PLIES:
        if board.is_game_over() or board.is_repetition(3):
            return
        moves = list(board.legal_moves)
        weak_values = weak_network.evaluate(board, moves) + 0.015 * rng.gumbel(size=len(moves))
        weak_moves = [moves[index] for index in np.argsort(-weak_values)[:4]]
        if board.ply() < OPENING_PLIES or len(moves) < 4:
            board.push(weak_moves[0])
            continue
        ((best_move, best_value),) = search_moves(board, 1)
        decided_plies += abs(best_value - 0.5) > 0.42
        if position_type == "tactic":
            error, value = search_moves(board, len(weak_moves), weak_moves)[-1]
            if value < min(0.35, best_value - 0.2):
                child = board.copy()
                child.push(error)
                print_tactic(child)
        elif rng.random() < GAME_SAMPLE_PROBABILITY and not board.gives_checkmate(best_move):
            print_record(board, best_move)
        board.push(weak_moves[0] if rng.random() < error_probability else best_move)


model, position_type, seconds, seed = sys.argv[1:]
rng, end_time = np.random.default_rng(int(seed)), time.monotonic() + float(seconds)
session = OnnxSession(get_onnx_path(find_network_path(model), "fp32"), ExecutionConfig())
weak_network = BundledActionValueNetwork(OnnxSession(BUNDLED_WEIGHTS, ExecutionConfig()))
with chess.engine.SimpleEngine.popen_uci(find_stockfish()) as stockfish:
    while time.monotonic() < end_time:
        play_game()
