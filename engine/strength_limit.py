"""Weaker play: the move is sampled from the network's best candidates, by their values."""

import numpy as np

from common.sampling import sample_index
from engine.decision import Decision, MoveSource
from engine.safeguards.base import MoveRequest, Safeguard
from engine.settings import MAX_UCI_ELO
from models.deepmind.network import DeepMindNetwork
from models.leela.network import LeelaMixedNetwork
from models.network import Network, logit

SAMPLED_MOVE_COUNT = 8
BUNDLED_ELO = 1700
# Softmax temperatures, in logits of win probability; see benchmarks/performance/README.md.
BUNDLED_TEMPERATURES = {800: 0.63, 1000: 0.44, 1200: 0.3, 1350: 0.22, 1500: 0.12, BUNDLED_ELO: 0.0}
T1_TEMPERATURES = {
    800: 5.0,
    950: 2.3,
    1100: 1.45,
    1400: 0.83,
    1700: 0.48,
    1900: 0.22,
    MAX_UCI_ELO: 0,
}


def get_temperature_table(network: Network) -> dict[int, float]:
    """The calibration that is nearest to `network`. Its highest level is full strength."""
    is_strong = isinstance(network, LeelaMixedNetwork | DeepMindNetwork)
    return T1_TEMPERATURES if is_strong else BUNDLED_TEMPERATURES


def compute_temperature(network: Network, elo: int | None) -> float:
    """0 at full strength."""
    table = get_temperature_table(network)
    return float(np.interp(elo, list(table), list(table.values()))) if elo else 0


class StrengthLimit(Safeguard):
    def __init__(self) -> None:
        self._rng = np.random.default_rng()

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        if not request.temperature:
            return decision
        moves = decision.rank_preferences()[:SAMPLED_MOVE_COUNT]
        logits = logit(np.clip([decision.preferences[move] for move in moves], 1e-6, 1 - 1e-6))
        move = moves[sample_index(logits, request.temperature, self._rng)]
        is_source_kept = move == decision.move or decision.source == MoveSource.FALLBACK
        return decision.select_move(move, decision.source if is_source_kept else MoveSource.NETWORK)
