"""The error of networks on new labels: python -m benchmarks.validation_error [MODEL ...]

`moves` and `position` are the mean absolute errors of every move's value and of the best value.
`bias` is the mean gap between value and label within each tenth of the range of values.
`loss` is the chosen move's regret. The last row is a second Stockfish: the labels' own noise.
"""

import sys
from functools import partial

import numpy as np

from common.uci_process import find_stockfish
from models.loader import load_network
from models.options import BUNDLED_MODEL_NAME, NetworkOptions
from models.training import LABEL_DEPTH
from models.training.data.selfplay import play_game
from models.training.data.start_positions import generate_starts
from models.training.data.teacher import CANDIDATE_MOVE_MARGIN, Teacher, compute_win_probabilities

POSITION_COUNT, SAMPLE_PROBABILITY = 2000, 0.25


def generate_cases():
    """Return a sample of the (board, moves, scores) that the teacher labels in self-play."""
    rng, cases = np.random.default_rng(0), []

    class RecordingTeacher(Teacher):
        def analyse(self, board, margin=CANDIDATE_MOVE_MARGIN):
            analysis = super().analyse(board, margin)
            if rng.random() < SAMPLE_PROBABILITY:
                cases.append((board.copy(stack=False), analysis.moves, analysis.scores))
            return analysis

    starts = generate_starts(rng)
    with RecordingTeacher.open(find_stockfish(), LABEL_DEPTH) as teacher:
        while len(cases) < POSITION_COUNT:
            list(play_game(next(starts), teacher, rng))
    del cases[POSITION_COUNT:]
    rng.shuffle(cases)  # In game order, the second Stockfish's hash table would match the first's.
    return cases


def print_errors(name, evaluate, cases):
    pairs = [
        (evaluate(board, moves), compute_win_probabilities(scores))
        for board, moves, scores in cases
    ]
    values, labels = map(np.concatenate, zip(*pairs, strict=True))
    bucket_errors = np.bincount((10 * values).astype(int), weights=values - labels)
    print(
        f"{name}: moves {np.abs(values - labels).mean():.4f}, "
        f"position {np.mean([abs(v.max() - y.max()) for v, y in pairs]):.4f}, "
        f"bias {np.abs(bucket_errors).sum() / len(values):.4f}, "
        f"loss {np.mean([y.max() - y[v.argmax()] for v, y in pairs]):.4f}"
    )


def score_moves(network, board, moves):
    return network.score_moves(board, moves).values


def label_moves(teacher, board, moves):
    analysis = teacher.analyse(board)
    indices = [analysis.moves.index(move) for move in moves]
    return compute_win_probabilities(analysis.scores[indices])


def main():
    cases = generate_cases()
    for model in sys.argv[1:] or [BUNDLED_MODEL_NAME]:
        print_errors(model, partial(score_moves, load_network(NetworkOptions(model=model))), cases)
    with Teacher.open(find_stockfish(), LABEL_DEPTH) as teacher:
        print_errors("Stockfish again", partial(label_moves, teacher), cases)


if __name__ == "__main__":
    main()
