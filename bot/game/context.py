"""What all game sessions share."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from bot.game.engine_supervisor import EngineSupervisor
from bot.game.state import GameState
from bot.lichess.client import LichessClient, RequestQueue
from bot.settings import GameSettings
from bot.storage.game_record import GameRecord
from bot.storage.journal import Journal
from bot.timeouts import RateLimits

MAX_DELAY_CLOCK_FRACTION = 1 / 60


class MoveRateLimiter:
    """Spaces the moves of all games, after Lichess has rejected one with a 429."""

    def __init__(self, rate_limits: RateLimits) -> None:
        self._rate_limits = rate_limits
        self._throttled_until = self._next_move_at = 0.0

    def start_throttling(self) -> None:
        self._throttled_until = time.monotonic() + self._rate_limits.move_throttle_duration

    def reserve_delay(self, seconds_left: float) -> float:
        """Return how long to wait before sending a move with `seconds_left` on the clock."""
        now = time.monotonic()
        if now > self._throttled_until:
            return 0
        delay = max(min(self._next_move_at - now, seconds_left * MAX_DELAY_CLOCK_FRACTION), 0)
        self._next_move_at = now + delay + self._rate_limits.throttled_move_interval
        return delay


class GameObserver:
    """Called on the dispatcher, so its methods must not block."""

    def on_engine(self, description: str) -> None:
        pass

    def on_position(self, state: GameState, journal: Journal) -> None:
        pass

    def on_record(self, record: GameRecord) -> None:
        pass


@dataclass(kw_only=True)
class GameContext:
    account_id: str
    settings: GameSettings  # Replaced by a reload.
    client: LichessClient
    supervisor: EngineSupervisor
    rate_limiter: MoveRateLimiter
    chat_queue: RequestQueue
    observer: GameObserver
    on_slot_change: Callable[[], None]
    on_fatal_error: Callable[[str], None]
