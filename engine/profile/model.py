"""A player's biases: their file, and the step of the play pipeline that applies them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import chess
import numpy as np
from numpy.typing import NDArray

from common.errors import OneplyError
from engine.decision import Decision, MoveSource
from engine.profile.features import FEATURES, extract_features, find_recapture_square
from engine.safeguards.base import MoveRequest, Safeguard
from engine.safeguards.draw_rules import RuleOutcomes
from engine.safeguards.finisher.builtin import is_won
from models.network import ValueArray, logit, sigmoid

# The value term is linear below a loss of this many logits, and logarithmic above it.
LOSS_SCALE_LOGITS = 0.3
VALUE_RANGE = (0.005, 0.995)  # Limits the logits of mates and tablebase results.
DEFAULT_VALUE_WEIGHT = 3.3  # Typical of a master; for a profile that was written by hand.
MIN_VALUE_WEIGHT = 0.5  # A player who ignores the value has a weight near or below 0.
MAX_WEIGHT = 100
MAX_LOSS = 0.1  # No bias raises a move that loses this much win probability.
MAX_FILE_BYTES = 1_000_000


@dataclass(frozen=True)
class Profile:
    value_weight: float
    biases: Mapping[str, float]  # A missing feature has the weight 0.

    @property
    def weights(self) -> ValueArray:
        """Of the value term, then of FEATURES."""
        return np.array([self.value_weight, *(self.biases.get(name, 0.0) for name in FEATURES)])

    def adjust_values(self, values: ValueArray, features: NDArray[np.bool_]) -> ValueArray:
        """Win probabilities in the order of the utilities. The highest of `values` is unchanged."""
        bonuses = features @ self.weights[1:] / max(self.value_weight, MIN_VALUE_WEIGHT)
        terms = compute_value_terms(values) + bonuses - bonuses[values.argmax()]
        losses = LOSS_SCALE_LOGITS * np.expm1(np.minimum(-terms, MAX_WEIGHT))
        return sigmoid(logit(np.clip(values, *VALUE_RANGE)).max() - losses)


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


def compute_value_terms(values: ValueArray) -> ValueArray:
    """0 for the best move of a position, and negative for the others."""
    logits = logit(np.clip(values, *VALUE_RANGE))
    return -np.log1p((logits.max() - logits) / LOSS_SCALE_LOGITS)


def load_profile(path: str) -> Profile:
    """Read the JSON of `oneply profile`. Only `biases` is required."""
    try:
        with Path(path).expanduser().open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError, RuntimeError) as error:
        cause = getattr(error, "strerror", error)
        raise OneplyError(f"The profile {path} is not readable: {cause}") from error
    try:
        return _parse_profile(content)
    except (ValueError, RecursionError) as error:
        raise OneplyError(
            f"{path} is not a profile from `oneply profile --output`: {error}"
        ) from error


def _parse_profile(content: bytes) -> Profile:
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"it exceeds {MAX_FILE_BYTES:,} bytes")
    try:
        report = json.loads(content)
    except ValueError as error:
        raise ValueError(f"it is not JSON ({error})") from error
    biases = report.get("biases") if isinstance(report, dict) else None
    if not isinstance(biases, dict):
        raise ValueError('it has no "biases" object')
    if unknown_names := [name for name in biases if name not in FEATURES]:
        raise ValueError(f"the feature {unknown_names[0][:40]!r} is unknown")
    return Profile(
        _parse_weight("value", report.get("value", {"weight": DEFAULT_VALUE_WEIGHT})),
        {name: _parse_weight(name, entry) for name, entry in biases.items()},
    )


def _parse_weight(name: str, entry: Any) -> float:
    weight = entry.get("weight") if isinstance(entry, dict) else None
    if not (isinstance(weight, int | float) and abs(weight) <= MAX_WEIGHT):
        raise ValueError(f'"{name}" needs a "weight" from {-MAX_WEIGHT} to {MAX_WEIGHT}')
    return weight


def _is_restricted(outcomes: RuleOutcomes, move: chess.Move) -> bool:
    """Whether the rules of chess limit the value of `move`, so that no bias may raise it."""
    return outcomes.approaches_draw(move) or outcomes.find_mating_reply(move) is not None
