"""The one engine that serves every game, restarted if it hangs or raises."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import chess
import structlog

from bot.concurrency import TaskRegistry, Worker, run_in_thread
from common.deadline import Deadline
from engine.decision import MoveResult, MoveSource
from engine.engine import Engine
from engine.settings import EngineSettings

log = structlog.get_logger()

MAX_CONSECUTIVE_RESTARTS = 3
ATTEMPTS_PER_MOVE = 2

# The second argument is an engine whose network can be reused, if there is one.
type EngineLoader = Callable[[EngineSettings, Engine | None], Engine]


class EngineRestartLimitError(Exception):
    pass


class EngineSupervisor:
    def __init__(self, load_engine: EngineLoader, settings: EngineSettings) -> None:
        """Load the engine and play a test move. This blocks, so it precedes the dispatcher."""
        self._load_engine, self._settings = load_engine, settings
        self.engine = self._load_tested_engine(settings, None)  # Replaced by a restart or a reload.
        self._restart: asyncio.Task[None] | None = None
        self._consecutive_restarts = 0
        # One thread for all reloads, so that malloc reuses its arena and memory does not grow.
        self._loader = Worker("loader")
        self._idle_workers: list[Worker] = []
        self._running_calls: set[asyncio.Future[MoveResult]] = set()
        self._tasks = TaskRegistry()

    async def select_move(self, board: chess.Board, seconds: float, timeout: float) -> MoveResult:
        """Return a legal move for `board`, giving the engine `seconds`.

        After `timeout` or an exception, restart the engine and retry once, then return a fallback
        move. Raise EngineRestartLimitError after MAX_CONSECUTIVE_RESTARTS.
        """
        started_at = time.monotonic()
        for attempt_index in range(ATTEMPTS_PER_MOVE):
            restart = self._restart
            try:
                async with asyncio.timeout(timeout / (attempt_index + 1)):
                    if restart:
                        await asyncio.shield(restart)
                    result = await self._request_move(board, seconds / (attempt_index + 1))
            except Exception as error:
                # Otherwise another game has restarted the engine, or it is still loading.
                if restart is self._restart and (restart is None or restart.done()):
                    self._restart_engine(error)
            else:
                self._consecutive_restarts = 0
                return result
        move = max(board.legal_moves, key=lambda move: board.piece_type_at(move.to_square) or 0)
        return MoveResult(move, None, MoveSource.FALLBACK, time.monotonic() - started_at)

    async def apply_settings(self, settings: EngineSettings) -> None:
        """Switch to `settings` once they have loaded. On an exception, the old engine stays."""
        if settings != self._settings:
            is_same_network = settings.network_options == self._settings.network_options
            previous_engine = self.engine if is_same_network else None
            engine = await self._loader.submit(self._load_tested_engine, settings, previous_engine)
            self._replace_engine(engine)
            self._settings, self._restart = settings, None

    def close(self) -> None:
        for worker in (self._loader, *self._idle_workers):
            worker.close()
        self.engine.close()

    def _load_tested_engine(self, settings: EngineSettings, previous: Engine | None) -> Engine:
        engine = self._load_engine(settings, previous)
        if settings.chess960:
            engine.check_chess960_support()
        engine.select_move(chess.Board(), Deadline(1))
        return engine

    def _request_move(self, board: chess.Board, seconds: float) -> asyncio.Future[MoveResult]:
        """A worker that hangs is never reused."""
        worker = self._idle_workers.pop() if self._idle_workers else Worker("engine")
        call = worker.submit(_select_legal_move, self.engine, board.copy(), seconds)
        self._running_calls.add(call)

        def release_worker(_: object) -> None:
            self._running_calls.discard(call)
            if call.cancelled():
                worker.close()
            else:
                self._idle_workers.append(worker)

        call.add_done_callback(release_worker)
        return call

    def _restart_engine(self, error: Exception) -> None:
        log.error("the engine failed", cause=repr(error))
        if self._consecutive_restarts >= MAX_CONSECUTIVE_RESTARTS:
            raise EngineRestartLimitError(repr(error))
        self._consecutive_restarts += 1
        self._restart = asyncio.create_task(self._reload_engine(self._settings))

    async def _reload_engine(self, settings: EngineSettings) -> None:
        engine = await run_in_thread(self._load_engine, settings, None)
        if settings == self._settings:
            self._replace_engine(engine)

    def _replace_engine(self, engine: Engine) -> None:
        old_engine, self.engine = self.engine, engine
        self._tasks.start(object(), _close_after_calls(old_engine, set(self._running_calls)))


def _select_legal_move(engine: Engine, board: chess.Board, seconds: float) -> MoveResult:
    decision = engine.select_move(board, Deadline(seconds))
    if not board.is_legal(decision.move):
        raise ValueError(f"illegal move {decision.move}")
    return decision.move_result


async def _close_after_calls(engine: Engine, calls: set[asyncio.Future[MoveResult]]) -> None:
    if calls:
        await asyncio.wait(calls)
    with suppress(Exception):  # It may be the engine that failed.
        await run_in_thread(engine.close)
