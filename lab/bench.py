"""Times an engine through UCI, as a GUI would see it."""

import dataclasses
import shlex
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import closing, suppress
from typing import Any

import chess
import chess.engine
import numpy as np
import psutil

from common.elo import normalize_counts
from common.settings import list_settings
from engine.decision import MoveResult
from engine.engine import Engine
from engine.settings import EngineSettings
from lab.players import PlayerConfig, UciEngineConfig, UciPlayer

DEFAULT_LIMIT = chess.engine.Limit(depth=1)
ONEPLY_UCI_COMMAND = shlex.join([sys.executable, "-P", "-m", "engine.uci.main"])
MEMORY_SAMPLE_SECONDS = 0.05


class Benchmark:
    """`summarize` also works after `run` is interrupted, if `move_results` is not empty."""

    def __init__(self, config: PlayerConfig) -> None:
        self.move_results: list[MoveResult] = []
        self._memory = _MemoryMonitor()
        self._labels: dict[str, object]
        if isinstance(config, UciEngineConfig):
            self._config, self._labels = config, {"model": config.command}
        else:
            self._config, self._labels = _build_oneply_config(config)

    def run(self, positions: Iterable[chess.Board]) -> None:
        config = dataclasses.replace(self._config, limit=self._config.limit or DEFAULT_LIMIT)
        with closing(self._memory):  # Background sampling would disturb the timing of moves.
            self._memory.start()
            start_time = time.perf_counter()
            player = UciPlayer(config)
            load_seconds = round(time.perf_counter() - start_time, 2)
        self._labels |= {"engine": player.name, "load_seconds": load_seconds}
        with closing(player):
            for board in positions:
                self.move_results.append(player.select_move(board))
                self._memory.sample()

    def summarize(self) -> dict[str, Any]:
        median, p99 = np.percentile([1000 * move.seconds for move in self.move_results], [50, 99])
        return {
            **self._labels,
            "positions": len(self.move_results),
            "median_ms": round(median, 2),
            "p99_ms": round(p99, 2),
            "peak_memory_mb": round(self._memory.peak_bytes / 1e6),
            "sources": normalize_counts(Counter(move.source for move in self.move_results)),
        }


def _build_oneply_config(settings: EngineSettings) -> tuple[UciEngineConfig, dict[str, object]]:
    """Loading the engine here resolves `auto`, reports errors, and makes any conversion untimed."""
    with closing(Engine.load(settings)) as engine:
        session = engine.network.session.config
    model = engine.network.model_name if settings.is_model_automatic else settings.model
    labels = {"model": model, "device": session.device, "precision": session.precision}
    values = dataclasses.asdict(settings) | labels
    options = {
        setting.uci_name: str(values[setting.name])
        for setting in list_settings(EngineSettings())
        if values[setting.name] != setting.default
    }
    return UciEngineConfig(ONEPLY_UCI_COMMAND, options), {**labels, "threads": session.threads}


class _MemoryMonitor:
    """The peak resident memory of this process's descendants."""

    def __init__(self) -> None:
        self.peak_bytes = 0
        self._stop_event = threading.Event()

    def start(self) -> None:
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
