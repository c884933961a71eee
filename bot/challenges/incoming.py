"""Accepting, queueing and declining incoming challenges."""

import asyncio
import math
import time
from collections.abc import Callable
from functools import partial

import structlog

from bot.challenges.context import ChallengeContext, SlotReservation
from bot.challenges.filter import Rejection, find_rejection
from bot.challenges.matchmaker import Matchmaker
from bot.concurrency import TaskRegistry
from bot.lichess.client import RequestQueue
from bot.lichess.errors import LichessError
from bot.lichess.schemas import Challenge, GameSummary
from bot.status import ChallengeStatus

log = structlog.get_logger()

MAX_ACCEPT_ATTEMPTS = 3
MAX_LOOKUP_ATTEMPTS = 3


class IncomingChallengeManager:
    def __init__(
        self,
        context: ChallengeContext,
        matchmaker: Matchmaker,
        decline_queue: RequestQueue,
        start_game: Callable[[GameSummary], None],
    ) -> None:
        self._start_game = start_game
        self._context, self._matchmaker, self._decline_queue = context, matchmaker, decline_queue
        self._client, self._timeouts = context.client, context.client.timeouts
        self._slots = context.slots
        self._queue: dict[str, tuple[Challenge, float]] = {}  # By id, with the time of arrival.
        self._tasks = TaskRegistry()

    def handle_challenge(self, challenge: Challenge) -> None:
        """A new event stream repeats the pending challenges."""
        is_accepted = any(item.challenge_id == challenge.id for item in self._slots.reservations)
        if not is_accepted and challenge.id not in self._queue:
            self._queue[challenge.id] = (challenge, time.monotonic())
            self.update_queue()
            if challenge.id in self._queue:
                log.info("challenge queued", **_get_log_fields(challenge))

    def handle_cancellation(self, challenge_id: str) -> None:
        self._queue.pop(challenge_id, None)
        for reservation in self._list_reservations():
            if reservation.challenge_id == challenge_id:
                self._release_reservation(reservation)

    def claim_reservation(self, game_id: str, opponent_id: str | None) -> SlotReservation | None:
        """Release and return the reservation for a game. A rematch may start under another id."""
        self._queue.pop(game_id, None)
        reservations = self._list_reservations()
        matches = [item for item in reservations if item.challenge_id == game_id]
        matches += [item for item in reservations if item.opponent_id == opponent_id]
        if matches:
            self._release_reservation(matches[0])
        return matches[0] if matches else None

    def update_queue(self) -> float:
        """Accept or decline what no longer has to wait. Return the seconds to the next expiry."""
        settings, waiting_challengers = self._context.config.challenges, set[str | None]()
        for challenge in self._list_queued_challenges():
            if rejection := self._find_rejection(challenge):
                self._decline_challenge(challenge, rejection)
            elif self._has_free_slot(challenge):
                self._accept_challenge(challenge)
            elif detail := self._find_reason_not_to_queue(challenge, waiting_challengers):
                self._decline_challenge(challenge, Rejection("later", detail))
            else:
                waiting_challengers.add(challenge.challenger.id)
        max_seconds = max(map(self._get_queue_seconds, self._queue), default=-math.inf)
        return settings.queue_timeout_seconds - max_seconds

    def get_queue_status(self) -> list[ChallengeStatus]:
        return [
            ChallengeStatus(
                id=challenge.id,
                opponent=challenge.challenger.display_name,
                is_bot=challenge.challenger.is_bot,
                clock=str(challenge.clock) if challenge.clock else None,
            )
            for challenge in self._list_queued_challenges()
        ]

    def _list_queued_challenges(self) -> list[Challenge]:
        """Humans first, and then in the order of arrival."""
        challenges = (challenge for challenge, _ in self._queue.values())
        return sorted(challenges, key=lambda challenge: challenge.challenger.is_bot)

    def _get_queue_seconds(self, challenge_id: str) -> float:
        return time.monotonic() - self._queue[challenge_id][1]

    def _list_reservations(self) -> list[SlotReservation]:
        return [item for item in self._slots.reservations if not item.is_outgoing]

    def _find_rejection(self, challenge: Challenge) -> Rejection | None:
        context, challenger = self._context, challenge.challenger
        settings, chess960 = context.config.challenges, context.config.engine.chess960
        if rejection := find_rejection(challenge, settings, allow_chess960=chess960):
            return rejection
        if not context.is_accepting_games:
            return Rejection("later", "stopping" if context.is_stopping else "paused")
        if limit := context.find_exceeded_limit(challenger.id or "", is_bot=challenger.is_bot):
            return Rejection("later", limit)
        return None

    def _has_free_slot(self, challenge: Challenge) -> bool:
        config = self._context.config
        if challenge.is_correspondence:
            game_count = self._slots.count_correspondence_games()
            return game_count < config.challenges.max_correspondence_games
        return self._slots.count_free(config, for_bot=challenge.challenger.is_bot) > 0

    def _find_reason_not_to_queue(
        self, challenge: Challenge, waiting_challengers: set[str | None]
    ) -> str | None:
        config = self._context.config
        if challenge.is_correspondence:
            return "challenges.max_correspondence_games"
        if challenge.challenger.is_bot and config.bot_slot_count == 0:
            return "challenges.slots_for_humans"
        if challenge.challenger.id in waiting_challengers:
            return "the challenger is already in the queue"
        if len(waiting_challengers) >= config.challenges.queue_size:
            return "challenges.queue_size"
        if self._get_queue_seconds(challenge.id) >= config.challenges.queue_timeout_seconds:
            return "challenges.queue_timeout_seconds"
        return None

    def _decline_challenge(self, challenge: Challenge, rejection: Rejection) -> None:
        self._queue.pop(challenge.id, None)
        log.info("challenge declined", **_get_log_fields(challenge), **rejection._asdict())
        request = partial(self._client.decline_challenge, challenge.id, rejection.reason)
        self._decline_queue.enqueue(request)

    def _accept_challenge(self, challenge: Challenge) -> None:
        self._queue.pop(challenge.id, None)
        reservation = SlotReservation(
            challenge_id=challenge.id,
            opponent_id=challenge.challenger.id or "",
            is_bot=challenge.challenger.is_bot,
            clock=challenge.clock,
            is_correspondence=challenge.is_correspondence,
        )
        self._slots.reservations.append(reservation)
        log.info("accepting challenge", **_get_log_fields(challenge))
        self._tasks.start(reservation, self._hold_reservation(challenge, reservation))

    async def _hold_reservation(self, challenge: Challenge, reservation: SlotReservation) -> None:
        """Cancelled when the game starts."""
        if timeout := await self._send_accept(challenge):
            await asyncio.sleep(timeout)
            await self._start_game_if_running(challenge.id)
        if reservation in self._slots.reservations:
            self._release_reservation(reservation)

    async def _start_game_if_running(self, game_id: str) -> None:
        """If its `gameStart` was lost, the game would later be aborted for lack of a slot."""
        for _ in range(MAX_LOOKUP_ATTEMPTS):
            try:
                for game in await self._client.list_ongoing_games():
                    if game.id == game_id:
                        self._start_game(game)
                return
            except LichessError as error:
                log.warning("ongoing games not listed", cause=str(error))
            await asyncio.sleep(self._timeouts.accept_retry_delay)

    async def _send_accept(self, challenge: Challenge) -> float:
        """Return how long to wait for the game to start."""
        timeout = 0.0
        for _ in range(MAX_ACCEPT_ATTEMPTS):
            try:
                await self._client.accept_challenge(challenge.id)
                return self._timeouts.game_start_timeout
            except LichessError as error:
                log.warning("accept failed", **_get_log_fields(challenge), cause=str(error))
                if error.bot_limit_seconds:
                    self._matchmaker.record_rate_limit(error)
                    self._decline_challenge(challenge, Rejection("later", "100 bot games a day"))
                if not error.may_have_succeeded:
                    break
                timeout = self._timeouts.unconfirmed_accept_timeout
            await asyncio.sleep(self._timeouts.accept_retry_delay)
        return timeout

    def _release_reservation(self, reservation: SlotReservation) -> None:
        self._slots.reservations.remove(reservation)
        self._tasks.cancel(reservation)
        self._context.request_update()


def _get_log_fields(challenge: Challenge) -> dict[str, object]:
    return {
        "challenge": challenge.id,
        "opponent": challenge.challenger.display_name,
        "opponent_rating": challenge.challenger.rating,
        "clock": str(challenge.clock or challenge.speed),
        "rated": challenge.rated,
    }
