"""Reconnecting a stream, with a backoff policy for each type of stream."""

import asyncio
import time
from collections.abc import Awaitable, Callable

import structlog

from bot.lichess.errors import LichessError
from bot.timeouts import RateLimits, Timeouts

log = structlog.get_logger()

# Maps the error that ended a connection, if any, and the number of consecutive short-lived
# connections to the delay before the next one. None stops reconnecting.
type BackoffPolicy = Callable[[LichessError | None, int], float | None]


async def read_with_reconnect(
    name: str,
    read_stream: Callable[[], Awaitable[None]],
    get_delay: BackoffPolicy,
    timeouts: Timeouts,
) -> None:
    consecutive_failures = 0
    while True:
        opened_at, error = time.monotonic(), None
        try:
            await read_stream()
        except LichessError as exception:
            error = exception
        was_stable = time.monotonic() - opened_at > timeouts.stream_stable_duration
        consecutive_failures = 0 if was_stable else consecutive_failures + 1
        if (delay := get_delay(error, consecutive_failures)) is None:
            return
        cause = str(error or "closed by the server")
        log.warning("reconnecting", stream=name, cause=cause, delay=round(delay, 1))
        await asyncio.sleep(delay)


class EventStreamBackoff:
    """Exponential backoff, combined with a rate limit on connections however they ended."""

    def __init__(self, timeouts: Timeouts, rate_limits: RateLimits) -> None:
        self._timeouts, self._rate_limits = timeouts, rate_limits
        self._rate_limited_until = time.monotonic()

    def get_delay(self, error: LichessError | None, consecutive_failures: int) -> float:
        interval, now = self._rate_limits.event_stream_interval, time.monotonic()
        self._rate_limited_until = max(self._rate_limited_until, now) + interval
        burst_seconds = (self._rate_limits.event_stream_burst - 1) * interval
        backoff = self._timeouts.compute_backoff(max(consecutive_failures - 1, 0))
        if error and error.is_rate_limit:
            backoff = max(self._timeouts.rate_limit_backoff, error.retry_after or 0)
        return max(backoff, self._rate_limited_until - burst_seconds - now)


def get_game_stream_delay(
    timeouts: Timeouts, error: LichessError | None, consecutive_failures: int
) -> float:
    """The clock is running, so the first reconnect is immediate and the others are prompt."""
    if error and error.is_rate_limit:
        return timeouts.game_stream_rate_limit_backoff
    backoff = timeouts.game_stream_backoff_step * max(consecutive_failures - 1, 0)
    if error and error.status:
        return min(backoff, timeouts.game_stream_max_error_backoff)
    return min(backoff, timeouts.game_stream_max_backoff)
