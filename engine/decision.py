"""The immutable record of one move choice, which UCI, the bot and the lab all read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple, Self

import chess

MoveValues = Mapping[chess.Move, float]  # Win probabilities for the side to move.

DRAW_VALUE = 0.5


class MoveSource(StrEnum):
    NETWORK = "network"
    FORCED = "forced"  # The only move, or a mate in one.
    REPETITION = "repetition"  # Any of the draw rules overruled the network.
    FINISHER = "finisher"
    STOCKFISH = "stockfish"
    TABLEBASE = "tablebase"
    BOOK = "book"
    FALLBACK = "fallback"  # The network had no time for every candidate, or cannot read the game.


class Mate(NamedTuple):
    move_count: int  # The winner's moves until mate; negative if the side to move is mated.
    line: tuple[chess.Move, ...]  # Starts with the move. `Engine.build_variation` completes it.


class MoveResult(NamedTuple):
    """What a game keeps of a move, whichever engine made it."""

    move: chess.Move
    win_probability: float | None  # The player's own estimate, if it gave one.
    source: str
    seconds: float


@dataclass(frozen=True, kw_only=True)
class Decision:
    move: chess.Move
    source: MoveSource
    network_values: MoveValues  # Before any safeguard.
    values: MoveValues  # Game-theoretic: corrected by exact knowledge only. Users see these.
    preferences: MoveValues  # With the penalties for play. They only select the move.
    mates: Mapping[chess.Move, Mate] = field(default_factory=dict)
    scored_count: int  # Below the number of moves if only candidates were scored.
    is_final: bool = False  # Later safeguards may correct `values`, but not change `move`.
    seconds: float = 0.0

    @property
    def win_probability(self) -> float:
        return self.values[self.move]

    @property
    def move_result(self) -> MoveResult:
        return MoveResult(self.move, self.win_probability, str(self.source), self.seconds)

    def rank_moves(self) -> list[chess.Move]:
        """Best value first. Ties go to the better mate, then to `move`, then to the network."""

        def get_sort_key(move: chess.Move) -> tuple[float, float, bool]:
            mate = self.mates.get(move)
            return self.values[move], 1 / mate.move_count if mate else 0, move == self.move

        return sorted(self.values, key=get_sort_key, reverse=True)

    def correct_values(self, values: MoveValues, mates: Mapping[chess.Move, Mate] = {}) -> Self:
        """Add exact knowledge of some moves."""
        return replace(self, values={**self.values, **values}, mates={**self.mates, **mates})

    def update_preferences(self, preferences: MoveValues, source: MoveSource) -> Self:
        """Select the most preferred move. If that changes the move, `source` is its source."""
        merged = {**self.preferences, **preferences}
        move = get_best_move(merged)
        if self.is_final or move == self.move:
            return replace(self, preferences=merged)
        source = self.source if self.source == MoveSource.FALLBACK else source
        return replace(self, preferences=merged, move=move, source=source)

    def select_move(self, move: chess.Move, source: MoveSource) -> Self:
        """Make `move` final, unless another move already is."""
        return self if self.is_final else replace(self, move=move, source=source, is_final=True)


def get_best_move(values: MoveValues) -> chess.Move:
    """The first of the moves with the highest value."""
    return max(values, key=values.__getitem__)


def sort_moves_by_value(values: MoveValues) -> list[chess.Move]:
    return sorted(values, key=values.__getitem__, reverse=True)
