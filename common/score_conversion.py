"""Conversions of win probabilities: to and from centipawns, and to White's perspective."""

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import chess
    import chess.engine

# Lichess's fit to rated games, which the paper also uses.
LOGITS_PER_CENTIPAWN = 0.00368208
_MAX_PROBABILITY = 0.9999


def convert_to_centipawns(win_probability: float) -> int:
    win_probability = min(max(win_probability, 1 - _MAX_PROBABILITY), _MAX_PROBABILITY)
    return round(math.log(win_probability / (1 - win_probability)) / LOGITS_PER_CENTIPAWN)


def convert_to_win_probability(score: "chess.engine.PovScore") -> float:
    """A UCI engine's score as the win probability of the side to move."""
    centipawns = score.relative.score(mate_score=100_000)
    return 0.5 + 0.5 * math.tanh(LOGITS_PER_CENTIPAWN * centipawns / 2)


def convert_to_white_value(value: float, color: "chess.Color") -> float:
    """White's win probability, if that of `color` is `value`."""
    return value if color else 1 - value
