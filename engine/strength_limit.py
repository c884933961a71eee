"""Weaker play: the move is sampled from the network's best candidates, by their values."""

import random

import numpy as np

from engine.decision import Decision, MoveSource
from engine.safeguards.base import MoveRequest, Safeguard
from engine.settings import MAX_UCI_ELO
from models.network import logit

SAMPLED_MOVE_COUNT = 8
# The softmax temperature, in logits of win probability. docs/strength.md has the calibration.
TEMPERATURE_BY_ELO = {800: 0.63, 1000: 0.44, 1200: 0.3, 1350: 0.22, 1500: 0.12, MAX_UCI_ELO: 0.0}


class StrengthLimit(Safeguard):
    def __init__(self, elo: int) -> None:
        elos, temperatures = list(TEMPERATURE_BY_ELO), list(TEMPERATURE_BY_ELO.values())
        self.temperature = float(np.interp(elo, elos, temperatures))

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        moves = decision.rank_preferences()[:SAMPLED_MOVE_COUNT]
        logits = logit(np.clip([decision.preferences[move] for move in moves], 1e-6, 1 - 1e-6))
        (move,) = random.choices(moves, np.exp((logits - logits[0]) / self.temperature).tolist())
        is_source_kept = move == decision.move or decision.source == MoveSource.FALLBACK
        return decision.select_move(move, decision.source if is_source_kept else MoveSource.NETWORK)
