"""Measures how many won positions a player converts against a defending engine."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import chess
import numpy as np

from common.deadline import Deadline
from common.elo import compute_wilson_interval, normalize_counts
from common.epd import read_epd
from common.errors import OneplyError
from common.pgn import sanitize_pgn_text
from engine.decision import MoveResult
from engine.safeguards.draw_rules import is_game_over
from lab.game_runner import GameResult, play_game
from lab.players import Player
from models.network import Network, ValueArray

DEFENDER_NODES = 10_000


class Endgame(NamedTuple):
    name: str
    class_name: str
    board: chess.Board  # The side to move should win.


class EndgameResult(NamedTuple):
    endgame: Endgame
    game: GameResult

    @property
    def attacker_moves(self) -> list[MoveResult]:
        return self.game.move_results[self.endgame.board.turn]

    @property
    def is_converted(self) -> bool:
        return self.game.winner == self.endgame.board.turn


class BucketedValueNetwork(Network):
    """Quantizes the values of `network` as DeepMind's are, so that winning moves tie."""

    def __init__(self, network: Network) -> None:
        super().__init__(network.session)
        self._network = network
        self.is_single_row, self.model_name = network.is_single_row, network.name

    def evaluate(
        self, board: chess.Board, moves: Sequence[chess.Move], deadline: Deadline | None = None
    ) -> ValueArray:
        values = self._network.score_moves(board, moves, deadline=deadline).values
        return np.where(values > 0.97, 0.996, (np.floor(values * 128) + 0.5) / 128)


def read_endgames(path: Path) -> list[Endgame]:
    """EPD, where `id` names a position and `c0` is its class; or a FEN on each line."""
    endgames = []
    for board, operations, line_number in read_epd(path):
        if is_game_over(board):
            raise OneplyError(f"{path}, line {line_number}: the game is already over")
        name = operations.get("id", f"line {line_number}")
        endgames.append(Endgame(name, operations.get("c0", "all"), board))
    return endgames


def play_endgame(endgame: Endgame, attacker: Player, defender: Player) -> EndgameResult:
    players = {endgame.board.turn: attacker, not endgame.board.turn: defender}
    game = play_game(endgame.board, players, time_control=None)
    game.pgn.headers["Event"] = sanitize_pgn_text(endgame.name)
    return EndgameResult(endgame, game)


def summarize_endgames(results: Sequence[EndgameResult]) -> dict[str, Any]:
    results_by_class = defaultdict(list)
    for result in results:
        results_by_class[result.endgame.class_name].append(result)
    classes = {name: _summarize_results(group) for name, group in results_by_class.items()}
    return {**_summarize_results(results), "classes": classes}


def _summarize_results(results: Sequence[EndgameResult]) -> dict[str, Any]:
    lengths = [len(result.attacker_moves) for result in results if result.is_converted]
    moves = [move for result in results for move in result.attacker_moves]
    interval = compute_wilson_interval(len(lengths), len(results))
    return {
        "converted": len(lengths),
        "total": len(results),
        "interval": [round(bound, 4) for bound in interval],
        "median_moves": median(lengths) if lengths else None,
        "most_moves": max(lengths, default=None),
        "p99_ms": round(1000 * float(np.percentile([move.seconds for move in moves], 99)), 1),
        "sources": normalize_counts(Counter(move.source for move in moves)),
        "missed": [result.endgame.name for result in results if not result.is_converted],
    }
