"""The probes' accuracy on the masters' moves: python -m benchmarks.concept_probes

The baseline is the same probe on the raw board: piece planes, and their change with the move.
"""

import chess
import numpy as np
from sklearn.metrics import balanced_accuracy_score

from benchmarks.master_games import HELD_OUT, PLAYERS, read_master_games
from lab.coach.concepts import CONCEPTS
from lab.coach.probes import (
    ProbeExample,
    embed_examples,
    fit_probes,
    generate_examples,
    label_examples,
)
from models.bundled import BUNDLED_WEIGHTS
from models.bundled.activations import ActivationReader

GAMES_PER_PLAYER = 20


def encode_planes(board, mover):
    if mover == chess.BLACK:
        board = board.mirror()
    masks = [board.pieces_mask(piece, color) for color in chess.COLORS for piece in range(1, 7)]
    return np.unpackbits(np.array(masks, np.uint64).view(np.uint8)).astype(float)


def encode_raw_examples(examples):
    rows = []
    for board, move in examples:
        child = board.copy()
        child.push(move)
        before = encode_planes(board, board.turn)
        rows.append(np.concatenate([before, encode_planes(child, board.turn) - before]))
    return np.array(rows)


def list_held_out_examples():
    for player in PLAYERS:
        for game, _ in read_master_games(player, HELD_OUT)[:GAMES_PER_PLAYER]:
            board = game.board()
            for move in game.mainline_moves():
                yield ProbeExample(board.copy(stack=False), move)
                board.push(move)


reader = ActivationReader(BUNDLED_WEIGHTS)
training, held_out = generate_examples(reader), list(list_held_out_examples())
training_labels, labels = label_examples(training), label_examples(held_out)
predictions = [
    fit_probes(encode(training), training_labels).compute_logits(encode(held_out)) > 0
    for encode in (lambda examples: embed_examples(reader, examples), encode_raw_examples)
]
print(f"{len(training)} training moves, {len(held_out)} held-out moves; balanced accuracy:")
for index, concept in enumerate(CONCEPTS):
    network, raw = (balanced_accuracy_score(labels[:, index], p[:, index]) for p in predictions)
    print(f"{concept:14} {labels[:, index].sum():5} positive, network {network:.0%}, raw {raw:.0%}")
