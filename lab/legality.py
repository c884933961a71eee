"""How long a move-text model writes legal moves when nothing restricts it."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import chess
import numpy as np

from common.elo import Z, compute_wilson_interval
from models.move_text.network import MoveTextNetwork

COMMON_OPENINGS = (
    "e4 e5 Nf3 Nc6",
    "d4 d5 c4 e6",
    "e4 c5 Nf3 d6",
    "d4 Nf6 c4 e6",
    "e4 e6 d4 d5",
    "d4 Nf6 c4 g6",
    "e4 c6 d4 d5",
    "d4 d5 c4 c6",
    "c4 e5 Nc3 Nf6",
    "Nf3 d5 g3 Nf6",
)
RESULTS = ("1-0", "0-1", "1/2-1/2", "*")
MOVE_NUMBER = re.compile(r"^\d+\.+")


class WrittenGame(NamedTuple):
    legal_count: int
    has_illegal_move: bool  # Otherwise the game, the model's text or its context ended.


def generate_opening_starts() -> Iterator[list[str]]:
    return map(str.split, cycle(COMMON_OPENINGS))


def generate_random_starts(ply_count: int, rng: np.random.Generator) -> Iterator[list[str]]:
    while True:
        board, words = chess.Board(), list[str]()
        while moves := list(board.legal_moves):
            if len(words) == ply_count:
                yield words
                break
            words.append(board.san_and_push(moves[rng.integers(len(moves))]))


def write_game(
    network: MoveTextNetwork, start: Sequence[str], rng: np.random.Generator
) -> WrittenGame:
    """Continue the SAN moves `start` until a word does not denote exactly one legal move."""
    board, legal_count = chess.Board(), 0
    for word in start:
        board.push_san(word)
    for word in network.write_words(start, rng):
        if word in RESULTS:
            break
        if not (san := MOVE_NUMBER.sub("", word)) and word:
            continue
        try:
            is_legal = bool(board.push_san(san))  # A null move parses too.
        except ValueError:
            is_legal = False
        if not is_legal:
            return WrittenGame(legal_count, has_illegal_move=True)
        legal_count += 1
        if board.is_game_over():
            break
    return WrittenGame(legal_count, has_illegal_move=False)


def summarize_games(games: Sequence[WrittenGame]) -> dict[str, Any]:
    legal_counts = np.array([game.legal_count for game in games])
    move_counts = legal_counts + [game.has_illegal_move for game in games]
    mean = legal_counts.mean()
    # Equal counts would give an interval of zero width; 3 / n bounds the rate of an unseen event.
    margin = max(Z * legal_counts.std() / math.sqrt(max(len(games) - 1, 1)), 3 / len(games))
    by_ply = [
        {"ply": ply, **_estimate_fraction(legal_counts[reached] >= ply, reached[reached])}
        for ply in range(1, move_counts.max() + 1)
        for reached in [move_counts >= ply]
    ]
    return {
        "games": len(games),
        "games_without_illegal_move": sum(not game.has_illegal_move for game in games),
        **_estimate_fraction(legal_counts, move_counts),
        "mean_plies": round(float(mean), 2),
        "mean_plies_interval": [round(max(float(mean + m), 0), 2) for m in (-margin, margin)],
        "by_ply": by_ply,
    }


def _estimate_fraction(legal_counts: np.ndarray, move_counts: np.ndarray) -> dict[str, Any]:
    """A Wilson interval, widened by the design effect, since one game's moves are correlated."""
    legal_count, move_count = int(legal_counts.sum()), int(move_counts.sum())
    if not move_count:
        return {"moves": 0, "legal_moves": 0, "legal_fraction": None, "interval": [0, 1]}
    fraction = legal_count / move_count
    binomial_variance = legal_count * (1 - fraction)
    variance = float(np.square(legal_counts - fraction * move_counts).sum())
    design_effect = max(variance / binomial_variance, 1) if binomial_variance else 1
    interval = compute_wilson_interval(legal_count / design_effect, move_count / design_effect)
    return {
        "moves": move_count,
        "legal_moves": legal_count,
        "legal_fraction": round(fraction, 4),
        "interval": [round(bound, 4) for bound in interval],
    }
