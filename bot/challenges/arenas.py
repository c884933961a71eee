"""Joining and leaving arenas. Lichess pairs a joined bot until it withdraws."""

import asyncio
import math
import time
from dataclasses import dataclass
from typing import Literal

import structlog

from bot.challenges.context import ChallengeContext
from bot.concurrency import TaskRegistry
from bot.lichess.conventions import CHESS960, STANDARD_VARIANTS
from bot.lichess.errors import LichessError
from bot.lichess.schemas import Arena
from bot.status import ArenaStatus
from bot.timeouts import DAY, HOUR, MINUTE, Timeouts
from common.errors import OneplyError

log = structlog.get_logger()

MAX_RETRY_DELAY_SECONDS = 10 * MINUTE
TEAM_ARENA_HORIZON_SECONDS = 2 * HOUR  # Lichess allows 4 first joins an hour and 15 a day.
PAIRING_MARGIN_SECONDS = MINUTE  # From this long before its start, staying joined needs a slot.
MAX_WITHDRAW_ATTEMPTS_AT_SHUTDOWN = 4

type ArenaAction = Literal["refresh", "join", "withdraw"]
type Membership = Literal["joined", "not joined", "unknown"]


@dataclass(eq=False)
class TrackedArena:
    """What the bot knows about one arena: its details, the membership and the last failure."""

    id: str
    details: Arena | None = None
    membership: Membership = "not joined"
    team_id: str | None = None  # The team whose list has it.
    password: str | None = None
    is_manual: bool = False  # From `control join`.
    is_joined_externally: bool = False  # Joined by an earlier run, or outside the bot.
    is_leave_requested: bool = False  # From `control leave`.
    is_closed: bool = False  # It has ended, or the bot can never play in it.
    is_rejected: bool = False  # Lichess rejected the last request.
    error: str | None = None
    failed_action: ArenaAction | None = None
    failure_count: int = 0
    retry_at: float = 0

    @property
    def start_time(self) -> float:
        return self.details.start_time if self.details else 0

    @property
    def may_be_paired(self) -> bool:
        return self.membership != "not joined"

    def record_failure(self, action: ArenaAction, error: LichessError, timeouts: Timeouts) -> None:
        self.failure_count = self.failure_count + 1 if action == self.failed_action else 1
        self.failed_action, self.error = action, str(error)
        self.is_rejected = not error.is_retryable
        delay = timeouts.arena_retry_delay
        if action != "withdraw" and not error.may_have_succeeded:
            delay = timeouts.rate_limit_backoff
        delay *= 2 ** min(self.failure_count - 1, 20)
        self.retry_at = time.time() + min(delay, MAX_RETRY_DELAY_SECONDS)
        if error.status == 404 and action == "refresh":
            self.is_closed = True

    def clear_failure(self) -> None:
        self.error, self.failed_action, self.failure_count, self.retry_at = None, None, 0, 0
        self.is_rejected = False


def _find_arena_problem(details: Arena, *, allow_chess960: bool) -> str | None:
    if details.has_ended:
        return "it has ended"
    if not details.bots_allowed:
        return "it does not allow bots"
    if details.variant == CHESS960:
        return None if allow_chess960 else "it is Chess960, and engine.chess960 is false"
    if details.variant not in STANDARD_VARIANTS:
        return f"the variant {details.variant} is unsupported"
    return None


class ArenaManager:
    def __init__(self, context: ChallengeContext) -> None:
        self._context, self._slots = context, context.slots
        self._client, self._timeouts = context.client, context.client.timeouts
        self._tasks = TaskRegistry()
        self._polled_teams: list[str] = []
        self.has_withdrawn = False
        self._arenas = {
            arena_id: TrackedArena(arena_id, membership="unknown", is_joined_externally=True)
            for arena_id in context.state_store.state.joined_arenas
        }

    @property
    def _allows_chess960(self) -> bool:
        return self._context.config.engine.chess960

    @property
    def has_pending_withdrawal(self) -> bool:
        return any(
            arena.may_be_paired
            and not (
                arena.failed_action == "withdraw"
                and arena.failure_count >= MAX_WITHDRAW_ATTEMPTS_AT_SHUTDOWN
            )
            for arena in self._arenas.values()
        )

    async def join_arena(self, arena_id: str, password: str | None) -> str:
        """Return a message for the operator."""
        if self._context.is_stopping:
            raise OneplyError("The bot is stopping.")
        try:
            details = await self._client.get_arena(arena_id)
        except LichessError as error:
            raise OneplyError(f"Arena {arena_id} could not be read: {error}") from None
        if problem := _find_arena_problem(details, allow_chess960=self._allows_chess960):
            raise OneplyError(f"Cannot join arena {arena_id}: {problem}.")
        arena = self._track_arena(arena_id)
        arena.details, arena.password, arena.is_manual = details, password, True
        arena.is_leave_requested = arena.is_closed = False
        await self._apply_request(arena)
        if arena.is_rejected:
            arena.is_manual = False
            raise OneplyError(f"Lichess rejected joining arena {arena_id}: {arena.error}")
        if arena.membership == "joined":
            return f"Joined arena {arena_id}."
        cause = arena.error or ("paused" if self._context.is_paused else "no slot is free")
        return f"Arena {arena_id} will be joined as soon as possible ({cause})."

    async def leave_arena(self, arena_id: str) -> str:
        arena = self._arenas.get(arena_id)
        if not arena or arena.is_closed or not self._is_requested(arena):
            raise OneplyError(f"The bot is not in arena {arena_id}.")
        arena.is_leave_requested = True
        await self._apply_request(arena)
        if arena.may_be_paired:
            return f"Withdrawing from arena {arena_id} failed ({arena.error}); the bot will retry."
        return f"Left arena {arena_id}."

    def handle_arena_game(self, arena_id: str) -> None:
        """The bot has been paired, so it was a member even if it has not joined in this run."""
        if arena_id not in self._arenas:
            self._track_arena(arena_id).is_joined_externally = True
            self._set_membership(self._arenas[arena_id], "joined")
        elif not ((arena := self._arenas[arena_id]).may_be_paired or arena.is_closed):
            self._set_membership(arena, "unknown")

    def update_arenas(self) -> float:
        """Reserve slots and start the due requests. Return the seconds until the next deadline."""
        settings, now = self._context.config.arenas, time.time()
        for arena_id in settings.join:
            self._track_arena(arena_id)
        if settings.teams != self._polled_teams:
            self._polled_teams = settings.teams
            self._tasks.start(("teams",), self._poll_teams(settings.teams))
        due_arenas = sorted(
            filter(self._needs_slot, self._arenas.values()),
            key=lambda arena: (arena.id not in self._slots.arena_ids, arena.start_time),
        )
        concurrency = self._context.config.lichess.concurrency
        self._slots.arena_ids = {arena.id for arena in due_arenas[:concurrency]}
        deadlines = []
        for arena in self._arenas.values():
            action = None if arena.id in self._tasks else self._select_action(arena)
            if action and (action != arena.failed_action or now >= arena.retry_at):
                self._tasks.start(arena.id, self._run_action(arena, action))
            deadlines += [arena.retry_at, self._get_refresh_time(arena)]
            deadlines += [arena.start_time - settings.lead_seconds]
            deadlines += [arena.start_time - PAIRING_MARGIN_SECONDS]
        return min((at - now for at in deadlines if at > now), default=math.inf)

    def get_status(self) -> list[ArenaStatus]:
        return [
            ArenaStatus(
                id=arena.id,
                url=f"{self._client.url}/tournament/{arena.id}",
                name=arena.details.name if arena.details else "",
                joined=arena.membership == "joined",
                reserves_slot=arena.id in self._slots.arena_ids,
                starts_at=arena.start_time or None,
                error=arena.error,
            )
            for arena in self._arenas.values()
            if arena.may_be_paired or (self._is_requested(arena) and not arena.is_closed)
        ]

    def _track_arena(self, arena_id: str) -> TrackedArena:
        return self._arenas.setdefault(arena_id, TrackedArena(arena_id))

    async def _apply_request(self, arena: TrackedArena) -> None:
        await self._tasks.wait(arena.id)
        arena.clear_failure()
        self.update_arenas()
        self._context.request_update()
        await self._tasks.wait(arena.id)

    def _is_requested(self, arena: TrackedArena) -> bool:
        settings = self._context.config.arenas
        is_configured = arena.id in settings.join or arena.team_id in settings.teams
        return (
            is_configured or arena.is_manual or arena.is_joined_externally
        ) and not arena.is_leave_requested

    def _should_participate(self, arena: TrackedArena) -> bool:
        return (
            self._is_requested(arena)
            and not arena.is_closed
            and self._context.is_accepting_games
            and self._slots.count_unstarted_games() > 0
        )

    def _needs_slot(self, arena: TrackedArena) -> bool:
        can_join = self._should_participate(arena) and arena.details and not arena.is_rejected
        lead_seconds = max(self._context.config.arenas.lead_seconds, PAIRING_MARGIN_SECONDS)
        is_due = time.time() >= arena.start_time - lead_seconds
        return is_due and (arena.may_be_paired or bool(can_join))

    def _get_refresh_time(self, arena: TrackedArena) -> float:
        if not arena.details:
            return 0
        delay = self._timeouts.arena_poll_interval
        if arena.details.seconds_to_finish is not None:
            delay = min(delay, max(arena.details.seconds_to_finish, 0) + 1)
        return arena.details.received_at + delay

    def _select_action(self, arena: TrackedArena) -> ArenaAction | None:
        if not self._should_participate(arena):
            return "withdraw" if arena.may_be_paired else None
        if time.time() >= self._get_refresh_time(arena):
            return "refresh"
        if time.time() >= arena.start_time - PAIRING_MARGIN_SECONDS:
            free_count = self._slots.count_free(self._context.config)
            if arena.id not in self._slots.arena_ids:
                if arena.may_be_paired:
                    return "withdraw"
                if not arena.is_rejected or free_count <= 0:
                    return None
            elif free_count < 0 and not arena.may_be_paired:
                return None  # A game or a challenge still occupies the reserved slot.
        return None if arena.membership == "joined" else "join"

    async def _run_action(self, arena: TrackedArena, action: ArenaAction) -> None:
        actions = {
            "refresh": self._refresh_details,
            "join": self._send_join,
            "withdraw": self._send_withdrawal,
        }
        try:
            await actions[action](arena)
            if action != "refresh" or arena.failed_action == "refresh":
                arena.clear_failure()
        except LichessError as error:
            log.warning(f"arena {action} failed", arena=arena.id, cause=str(error))
            arena.record_failure(action, error, self._timeouts)
        finally:
            self._context.request_update()

    async def _refresh_details(self, arena: TrackedArena) -> None:
        details = arena.details = await self._client.get_arena(arena.id)
        if problem := _find_arena_problem(details, allow_chess960=self._allows_chess960):
            is_expected = arena.may_be_paired or arena.id not in self._context.config.arenas.join
            write_log = log.info if is_expected else log.warning
            write_log("not playing in arena", arena=arena.id, name=details.name, cause=problem)
            arena.is_closed = True
        if details.has_ended or details.is_withdrawn:  # A missed first move withdraws the player.
            arena.is_joined_externally = False
            self._set_membership(arena, "not joined")

    async def _send_join(self, arena: TrackedArena) -> None:
        teams = arena.details.eligible_teams if arena.details else []
        team_id = arena.team_id if arena.team_id in teams else next(iter(teams), None)
        previous_membership = arena.membership
        self._set_membership(arena, "unknown")
        try:
            await self._client.join_arena(arena.id, team_id, arena.password)
        except LichessError as error:
            if not error.may_have_succeeded:
                self._set_membership(arena, previous_membership)
            raise
        self._set_membership(arena, "joined")
        log.info("joined arena", arena=arena.id, url=f"{self._client.url}/tournament/{arena.id}")

    async def _send_withdrawal(self, arena: TrackedArena) -> None:
        self._set_membership(arena, "unknown")
        try:
            await self._client.withdraw_from_arena(arena.id)
        except LichessError as error:
            if error.is_retryable:
                raise
        self.has_withdrawn = True
        self._set_membership(arena, "not joined")
        log.info("withdrew from arena", arena=arena.id)

    def _set_membership(self, arena: TrackedArena, membership: Membership) -> None:
        arena.membership = membership
        joined_ids = [arena.id for arena in self._arenas.values() if arena.may_be_paired]
        if joined_ids != self._context.state_store.state.joined_arenas:
            with self._context.state_store.update_state() as state:
                state.joined_arenas = joined_ids

    async def _poll_teams(self, team_ids: list[str]) -> None:
        while team_ids:
            delay = self._timeouts.team_poll_interval
            for team_id in team_ids:
                try:
                    self._track_team_arenas(team_id, await self._client.list_team_arenas(team_id))
                except LichessError as error:
                    log.warning("team arenas not listed", team=team_id, cause=str(error))
                    if error.may_have_succeeded:
                        delay = min(delay, self._timeouts.arena_poll_interval)
            await asyncio.sleep(delay)

    def _track_team_arenas(self, team_id: str, listed_arenas: list[Arena]) -> None:
        now, settings = time.time(), self._context.config.arenas
        for arena in list(self._arenas.values()):
            is_expired = arena.is_closed and arena.start_time < now - DAY
            if is_expired and not arena.may_be_paired and arena.id not in settings.join:
                del self._arenas[arena.id]
        for listed in listed_arenas:
            if not listed.has_ended and listed.start_time < now + TEAM_ARENA_HORIZON_SECONDS:
                arena = self._track_arena(listed.id)
                arena.team_id = arena.team_id if arena.team_id in settings.teams else team_id
        self._context.request_update()
