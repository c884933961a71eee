"""Opens and validates the players of a match, and divides the cores among its games."""

import dataclasses
import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import PurePath

from common.errors import OneplyError
from engine.settings import MAX_UCI_ELO, EngineSettings
from lab.match import PlayerPair
from lab.players import Player, PlayerConfig, UciEngineConfig, UciPlayer, open_player
from models.options import BUNDLED_MODEL_NAME, count_available_cores
from models.registry.catalog import find_network_path
from models.registry.selection import select_model

logger = logging.getLogger(__name__)

# Each game gets a one-thread copy of a network below this size, so that no move waits for another.
MIN_SHARED_NETWORK_BYTES = 16_000_000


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
        self._opponents = [self._open_uci_player(config.opponent)]
        for level in config.levels:
            self._opponents[0].configure(_build_level_options(level))
        if isinstance(config.engine, UciEngineConfig):
            engines = self._open_uci_engines(config.engine)
        else:
            engines = self._load_engines(config.engine)
        self._opponents += [self._open_uci_player(config.opponent) for _ in engines[1:]]
        _divide_automatic_threads(self._opponents)
        self.pairs = list(map(PlayerPair, engines, self._opponents, strict=True))
        self.engine_name, self._opponent_name = _build_distinct_names(*self.pairs[0])
        for engine in engines:
            engine.name = self.engine_name

    def select_level(self, level: int | None) -> str:
        """Set every opponent's UCI_Elo, unless `level` is None. Return the opponent's name."""
        name = f"{self._opponent_name} at {level}" if level else self._opponent_name
        if name == self.engine_name:
            name += " (2)"
        for opponent in self._opponents:
            opponent.name = name
            if level:
                opponent.configure(_build_level_options(level))
        return name

    def _open_uci_player(self, config: UciEngineConfig) -> UciPlayer:
        levels = self._config.levels if config is self._config.opponent else ()
        needs_bundled = self._config.chess960 or any(level < MAX_UCI_ELO for level in levels)
        player = UciPlayer(config, needs_bundled=needs_bundled)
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
        if settings.is_model_automatic:
            model = select_model(settings)
            if self._config.chess960 and model != BUNDLED_MODEL_NAME:
                logger.warning(f"{model} cannot play Chess960, so bundled plays this match.")
            needs_bundled = self._config.chess960 or settings.elo_limit
            model = BUNDLED_MODEL_NAME if needs_bundled else model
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


def _build_distinct_names(engine: Player, opponent: Player) -> tuple[str, str]:
    """Append the paths of two networks that have the same file name."""
    paths = {PurePath(player.network) for player in (engine, opponent)}
    if len(paths) == 2 and len({path.stem for path in paths}) == 1:
        return f"{engine.name} ({engine.network})", f"{opponent.name} ({opponent.network})"
    return engine.name, opponent.name
