"""The immutable record of one move choice, which UCI, the bot and the lab all read."""

from collections.abc import Iterable, Mapping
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
class Evaluation:
    """The network's view of the moves. No safeguard changes it."""

    ranking: tuple[chess.Move, ...]  # Best first. It breaks every later tie.
    scored_moves: frozenset[chess.Move]  # The others have only the prior's estimate.
    raw_values: MoveValues  # On the family's own scale.
    values: MoveValues
    preferences: MoveValues
    moves_left: Mapping[chess.Move, float]  # Plies to the end of the game; empty if not predicted.
    node_count: int
    source: MoveSource


@dataclass(frozen=True, kw_only=True)
class Decision:
    move: chess.Move
    source: MoveSource
    evaluation: Evaluation
    values: MoveValues  # Game-theoretic: corrected by exact knowledge only. Users see these.
    preferences: MoveValues  # With the penalties for play. They only select the move.
    mates: Mapping[chess.Move, Mate] = field(default_factory=dict)
    draws: frozenset[chess.Move] = frozenset()  # Their DRAW_VALUE is exact, not an even chance.
    is_final: bool = False  # Later safeguards may correct `values`, but not change `move`.
    seconds: float = 0.0

    @classmethod
    def from_evaluation(cls, evaluation: Evaluation) -> Self:
        return cls(
            move=evaluation.ranking[0],
            source=evaluation.source,
            evaluation=evaluation,
            values=evaluation.values,
            preferences=evaluation.preferences,
        )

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

        return sorted(self.evaluation.ranking, key=get_sort_key, reverse=True)

    def rank_preferences(self) -> list[chess.Move]:
        """Most preferred first. Ties go to the network."""
        return sort_moves(self.evaluation.ranking, self.preferences)

    def list_scored_moves(self) -> list[chess.Move]:
        """The scored part of `rank_preferences`."""
        return [move for move in self.rank_preferences() if move in self.evaluation.scored_moves]

    def correct_values(self, values: MoveValues, mates: Mapping[chess.Move, Mate] = {}) -> Self:
        """Add exact knowledge of some moves."""
        if not values:
            return self
        draws = {move for move, value in values.items() if value == DRAW_VALUE}
        return replace(
            self,
            values={**self.values, **values},
            mates={**self.mates, **mates},
            draws=self.draws.difference(values) | draws,
        )

    def update_preferences(self, preferences: MoveValues, source: MoveSource) -> Self:
        """Select the most preferred move. If that changes the move, `source` is its source."""
        if not preferences:
            return self
        merged = {**self.preferences, **preferences}
        move = max(self.evaluation.ranking, key=merged.__getitem__)
        if self.is_final or move == self.move:
            return replace(self, preferences=merged)
        source = self.source if self.source == MoveSource.FALLBACK else source
        return replace(self, preferences=merged, move=move, source=source)

    def select_move(self, move: chess.Move, source: MoveSource) -> Self:
        """Make `move` final, unless another move already is."""
        return self if self.is_final else replace(self, move=move, source=source, is_final=True)


def sort_moves(moves: Iterable[chess.Move], values: MoveValues) -> list[chess.Move]:
    """Highest value first. Ties keep their order in `moves`."""
    return sorted(moves, key=values.__getitem__, reverse=True)
