"""Worker threads and named tasks for the dispatcher, which is an asyncio event loop.

Only the dispatcher reads or writes the bot's state. A worker receives a function with its
arguments and posts the result back.
"""

import asyncio
import queue
import threading
from collections.abc import Callable, Coroutine, Hashable
from contextlib import suppress
from typing import Any

import structlog

log = structlog.get_logger()

type _Job = tuple[asyncio.Future[Any], Callable[..., Any], tuple[Any, ...]]


class Worker:
    """Runs functions in order on a daemon thread, so a hung call cannot block process exit."""

    def __init__(self, name: str) -> None:
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        threading.Thread(target=self._run_jobs, name=name, daemon=True).start()

    def submit[T, *Args](
        self, function: Callable[[*Args], T], *arguments: *Args
    ) -> asyncio.Future[T]:
        """Queue a call. Cancelling the future discards the result but does not stop the call."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.put((future, function, arguments))
        return future

    def close(self) -> None:
        """End the thread after the queued calls."""
        self._jobs.put(None)

    def _run_jobs(self) -> None:
        while job := self._jobs.get():
            future, function, arguments = job
            try:
                result, error = function(*arguments), None
            except Exception as exception:
                result, error = None, exception
            post_to_loop(future.get_loop(), _resolve_future, future, result, error)


def run_in_thread[T, *Args](function: Callable[[*Args], T], *arguments: *Args) -> asyncio.Future[T]:
    """Run one call on a worker of its own."""
    worker = Worker(getattr(function, "__name__", "worker"))
    future = worker.submit(function, *arguments)
    worker.close()
    return future


def post_to_loop[*Args](
    loop: asyncio.AbstractEventLoop, callback: Callable[[*Args], object], *arguments: *Args
) -> None:
    with suppress(RuntimeError):  # The loop is closed.
        loop.call_soon_threadsafe(callback, *arguments)


async def wait_for_event(event: asyncio.Event, timeout: float | None) -> None:
    """Return when `event` is set or `timeout` seconds have passed, and clear it."""
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), timeout)
    event.clear()


class TaskRegistry:
    """At most one task for each key. An exception in a task is logged and ends only that task."""

    def __init__(self) -> None:
        self._tasks: dict[Hashable, asyncio.Task[object]] = {}

    def __contains__(self, key: Hashable) -> bool:
        return key in self._tasks and not self._tasks[key].done()

    def start(
        self, key: Hashable, coroutine: Coroutine[Any, Any, object], *, eager: bool = False
    ) -> None:
        """Replace the task of `key`. With `eager`, run up to its first suspension at once."""
        self.cancel(key)
        task = self._tasks[key] = asyncio.create_task(coroutine, eager_start=eager)
        task.add_done_callback(lambda _: self._remove_task(key, task))

    async def wait(self, key: Hashable) -> None:
        if task := self._tasks.get(key):
            await asyncio.wait([task])

    def cancel(self, key: Hashable) -> None:
        if task := self._tasks.pop(key, None):
            task.cancel()

    def cancel_all(self) -> None:
        for key in list(self._tasks):
            self.cancel(key)

    def _remove_task(self, key: Hashable, task: asyncio.Task[object]) -> None:
        if self._tasks.get(key) is task:
            del self._tasks[key]
        if not task.cancelled() and (error := task.exception()):
            log.error("task failed", task=str(key), exc_info=error)


def _resolve_future(future: asyncio.Future[Any], result: object, error: Exception | None) -> None:
    if future.cancelled():
        return
    if error:
        future.set_exception(error)
    else:
        future.set_result(result)
