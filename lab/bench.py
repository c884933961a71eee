"""Times an engine through UCI, as a GUI would see it."""

import shlex
import sys
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, field, replace

import chess
import chess.engine
import numpy as np
import psutil

from common.elo import normalize_counts
from common.reports import INLINE
from engine.decision import MoveResult
from engine.engine import Engine, select_playing_model
from engine.settings import EngineSettings
from engine.uci.options import OPTIONS
from lab.players import PlayerConfig, UciEngineConfig, UciPlayer

DEFAULT_LIMIT = chess.engine.Limit(depth=1)
ONEPLY_UCI_COMMAND = shlex.join([sys.executable, "-P", "-m", "engine.uci.main"])
MEMORY_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class RuntimeLabels:
    """What Oneply's automatic settings resolved to."""

    device: str
    precision: str
    threads: int


@dataclass(frozen=True, kw_only=True)
class BenchmarkReport:
    model: str  # For another engine, its command.
    runtime: RuntimeLabels | None = field(metadata=INLINE)
    engine: str
    load_seconds: float
    positions: int
    median_ms: float
    p99_ms: float
    peak_memory_mb: int
    sources: dict[str, float]
    partial: bool


class Benchmark:
    """Starts an engine. `summarize` works after `close`, if `move_results` is not empty."""

    def __init__(self, config: PlayerConfig) -> None:
        if isinstance(config, UciEngineConfig):
            self._model, self._runtime = config.command, None
        else:
            settings, self._runtime = _resolve_settings(config)
            self._model = settings.model
            config = UciEngineConfig(ONEPLY_UCI_COMMAND, build_uci_options(settings))
        self.move_results: list[MoveResult] = []
        self._memory = _MemoryMonitor()
        with closing(self._memory):  # Background sampling would disturb the timing of moves.
            start_time = time.perf_counter()
            self._player = UciPlayer(replace(config, limit=config.limit or DEFAULT_LIMIT))
            self._load_seconds = time.perf_counter() - start_time

    def time_move(self, board: chess.Board) -> None:
        self.move_results.append(self._player.select_move(board))
        self._memory.sample()

    def close(self) -> None:
        self._player.close()

    def summarize(self, is_partial: bool) -> BenchmarkReport:
        median, p99 = np.percentile([1000 * move.seconds for move in self.move_results], [50, 99])
        return BenchmarkReport(
            model=self._model,
            runtime=self._runtime,
            engine=self._player.name,
            load_seconds=round(self._load_seconds, 2),
            positions=len(self.move_results),
            median_ms=round(median, 2),
            p99_ms=round(p99, 2),
            peak_memory_mb=round(self._memory.peak_bytes / 1e6),
            sources=normalize_counts(Counter(move.source for move in self.move_results)),
            partial=is_partial,
        )


def build_uci_options(settings: EngineSettings) -> dict[str, str]:
    """The options that give oneply-uci `settings`: those that differ from its own defaults."""
    values = asdict(settings)
    return {
        option.uci_name: str(value)
        for option in OPTIONS
        if (value := values.get(option.name, option.default)) != option.default
    }


def _resolve_settings(settings: EngineSettings) -> tuple[EngineSettings, RuntimeLabels]:
    """Loading the engine here resolves `auto`, reports errors, and makes any conversion untimed."""
    with closing(Engine.load(settings)) as engine:
        config = engine.network.session.config
    model = select_playing_model(settings)
    settings = replace(settings, model=model, device=config.device, precision=config.precision)
    return settings, RuntimeLabels(config.device, config.precision, config.threads)


class _MemoryMonitor:
    """The peak resident memory of this process's descendants. A thread samples until `close`."""

    def __init__(self) -> None:
        self.peak_bytes = 0
        self._stop_event = threading.Event()
        threading.Thread(target=self._sample_periodically, daemon=True).start()

    def sample(self) -> None:
        with suppress(psutil.NoSuchProcess):
            children = psutil.Process().children(recursive=True)
            resident_bytes = sum(child.memory_info().rss for child in children)
            self.peak_bytes = max(self.peak_bytes, resident_bytes)

    def close(self) -> None:
        self._stop_event.set()

    def _sample_periodically(self) -> None:
        while not self._stop_event.wait(MEMORY_SAMPLE_SECONDS):
            self.sample()
