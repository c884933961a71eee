"""Whom to challenge and when, within Lichess's daily limits."""

import math
import random
import time
from collections.abc import Iterable

from bot.challenges.context import ChallengeContext
from bot.lichess.errors import LichessError
from bot.lichess.schemas import Account
from bot.status import Quota, Quotas
from bot.storage.state import StartedGame
from bot.timeouts import DAY, HOUR, MINUTE

MAX_RATE_LIMIT_BACKOFF_SECONDS = HOUR
MAX_FAILURE_BACKOFF_SECONDS = 15 * MINUTE
MAX_NO_OPPONENT_BACKOFF_SECONDS = 2 * MINUTE
FAILURES_BEFORE_BACKOFF = 2
COOLDOWN_SECONDS_BY_REASON = {
    "later": 30 * MINUTE,
    "unanswered": 3 * HOUR,
    "aborted": 6 * HOUR,
    "generic": DAY,
    "nobot": 30 * DAY,
}
DEFAULT_COOLDOWN_SECONDS = 3 * DAY  # Every other reason objects to the clock, mode or variant.

# Estimated blitz ratings against bots, by model name: see docs/performance.md.
EXPECTED_RATING_BY_MODEL = {
    "bundled": 1600,
    "9M": 2050,
    "136M": 2150,
    "270M": 2300,
    "T1": 2100,
    **{f"maia-{rating}": rating for rating in range(1100, 2000, 100)},
}
DEFAULT_EXPECTED_RATING = 2000


class Matchmaker:
    def __init__(self, context: ChallengeContext) -> None:
        self._context, self._state_store = context, context.state_store
        self._timeouts = context.client.timeouts
        self._last_attempt_at = -math.inf
        self._consecutive_failures = 0
        self._found_no_opponent = False

    def get_pause_reason(self) -> str | None:
        """Why matchmaking sends no challenges, apart from the slots and `get_delay`."""
        context, quotas = self._context, self.get_quotas()
        if not context.config.matchmaking.enabled:
            return "off"
        if context.config.bot_slot_count == 0:
            return "off: challenges.slots_for_humans leaves no slot for bots"
        if not context.is_accepting_games:
            return "paused"
        if context.slots.arena_ids:
            return "paused for an arena"
        if time.time() < self._state_store.state.no_challenges_until:
            return "paused by a Lichess rate limit"
        if any(quota.used >= quota.limit for quota in (quotas.challenges, quotas.bot_games)):
            return "paused: the daily quota is used up"
        return None

    def get_quotas(self) -> Quotas:
        state, limits, since = self._state_store.state, self._context.rate_limits, time.time() - DAY
        challenge_count = sum(at > since for at in state.challenged_at)
        bot_game_count = sum(at > since for at in state.bot_games_at)
        return Quotas(
            challenges=Quota(used=challenge_count, limit=limits.challenges_per_day),
            bot_games=Quota(used=bot_game_count, limit=limits.bot_games_per_day),
        )

    def get_delay(self) -> float:
        """Seconds until the next challenge is due. Failures in a row add a backoff."""
        backoff = 0.0
        if (excess := self._consecutive_failures - FAILURES_BEFORE_BACKOFF) > 0:
            backoff = self._timeouts.matchmaking_backoff * 2 ** min(excess - 1, 20)
            backoff = min(backoff, MAX_FAILURE_BACKOFF_SECONDS)
        if self._found_no_opponent:
            backoff = min(backoff, MAX_NO_OPPONENT_BACKOFF_SECONDS)
        delay = max(self._context.config.matchmaking.pause_seconds, backoff)
        return self._last_attempt_at + delay - time.monotonic()

    def compute_rating_range(self, speed: str, model_name: str) -> tuple[int, int]:
        """Lichess starts a bot at 3000, so a provisional rating is capped at the expected one."""
        settings = self._context.config.matchmaking
        rating = self._state_store.state.ratings.get(speed)
        if rating and not rating.provisional:
            return rating.rating - settings.rating_range, rating.rating + settings.rating_range
        full_strength = EXPECTED_RATING_BY_MODEL.get(model_name.split()[0], DEFAULT_EXPECTED_RATING)
        elo_limit = self._context.config.engine.elo_limit or full_strength
        center = settings.expected_rating or min(elo_limit, full_strength)
        center = min(center, rating.rating) if rating else center
        return center - 2 * settings.rating_range, center + 2 * settings.rating_range

    def select_opponent(
        self, bots: Iterable[Account], speed: str, rating_range: tuple[int, int]
    ) -> str | None:
        candidate_ids = [
            bot.id
            for bot in bots
            if (perf := bot.perfs.get(speed))
            and perf.game_count != 0
            and rating_range[0] <= (perf.rating or -math.inf) <= rating_range[1]
            and not bot.tos_violation
        ]
        random.shuffle(candidate_ids)
        opponent_id = next(filter(self._is_eligible, candidate_ids), None)
        self._found_no_opponent = opponent_id is None
        return opponent_id

    def record_attempt(self) -> None:
        """It counts as a failure until a game starts."""
        self._last_attempt_at = time.monotonic()
        self._consecutive_failures += 1

    def record_challenge(self) -> None:
        """Lichess also charges a challenge that it rejects."""
        self._last_attempt_at = time.monotonic()
        with self._state_store.update_state() as state:
            state.challenged_at.append(time.time())

    def record_game(self, game_id: str, opponent_id: str | None, *, is_bot: bool) -> None:
        """`opponent_id` is None for a game that is exempt from the limits on one opponent."""
        self._consecutive_failures = 0
        if any(game.game_id == game_id for game in self._state_store.state.started_games):
            return
        with self._state_store.update_state() as state:
            game = StartedGame(
                game_id=game_id, opponent_id=opponent_id or "", started_at=time.time()
            )
            state.started_games.append(game)
            if is_bot:
                state.bot_games_at.append(time.time())

    def record_failure(self, error: LichessError, opponent_id: str) -> None:
        self.record_rate_limit(error)
        if not error.is_retryable:
            self._set_cooldown(opponent_id, error.bot_limit_seconds or DAY)

    def record_rate_limit(self, error: LichessError) -> None:
        """A 429 pauses matchmaking. It is stored, because it can last for hours."""
        if error.is_rate_limit:
            exponent = min(max(self._consecutive_failures - 1, 0), 20)
            backoff = self._timeouts.rate_limit_backoff * 2**exponent
            backoff = max(min(backoff, MAX_RATE_LIMIT_BACKOFF_SECONDS), error.retry_after or 0)
            with self._state_store.update_state() as state:
                state.no_challenges_until = time.time() + min(
                    error.bot_limit_seconds or backoff, DAY
                )

    def start_cooldown(self, opponent_id: str, reason: str) -> None:
        seconds = COOLDOWN_SECONDS_BY_REASON.get(reason.lower(), DEFAULT_COOLDOWN_SECONDS)
        self._set_cooldown(opponent_id, seconds)

    def _set_cooldown(self, opponent_id: str, seconds: float) -> None:
        with self._state_store.update_state() as state:
            current_end = state.cooldown_until.get(opponent_id, 0)
            state.cooldown_until[opponent_id] = max(current_end, time.time() + seconds)

    def _is_eligible(self, user_id: str) -> bool:
        context = self._context
        return (
            user_id != context.account_id
            and user_id not in context.config.challenges.block
            and self._state_store.state.cooldown_until.get(user_id, 0) < time.time()
            and not context.slots.has_finished_session(user_id)
            and not context.find_exceeded_limit(user_id, is_bot=True)
        )
