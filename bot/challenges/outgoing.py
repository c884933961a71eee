"""Sending challenges, and cancelling those that are unanswered or have lost their slot."""

import asyncio
import math
import random
from collections import deque
from collections.abc import Callable

import structlog

from bot.challenges.context import ChallengeContext, SlotReservation
from bot.challenges.matchmaker import Matchmaker
from bot.concurrency import TaskRegistry
from bot.lichess.conventions import Clock, parse_clock
from bot.lichess.errors import LichessError
from bot.lichess.schemas import Challenge, GameSummary
from bot.status import ChallengeStatus
from common.errors import OneplyError

log = structlog.get_logger()

MAX_CANCEL_ATTEMPTS = 3


class OutgoingChallengeManager:
    def __init__(
        self,
        context: ChallengeContext,
        matchmaker: Matchmaker,
        get_model_name: Callable[[], str],
        start_game: Callable[[GameSummary], None],
    ) -> None:
        self._context, self._matchmaker = context, matchmaker
        self._get_model_name, self._start_game = get_model_name, start_game
        self._client, self._timeouts = context.client, context.client.timeouts
        self._slots = context.slots
        self._tasks = TaskRegistry()
        self._requested_challenges: deque[tuple[str, Clock]] = deque()
        self._cancelling: set[SlotReservation] = set()

    async def challenge_user(self, user_id: str, clock: Clock | None) -> str:
        """Challenge now, or as soon as a slot is free. Return a message for the operator."""
        if self._context.is_stopping:
            raise OneplyError("The bot is stopping.")
        if user_id == self._context.account_id:
            raise OneplyError(f"{user_id} is the bot's own account.")
        clock = clock or self._select_clock()
        if self._slots.count_free(self._context.config) <= 0:
            self._requested_challenges.append((user_id, clock))
            return f"No slot is free. {user_id} will be challenged to {clock} when one is."
        reservation = self._reserve_slot(user_id, clock, is_manual=True)
        if error := await self._create_challenge(reservation, clock):
            raise OneplyError(f"The challenge to {user_id} failed: {error}")
        return f"Challenged {user_id} to {clock}."

    def handle_own_challenge(self, challenge: Challenge) -> None:
        """The event stream repeats the account's own challenges, whoever created them."""
        if reservation := self._find_reservation(challenge.id, challenge.recipient.id):
            reservation.challenge_id = challenge.id
        elif not challenge.is_correspondence:  # The response was lost, or another client sent it.
            reservation = self._reserve_slot(challenge.recipient.id or "", challenge.clock)
            reservation.challenge_id = challenge.id
            self._tasks.start(reservation, self._cancel_after_timeout(reservation))

    def handle_rejection(self, challenge: Challenge) -> None:
        """The challenge was declined or cancelled."""
        if reservation := self._find_reservation(challenge.id, challenge.recipient.id):
            if reservation not in self._cancelling:
                log.info(
                    "our challenge was declined",
                    opponent=reservation.opponent_id,
                    reason=challenge.decline_reason,
                )
                self._matchmaker.start_cooldown(reservation.opponent_id, challenge.decline_reason)
            self._release_reservation(reservation)

    def claim_reservation(self, game_id: str, opponent_id: str | None) -> SlotReservation | None:
        if reservation := self._find_reservation(game_id, opponent_id):
            self._release_reservation(reservation)
        return reservation

    def update_challenges(self, *, is_online: bool) -> float:
        """Send or cancel challenges. Return the seconds until the next one may be due."""
        context = self._context
        if context.is_stopping:
            self._requested_challenges.clear()
        for reservation in self._list_reservations():
            is_pending = reservation in self._tasks and reservation not in self._cancelling
            if is_pending and self._should_cancel(reservation):
                self._cancelling.add(reservation)
                self._tasks.start(reservation, self._cancel_challenge(reservation))
        if not is_online:
            return math.inf
        while self._requested_challenges and self._slots.count_free(context.config) > 0:
            user_id, clock = self._requested_challenges.popleft()
            reservation = self._reserve_slot(user_id, clock, is_manual=True)
            self._tasks.start(object(), self._create_challenge(reservation, clock))
        if "matchmaking" in self._tasks or not self._can_start_match():
            return self._timeouts.quota_check_interval
        if (delay := self._matchmaker.get_delay()) > 0:
            return delay
        self._tasks.start("matchmaking", self._find_match())
        return math.inf

    def get_status(self) -> list[ChallengeStatus]:
        sent = [
            (item.challenge_id, item.opponent_id, item.is_bot, item.clock)
            for item in self._list_reservations()
        ]
        unsent = [(None, user_id, False, clock) for user_id, clock in self._requested_challenges]
        return [
            ChallengeStatus(
                id=key, opponent=user, is_bot=is_bot, clock=str(clock) if clock else None
            )
            for key, user, is_bot, clock in [*sent, *unsent]
        ]

    def _list_reservations(self) -> list[SlotReservation]:
        return [item for item in self._slots.reservations if item.is_outgoing]

    def _find_reservation(self, challenge_id: str, user_id: str | None) -> SlotReservation | None:
        """An event can arrive before the response that gives the challenge's id."""
        for item in self._list_reservations():
            is_unidentified = item.challenge_id is None and item.opponent_id == user_id
            if item.challenge_id == challenge_id or is_unidentified:
                return item
        return None

    def _should_cancel(self, reservation: SlotReservation) -> bool:
        context = self._context
        if context.is_stopping or self._slots.count_free(context.config) < 0:
            return True
        return not reservation.is_manual and (context.is_paused or bool(self._slots.arena_ids))

    def _can_start_match(self) -> bool:
        return (
            not self._list_reservations()
            and self._slots.count_free(self._context.config, for_bot=True) > 0
            and not self._matchmaker.get_pause_reason()
        )

    def _select_clock(self) -> Clock:
        return parse_clock(random.choice(self._context.config.matchmaking.clocks))

    async def _find_match(self) -> None:
        clock = self._select_clock()
        self._matchmaker.record_attempt()
        try:
            bots = await self._client.list_online_bots()
            if not self._can_start_match():
                return
            rating_range = self._matchmaker.compute_rating_range(
                clock.speed, self._get_model_name()
            )
            if user_id := self._matchmaker.select_opponent(bots, clock.speed, rating_range):
                await self._create_challenge(self._reserve_slot(user_id, clock), clock)
            else:
                log.info("no eligible bot is online", speed=clock.speed, rating_range=rating_range)
        except LichessError as error:
            log.warning("online bots not listed", cause=str(error))
            self._matchmaker.record_rate_limit(error)
        finally:
            self._context.request_update()

    def _reserve_slot(
        self, user_id: str, clock: Clock | None, *, is_manual: bool = False
    ) -> SlotReservation:
        reservation = SlotReservation(
            challenge_id=None,
            opponent_id=user_id,
            is_bot=not is_manual,
            clock=clock,
            is_outgoing=True,
            is_manual=is_manual,
        )
        self._slots.reservations.append(reservation)
        return reservation

    async def _create_challenge(
        self, reservation: SlotReservation, clock: Clock
    ) -> LichessError | None:
        user_id, rated = reservation.opponent_id, self._context.config.matchmaking.rated
        log.info("challenging", opponent=user_id, clock=str(clock), rated=rated)
        self._matchmaker.record_challenge()
        failure = None
        try:
            challenge = await self._client.create_challenge(user_id, clock, rated=rated)
            reservation.challenge_id = challenge.id
            reservation.is_bot |= challenge.recipient.is_bot
        except LichessError as error:
            log.warning("challenge failed", opponent=user_id, cause=str(error))
            self._matchmaker.record_failure(error, user_id)
            failure = error
        if reservation in self._slots.reservations:
            if reservation.challenge_id:
                self._tasks.start(reservation, self._cancel_after_timeout(reservation))
            else:
                self._release_reservation(reservation)
        self._context.request_update()
        return failure

    async def _cancel_after_timeout(self, reservation: SlotReservation) -> None:
        """Lichess would allow the challenge to be accepted for three hours."""
        timeouts = self._timeouts
        await asyncio.sleep(
            timeouts.manual_challenge_timeout
            if reservation.is_manual
            else timeouts.challenge_timeout
        )
        self._cancelling.add(reservation)
        await self._cancel_challenge(reservation, is_unanswered=True)

    async def _cancel_challenge(
        self, reservation: SlotReservation, *, is_unanswered: bool = False
    ) -> None:
        """Cancelling an accepted challenge aborts its game, and `gameStart` may be delayed.

        So each attempt first checks the ongoing games, and nothing is cancelled without that check.
        """
        challenge_id = reservation.challenge_id or ""
        for _ in range(MAX_CANCEL_ATTEMPTS):
            try:
                for game in await self._client.list_ongoing_games():
                    if game.id == challenge_id:
                        self._start_game(game)
                        self._release_reservation(reservation)
                        return
                log.info("cancelling challenge", opponent=reservation.opponent_id)
                if is_unanswered:
                    self._matchmaker.start_cooldown(reservation.opponent_id, "unanswered")
                await self._client.cancel_challenge(challenge_id)
                break
            except LichessError as error:
                log.warning("cancel failed", challenge=challenge_id, cause=str(error))
                if not error.is_retryable:
                    break
            await asyncio.sleep(self._timeouts.cancel_retry_delay)
        self._release_reservation(reservation)

    def _release_reservation(self, reservation: SlotReservation) -> None:
        if reservation in self._slots.reservations:
            self._slots.reservations.remove(reservation)
        self._cancelling.discard(reservation)
        self._tasks.cancel(reservation)
        self._context.request_update()
