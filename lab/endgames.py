"""Measures how many won positions a player converts against a defending engine."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import NamedTuple

import chess
import chess.engine
import numpy as np

from common.deadline import Deadline
from common.elo import compute_wilson_interval, normalize_counts, round_interval
from common.epd import read_epd
from common.errors import OneplyError
from common.reports import INLINE, group_by
from common.uci_process import find_stockfish
from engine.decision import MoveResult
from engine.engine import Engine
from engine.evaluator import MoveEvaluator
from engine.safeguards.draw_rules import is_game_over
from engine.settings import EngineSettings
from lab.game_runner import ClockedGame, play_game
from lab.players import OneplyPlayer, Player, UciEngineConfig, UciPlayer
from models.loader import load_network
from models.network import Network, ValueArray

DEFENDER_LIMIT = chess.engine.Limit(nodes=10_000)


class Endgame(NamedTuple):
    name: str
    class_name: str
    board: chess.Board  # The side to move should win.


class EndgameResult(NamedTuple):
    endgame: Endgame
    game: ClockedGame

    @property
    def attacker_moves(self) -> list[MoveResult]:
        return self.game.list_move_results(self.endgame.board.turn)

    @property
    def is_converted(self) -> bool:
        return self.game.get_score(self.endgame.board.turn) == 1


@dataclass(frozen=True, kw_only=True)
class ConversionSummary:
    converted: int
    total: int
    interval: tuple[float, float]
    median_moves: float | None
    most_moves: int | None
    p99_ms: float
    sources: dict[str, float]
    missed: list[str]


@dataclass(frozen=True, kw_only=True)
class EndgameReport:
    engine: str
    defender_has_syzygy: bool
    overall: ConversionSummary = field(metadata=INLINE)
    classes: dict[str, ConversionSummary]
    partial: bool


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


def open_bucketed_player(settings: EngineSettings) -> Player:
    network = BucketedValueNetwork(load_network(settings.network_options))
    return OneplyPlayer(Engine(settings, MoveEvaluator(network)))


def open_defender(stockfish_path: str, syzygy_directory: Path | None) -> Player:
    options = {"SyzygyPath": str(syzygy_directory)} if syzygy_directory else {}
    return UciPlayer(UciEngineConfig(find_stockfish(stockfish_path), options, DEFENDER_LIMIT))


def play_endgame(endgame: Endgame, attacker: Player, defender: Player) -> EndgameResult:
    players = {endgame.board.turn: attacker, not endgame.board.turn: defender}
    return EndgameResult(endgame, play_game(endgame.board, players, time_control=None))


def summarize_endgames(
    results: Sequence[EndgameResult], engine: str, *, defender_has_syzygy: bool, is_partial: bool
) -> EndgameReport:
    classes = group_by(results, lambda result: result.endgame.class_name)
    return EndgameReport(
        engine=engine,
        defender_has_syzygy=defender_has_syzygy,
        overall=_summarize_conversions(results),
        classes={name: _summarize_conversions(group) for name, group in classes.items()},
        partial=is_partial,
    )


def _summarize_conversions(results: Sequence[EndgameResult]) -> ConversionSummary:
    lengths = [len(result.attacker_moves) for result in results if result.is_converted]
    moves = [move for result in results for move in result.attacker_moves]
    return ConversionSummary(
        converted=len(lengths),
        total=len(results),
        interval=round_interval(compute_wilson_interval(len(lengths), len(results))),
        median_moves=median(lengths) if lengths else None,
        most_moves=max(lengths, default=None),
        p99_ms=round(1000 * float(np.percentile([move.seconds for move in moves], 99)), 1),
        sources=normalize_counts(Counter(move.source for move in moves)),
        missed=[result.endgame.name for result in results if not result.is_converted],
    )
