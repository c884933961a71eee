"""The time limit of an evaluation."""

import math
import threading
import time
from collections.abc import Callable


class Deadline:
    """Another thread may shorten it, which interrupts any run that uses it."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._expiry_time = time.monotonic() + seconds
        self._timer: threading.Timer | None = None
        self._is_expired = False
        self._expiry_callbacks: list[Callable[[], None]] = []

    @property
    def remaining(self) -> float:
        return max(self._expiry_time - time.monotonic(), 0)

    def add_expiry_callback(self, callback: Callable[[], None]) -> None:
        """Call `callback` on each `expire`, and now if already expired. It must be idempotent."""
        self._expiry_callbacks.append(callback)
        if self._is_expired:
            callback()

    def expire(self) -> None:
        self._expiry_time = -math.inf
        self._is_expired = True
        for callback in self._expiry_callbacks:
            callback()
        if self._timer:
            self._timer.cancel()

    def expire_in(self, seconds: float) -> None:
        if seconds < self.remaining:
            self._expiry_time = time.monotonic() + seconds
            self._timer = threading.Timer(seconds, self.expire)
            self._timer.daemon = True
            self._timer.start()
