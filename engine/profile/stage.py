"""The step of the play pipeline that applies a profile's biases to the preferences."""

import chess
import numpy as np

from engine.decision import Decision, MoveSource
from engine.profile.features import extract_features, find_recapture_square
from engine.profile.model import Profile
from engine.safeguards.base import MoveRequest, Safeguard
from engine.safeguards.draw_rules import RuleOutcomes
from engine.safeguards.finisher.builtin import is_won

MAX_LOSS = 0.1  # No bias raises a move that loses this much win probability.


class ProfileBias(Safeguard):
    """Prefers the scored move that the profile's player is most likely to choose."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        board, outcomes, preferences = request.board, request.outcomes, decision.preferences
        if (
            decision.is_final
            or decision.source != MoveSource.NETWORK
            or is_won(board, decision)  # The finisher has accepted the move.
            or outcomes.approaches_draw(decision.move)
        ):
            return decision
        # `decision.move` keeps its preference, so a move wins only if it is raised.
        moves = [decision.move, *(m for m in decision.list_scored_moves() if m != decision.move)]
        adjusted = self._profile.adjust_values(
            np.array([preferences[move] for move in moves]),
            extract_features(board, moves, find_recapture_square(board)),
        )
        min_preference = preferences[decision.move] - MAX_LOSS
        updates = {
            move: value
            for move, value in zip(moves[1:], adjusted[1:].tolist(), strict=True)
            if value <= preferences[move]
            or (preferences[move] > min_preference and not _is_restricted(outcomes, move))
        }
        return decision.update_preferences(updates, MoveSource.NETWORK)


def _is_restricted(outcomes: RuleOutcomes, move: chess.Move) -> bool:
    """Whether the rules of chess limit the value of `move`, so that no bias may raise it."""
    return outcomes.approaches_draw(move) or outcomes.find_mating_reply(move) is not None
