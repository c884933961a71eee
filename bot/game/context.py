"""What all game sessions share."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.game.engine_supervisor import EngineSupervisor
from bot.game.rate_limiter import MoveRateLimiter
from bot.game.state import GameState
from bot.lichess.client import LichessClient
from bot.lichess.request_queue import RequestQueue
from bot.settings import GameSettings
from bot.storage.game_record import GameRecord
from bot.storage.journal import Journal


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
    engine: EngineSupervisor
    rate_limiter: MoveRateLimiter
    chat_queue: RequestQueue
    observer: GameObserver
    on_slot_change: Callable[[], None]
    on_fatal_error: Callable[[str], None]
