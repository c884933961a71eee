"""Loads the engine on a thread: a network's first conversion can take longer than a GUI waits."""

import logging
import threading

from common.deadline import Deadline
from common.settings import extract_settings
from engine.engine import Engine
from engine.evaluator import MoveEvaluator
from engine.settings import MAX_UCI_ELO, EngineSettings
from models.options import BUNDLED_MODEL_NAME
from models.registry.selection import select_model

logger = logging.getLogger(__name__)

LOAD_TIMEOUT_SECONDS = 6  # python-chess waits 10 s for `readyok`, and cutechess 15 s.
POLL_SECONDS = 0.01


class EngineLoader:
    """One load. It reuses the network of `previous` if `NetworkOptions` did not change."""

    def __init__(self, settings: EngineSettings, previous: "EngineLoader | None") -> None:
        """Return when the load ends, or when `_select_timeout` expires."""
        self.settings = settings
        self.engine: Engine | None = None  # Also None if the load failed.
        self._fallback_engine: Engine | None = None
        self._is_done = threading.Event()
        timeout = _select_timeout(settings, previous)
        threading.Thread(target=self._load_engine, args=(previous,), daemon=True).start()
        if not self._is_done.wait(timeout):
            logger.info("the network is still loading; until then bundled plays timed moves")
            elo = settings.elo_limit or MAX_UCI_ELO
            self._fallback_engine = Engine.load(
                EngineSettings(model=BUNDLED_MODEL_NAME, device="cpu", uci_elo=elo)
            )

    @property
    def is_loading(self) -> bool:
        return not self._is_done.is_set()

    def wait_for_engine(self, deadline: Deadline, reserved_seconds: float) -> Engine | None:
        """Return the bundled network's if the load outlasts `deadline`, less `reserved_seconds`."""
        while self.is_loading and deadline.remaining > reserved_seconds:
            self._is_done.wait(POLL_SECONDS)  # Another thread may shorten `deadline`.
        return self._fallback_engine if self.is_loading else self.engine

    def close(self) -> None:
        for engine in filter(None, (self.engine, self._fallback_engine)):
            engine.close()
        self.engine = None

    def _load_engine(self, previous: "EngineLoader | None") -> None:
        settings, evaluator = extract_settings(self.settings, EngineSettings), None
        if previous:
            previous._is_done.wait()
            if previous.engine and previous.settings.network_options == settings.network_options:
                evaluator = previous.engine.evaluator
            previous.close()
        try:
            evaluator = evaluator or MoveEvaluator.load(settings.network_options)
            self.engine = Engine(settings, evaluator, ignore_file_errors=True)
            logger.info(f"playing {self.engine}")
        except Exception as error:  # The session continues, so that the GUI can correct the option.
            logger.error(f"error: {error}")
        finally:
            self._is_done.set()


def _select_timeout(settings: EngineSettings, previous: EngineLoader | None) -> float | None:
    if previous and previous.is_loading:  # It has already timed out, and this load waits for it.
        return 0
    return None if select_model(settings) == BUNDLED_MODEL_NAME else LOAD_TIMEOUT_SECONDS
