"""What the challenge, matchmaking and arena managers share: the slots and the limits."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import takewhile

from bot.game.session import GameSession
from bot.lichess.client import LichessClient
from bot.lichess.conventions import Clock
from bot.settings import Config
from bot.storage.state import BotStateStore
from bot.timeouts import DAY, HOUR, RateLimits

STREAK_EXPIRY_SECONDS = HOUR  # Otherwise the bot's only opponent would be excluded all day.


@dataclass(kw_only=True, eq=False)
class SlotReservation:
    """Held for a challenge until its game starts."""

    challenge_id: str | None  # None while the request that creates the challenge is in progress.
    opponent_id: str
    is_bot: bool
    clock: Clock | None
    is_outgoing: bool = False
    is_manual: bool = False
    is_correspondence: bool = False


class Slots:
    """Counts the free slots: `lichess.concurrency`, less games, reservations and arenas."""

    def __init__(self, sessions: Mapping[str, GameSession], games_remaining: float) -> None:
        self._sessions = sessions
        self.games_remaining = games_remaining  # Of `--games`.
        self.reservations: list[SlotReservation] = []
        self.arena_ids: set[str] = set()  # Each reserves one slot, which its games use.

    def count_free(
        self, config: Config, *, for_bot: bool = False, ignore_outgoing: bool = False
    ) -> float:
        """Negative if the slots are overbooked."""
        games = [session.state for session in self._sessions.values() if session.holds_slot]
        reservations = [
            reservation
            for reservation in self.reservations
            if not (reservation.is_correspondence or (ignore_outgoing and reservation.is_outgoing))
        ]
        arena_count = len(self.arena_ids | {game.arena_id for game in games if game.arena_id})
        bot_flags = [game.opponent.is_bot for game in games if not game.arena_id]
        bot_flags += [reservation.is_bot for reservation in reservations]
        free_count = config.lichess.concurrency - arena_count - len(bot_flags)
        if for_bot:
            free_count = min(free_count, config.bot_slot_count - arena_count - sum(bot_flags))
        return min(free_count, self.count_unstarted_games() - len(reservations))

    def count_unstarted_games(self) -> float:
        """How many more games `--games` allows to start."""
        return self.games_remaining - self.count_real_time_games()

    def count_real_time_games(self) -> int:
        return sum(not session.state.is_correspondence for session in self._sessions.values())

    def has_finished_session(self, opponent_id: str) -> bool:
        """Its slot is already free, but the cooldown for an abort starts only when it closes."""
        sessions = self._sessions.values()
        return any(item.final_status and item.state.opponent.id == opponent_id for item in sessions)

    def count_correspondence_games(self) -> int:
        games = sum(session.state.is_correspondence for session in self._sessions.values())
        return games + sum(reservation.is_correspondence for reservation in self.reservations)


@dataclass(kw_only=True)
class ChallengeContext:
    account_id: str
    config: Config  # Replaced by a reload.
    client: LichessClient
    rate_limits: RateLimits
    state_store: BotStateStore
    slots: Slots
    request_update: Callable[[], None]  # Makes the dispatcher update each manager.
    is_paused: bool = False
    is_stopping: bool = False

    @property
    def is_accepting_games(self) -> bool:
        return not (self.is_paused or self.is_stopping)

    def find_exceeded_limit(self, opponent_id: str, *, is_bot: bool) -> str | None:
        """Return the config key that forbids another game with `opponent_id`, if any."""
        limits, now = self.config.challenges.get_opponent_settings(is_bot=is_bot), time.time()
        history = [
            (game.opponent_id, game.started_at) for game in self.state_store.state.started_games
        ]
        history += [(reservation.opponent_id, now) for reservation in self.slots.reservations]
        daily_count = sum(user == opponent_id and at > now - DAY for user, at in history)
        streak = list(takewhile(lambda game: game[0] == opponent_id, reversed(history)))
        streak_length = len(streak) if streak and streak[0][1] > now - STREAK_EXPIRY_SECONDS else 0
        prefix = f"challenges.{'bots' if is_bot else 'humans'}"
        if 0 < limits.max_games_per_day <= daily_count:
            return f"{prefix}.max_games_per_day"
        if 0 < limits.max_games_in_a_row <= streak_length:
            return f"{prefix}.max_games_in_a_row"
        return None
