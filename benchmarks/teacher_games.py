"""Print games that the teacher plays against itself, as PGN for `oneply train --family move-text`.

python -m benchmarks.teacher_games GAME_COUNT SEED > teacher.pgn
"""

import random
import sys

import chess

from common.uci_process import find_stockfish
from models.training import LABEL_DEPTH
from models.training.data.teacher import Teacher

MAX_RANDOM_PLIES = 2
MAX_PLIES = 100


def play_game(teacher: Teacher, rng: random.Random) -> str:
    """Play whole principal variations, which costs a fifth of one search for each move."""
    board, words = chess.Board(), []
    for _ in range(rng.randint(0, MAX_RANDOM_PLIES)):
        words.append(board.san_and_push(rng.choice(list(board.legal_moves))))
    while len(words) < MAX_PLIES and not board.is_game_over():
        line = rng.choice(teacher.search_candidate_lines(board)).split()
        words += [board.san_and_push(chess.Move.from_uci(move)) for move in line]
    return f'[Event "Teacher self-play"]\n\n{" ".join(words)} *\n'


if __name__ == "__main__":
    rng = random.Random(int(sys.argv[2]))
    with Teacher.open(find_stockfish(""), LABEL_DEPTH) as teacher:
        for _ in range(int(sys.argv[1])):
            print(play_game(teacher, rng), flush=True)
