"""The value and the features of every legal move at each of a player's turns, cached per game."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import chess
import chess.pgn
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from engine.decision import sort_moves
from engine.engine import Engine
from engine.profile.features import FEATURES, extract_features, find_recapture_square
from engine.settings import AUTO_CANDIDATES, EngineSettings
from lab.coach.cache import ArrayCache, hash_file
from lab.coach.selection import PlayerGame
from lab.scoring import map_concurrently
from models.factory import get_model_name
from models.network import ValueArray
from models.registry.catalog import find_network_path
from models.registry.selection import select_model

DEFAULT_CANDIDATE_COUNT = 8
VALUE_CACHE_VERSION = 2  # Increment it when `_evaluate_turn` returns other values.
FEATURE_CACHE_VERSION = 2  # Increment it when the definition of a feature changes.


@dataclass(frozen=True, eq=False)
class EvaluatedTurn:
    """A turn with at least two legal moves."""

    node: chess.pgn.ChildNode  # Of the move that was played.
    board: chess.Board  # Before that move, without history.
    moves: list[chess.Move]
    values: ValueArray  # Of `moves`. They do not depend on the played move, which would bias a fit.
    features: NDArray[np.bool_]  # [len(moves), len(FEATURES)]
    played_value: float  # Scored in full, even if the played move was not a candidate.
    best_value: float  # Of the moves that were scored in full.

    @property
    def played_index(self) -> int:
        return self.moves.index(self.node.move)

    @property
    def best_move(self) -> chess.Move:
        return self.moves[self.best_index]

    @property
    def best_index(self) -> int:
        return int((self.values == self.best_value).argmax()) if self.loss else self.played_index

    @property
    def loss(self) -> float:
        return self.best_value - self.played_value

    def describe_game(self) -> str:
        tags = self.node.game().headers
        details = [tags["Event"], tags["Date"][:4]]
        known_details = " ".join(detail for detail in details if detail.strip("?"))
        return f"{tags['White'].strip()} - {tags['Black'].strip()}, {known_details}".strip(", ")


class _Turn(NamedTuple):
    node: chess.pgn.ChildNode
    board: chess.Board
    moves: list[chess.Move]


class GameEvaluator:
    """Loads the engine at the first cache miss."""

    def __init__(self, settings: EngineSettings) -> None:
        # The finisher selects among equal moves, which says nothing about the played one.
        self._settings = replace(settings, finisher="off", limit_strength=False)
        is_auto = settings.candidates == AUTO_CANDIDATES
        self._candidate_count = DEFAULT_CANDIDATE_COUNT if is_auto else settings.candidates
        path = find_network_path(select_model(settings))
        self.model_name = get_model_name(path)
        self._value_cache = ArrayCache(
            "evaluations",
            VALUE_CACHE_VERSION,
            chess.__version__,  # It defines the order of the legal moves.
            hash_file(path),
            self._candidate_count,
            settings.precision,
            settings.leela_mode,
            settings.safeguards,
            settings.syzygy_path,
        )
        self._feature_cache = ArrayCache(
            "features", FEATURE_CACHE_VERSION, chess.__version__, *FEATURES
        )

    def evaluate_games(
        self, games: Sequence[PlayerGame], label: str
    ) -> Iterator[list[EvaluatedTurn]]:
        """Lazily, with a progress bar that shows `label`."""
        return map(self.evaluate_game, tqdm(games, label, unit="game", delay=1, mininterval=1))

    def evaluate_game(self, player_game: PlayerGame) -> list[EvaluatedTurn]:
        game, color = player_game
        key = (game.board().fen(), color, *map(str, game.mainline_moves()))
        values = self._value_cache.load_or_compute(key, lambda: self._compute_values(player_game))
        values = values.astype(np.float64)
        features = self._feature_cache.load_or_compute(key, lambda: _compute_features(player_game))
        turns = []
        for turn in _iterate_turns(player_game, has_history=False):
            count = len(turn.moves)
            played_value, best_value = values[count : count + 2].tolist()
            turns.append(
                EvaluatedTurn(*turn, values[:count], features[:count], played_value, best_value)
            )
            values, features = values[count + 2 :], features[count:]
        return turns

    def evaluate_all_moves(self, turn: EvaluatedTurn) -> ValueArray:
        """The values of `turn.moves`, each scored in full and without the game's history."""

        def compute_values() -> ValueArray:
            values = self._engine.select_move(turn.board, is_analysis=True).values
            return np.array([values[move] for move in turn.moves])

        return self._value_cache.load_or_compute((turn.board.fen(),), compute_values)

    def close(self) -> None:
        if "_engine" in vars(self):
            self._engine.close()

    @cached_property
    def _engine(self) -> Engine:
        return Engine.load(self._settings)

    def _compute_values(self, player_game: PlayerGame) -> NDArray[np.float32]:
        rows = map_concurrently(self._evaluate_turn, _iterate_turns(player_game), self._engine)
        return np.array([value for row in rows for value in row], dtype=np.float32)

    def _evaluate_turn(self, turn: _Turn) -> list[float]:
        """Return `values`, `played_value` and `best_value` of an `EvaluatedTurn`, concatenated."""
        node, board, moves = turn
        estimates = self._engine.estimate_values(board)
        candidates = sort_moves(moves, estimates)[: self._candidate_count or None]
        scored_moves = list(dict.fromkeys([*candidates, node.move]))
        scored = self._engine.select_move(board, moves=scored_moves, is_analysis=True).values
        values = [scored[move] if move in candidates else estimates[move] for move in moves]
        return [*values, scored[node.move], max(scored.values())]


def _compute_features(player_game: PlayerGame) -> NDArray[np.bool_]:
    blocks = [
        extract_features(board, moves, find_recapture_square(board))
        for _, board, moves in _iterate_turns(player_game)
    ]
    return np.concatenate([np.empty((0, len(FEATURES)), np.bool_), *blocks])


def _iterate_turns(player_game: PlayerGame, *, has_history: bool = True) -> Iterator[_Turn]:
    """The player's turns with several legal moves. A null move ends the game."""
    board = player_game.game.board()
    for node in player_game.game.mainline():
        if not node.move:
            return
        if board.turn == player_game.color and len(moves := list(board.legal_moves)) > 1:
            yield _Turn(node, board.copy(stack=has_history), moves)
        board.push(node.move)
