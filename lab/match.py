"""A match of paired openings: opens its players, divides the cores, and plays the games."""

import dataclasses
import itertools
import logging
import queue
import threading
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import PurePath
from typing import NamedTuple

import chess

from common.errors import OneplyError
from engine.decision import MoveResult
from engine.engine import select_playing_model
from engine.settings import EngineSettings
from lab.game_runner import ClockedGame, TimeControl, play_game
from lab.players import Player, PlayerConfig, UciEngineConfig, UciPlayer, open_player
from models.options import BUNDLED_MODEL_NAME, count_available_cores
from models.registry.catalog import find_network_path

logger = logging.getLogger(__name__)

# Each game gets a one-thread copy of a network below this size, so that no move waits for another.
MIN_SHARED_NETWORK_BYTES = 16_000_000


class PlayerPair(NamedTuple):
    """The players of one of the simultaneous games."""

    engine: Player
    opponent: Player


class MatchGame(NamedTuple):
    number: int  # Games 0 and 1 use the first opening, and so on.
    opening: chess.Board
    record: ClockedGame

    @property
    def engine_color(self) -> chess.Color:
        return self.number % 2 == 0

    @property
    def engine_score(self) -> float:
        return self.record.get_score(self.engine_color)

    @property
    def engine_moves(self) -> list[MoveResult]:
        return self.record.list_move_results(self.engine_color)


@dataclasses.dataclass(frozen=True, kw_only=True)
class MatchConfig:
    engine: PlayerConfig
    opponent: UciEngineConfig
    levels: Sequence[int] = ()  # Values of the opponent's UCI_Elo.
    game_count: int
    concurrency: int | None = None
    chess960: bool = False


class MatchPlayers:
    """One pair of players for each simultaneous game. `exit_stack` closes them."""

    def __init__(self, config: MatchConfig, exit_stack: ExitStack) -> None:
        self._config, self._exit_stack = config, exit_stack
        self._opponents = [self._open_opponent()]
        if isinstance(config.engine, UciEngineConfig):
            engines = self._open_uci_engines(config.engine)
        else:
            engines = self._load_engines(config.engine)
        self._opponents += [self._open_opponent() for _ in engines[1:]]
        _divide_automatic_threads(self._opponents)
        self.pairs = list(map(PlayerPair, engines, self._opponents, strict=True))
        engine, opponent = self.pairs[0]
        paths = {PurePath(engine.network), PurePath(opponent.network)}
        self._shows_paths = len(paths) > len({path.stem for path in paths})  # Equal file names.
        self.engine_name = self._build_name(engine)
        for engine in engines:
            engine.name = self.engine_name

    def select_level(self, level: int | None) -> str:
        """Set every opponent's UCI_Elo, unless `level` is None. Return the opponent's name."""
        for opponent in self._opponents:
            opponent.configure(_build_level_options(level) if level else {})
            opponent.name = self._build_name(opponent)
            if opponent.name == self.engine_name:
                opponent.name += " (2)"
        return self._opponents[0].name

    def _build_name(self, player: Player) -> str:
        return f"{player.name} ({player.network})" if self._shows_paths else player.name

    def _open_opponent(self) -> UciPlayer:
        """Validate each level, and end at the highest, whose network needs the most threads."""
        opponent = self._open_uci_player(self._config.opponent)
        for level in sorted(self._config.levels):
            opponent.configure(_build_level_options(level))
        return opponent

    def _open_uci_player(self, config: UciEngineConfig) -> UciPlayer:
        player = UciPlayer(config, is_chess960=self._config.chess960)
        self._exit_stack.enter_context(closing(player))
        if self._config.chess960 and not player.has_option("UCI_Chess960"):
            raise OneplyError(
                f"--chess960 needs the option UCI_Chess960, which {player.name} lacks."
            )
        return player

    def _open_uci_engines(self, config: UciEngineConfig) -> Sequence[Player]:
        engines = [self._open_uci_player(config)]
        concurrency = self._select_concurrency(_get_thread_count(engines[0]))
        engines += [self._open_uci_player(config) for _ in range(concurrency - 1)]
        _divide_automatic_threads(engines)
        return engines

    def _load_engines(self, settings: EngineSettings) -> Sequence[Player]:
        model = select_playing_model(settings, self._config.chess960)
        if self._config.chess960 and model != (default_model := select_playing_model(settings)):
            logger.warning(f"{default_model} cannot play Chess960, so {model} plays this match.")
        settings = dataclasses.replace(settings, model=model)
        if find_network_path(settings.model).stat().st_size < MIN_SHARED_NETWORK_BYTES:
            settings = dataclasses.replace(settings, threads=settings.threads or 1)
            concurrency = self._select_concurrency(settings.threads)
            return [self._load_engine(settings) for _ in range(concurrency)]
        # Games queue for a shared network on their own clocks, so the default is one at a time.
        concurrency = min(self._config.concurrency or 1, self._config.game_count)
        opponent_threads = _get_thread_count(self._opponents[0]) or 1
        other_game_threads = (concurrency - 1) * opponent_threads
        threads = settings.threads or max(count_available_cores() - other_game_threads, 1)
        self._warn_if_oversubscribed(other_game_threads + max(threads, opponent_threads))
        return [self._load_engine(dataclasses.replace(settings, threads=threads))] * concurrency

    def _load_engine(self, settings: EngineSettings) -> Player:
        return self._exit_stack.enter_context(closing(open_player(settings)))

    def _select_concurrency(self, engine_threads: int) -> int:
        """Only one side of a game computes at a time. A thread count of 0 means every core."""
        thread_counts = (engine_threads, _get_thread_count(self._opponents[0]))
        game_threads = max(*thread_counts, 1)
        default = count_available_cores() // game_threads if all(thread_counts) else 1
        concurrency = min(self._config.concurrency or default or 1, self._config.game_count)
        self._warn_if_oversubscribed(concurrency * game_threads)
        return concurrency

    def _warn_if_oversubscribed(self, thread_count: int) -> None:
        if thread_count > (core_count := count_available_cores()):
            logger.warning(
                f"Up to {thread_count} threads will compete for {core_count} core(s), which "
                "distorts timed games. Lower --concurrency or the players' thread counts."
            )


def play_match(
    player_pairs: Sequence[PlayerPair],
    get_opening: Callable[[int], chess.Board],
    game_count: int,
    time_control: TimeControl | None,
) -> Generator[MatchGame]:
    """Yield each game when it ends. Closing the generator early aborts the games in progress."""
    numbers = iter(range(game_count))
    outcomes: queue.SimpleQueue[MatchGame | Exception] = queue.SimpleQueue()
    stop_event = threading.Event()

    def play_games(pair: PlayerPair) -> None:
        try:
            for number in numbers:
                players = dict(zip((number % 2 == 0, number % 2 == 1), pair, strict=True))
                opening = get_opening(number // 2)
                game = play_game(opening, players, time_control, stop_event)
                outcomes.put(MatchGame(number, opening, game))
        except Exception as error:  # Raised again on the caller's thread.
            outcomes.put(error)

    workers = [threading.Thread(target=play_games, args=[pair]) for pair in player_pairs]
    try:
        for worker in workers:
            worker.start()
        for _ in range(game_count):
            if isinstance(outcome := outcomes.get(), Exception):
                raise outcome
            yield outcome
    except BaseException:
        stop_event.set()
        for player in itertools.chain.from_iterable(player_pairs):
            player.cancel_move()
        raise
    finally:
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join()


def _build_level_options(level: int) -> dict[str, str]:
    return {"UCI_LimitStrength": "true", "UCI_Elo": str(level)}


def _get_thread_count(player: UciPlayer) -> int:
    """0 if the engine selects the count itself."""
    threads = player.get_option("Threads").strip()
    is_bundled = player.is_oneply and player.network.lower() == BUNDLED_MODEL_NAME
    return (int(threads) or int(is_bundled)) if threads.isdecimal() else 1


def _divide_automatic_threads(players: Sequence[UciPlayer]) -> None:
    for player in players:
        if len(players) > 1 and not _get_thread_count(player):
            player.configure({"Threads": str(max(count_available_cores() // len(players), 1))})
