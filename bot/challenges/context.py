"""What the challenge, matchmaking and arena managers share."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.challenges.slots import Slots
from bot.lichess.client import LichessClient
from bot.rate_limits import RateLimits
from bot.settings import Config
from bot.storage.state import BotStateStore


@dataclass(kw_only=True)
class ChallengeContext:
    account_id: str
    config: Config  # Replaced by a reload.
    client: LichessClient
    rate_limits: RateLimits
    state_store: BotStateStore
    slots: Slots
    request_update: Callable[[], None]  # Makes the dispatcher call each manager's `update`.
    is_paused: bool = False
    is_stopping: bool = False

    @property
    def is_accepting_games(self) -> bool:
        return not (self.is_paused or self.is_stopping)
