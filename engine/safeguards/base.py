"""The interface of every step between the network's values and the decision."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import chess

from common.deadline import Deadline
from engine.decision import Decision
from engine.safeguards.draw_rules import RuleOutcomes


@dataclass(frozen=True, kw_only=True)
class MoveRequest:
    board: chess.Board
    moves: Sequence[chess.Move]
    outcomes: RuleOutcomes
    deadline: Deadline
    shows_all_values: bool  # Every move needs its exact value, not only the one that is played.
    temperature: float = 0  # Of the strength limit; 0 at full strength.


class Safeguard(ABC):
    @abstractmethod
    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        """Return `decision` with this safeguard's values, and its source if it selects the move."""

    def close(self) -> None:  # noqa: B027 (most safeguards hold no resource)
        pass
