"""The dispatcher: an event loop that owns all state, routes events and decides when to exit."""

import asyncio
import datetime
import math
import socket
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import structlog

from bot.challenges.arenas import ArenaManager
from bot.challenges.context import ChallengeContext, Slots
from bot.challenges.incoming import IncomingChallengeManager
from bot.challenges.matchmaker import Matchmaker
from bot.challenges.outgoing import OutgoingChallengeManager
from bot.concurrency import TaskRegistry, wait_for_event
from bot.control import ControlRequestHandler, serve_requests
from bot.game.context import GameContext, GameObserver, MoveRateLimiter
from bot.game.engine_supervisor import EngineSupervisor
from bot.game.manager import GameManager
from bot.game.session import GameSession
from bot.lichess import events
from bot.lichess.authentication import TOKEN_REJECTED_MESSAGE
from bot.lichess.client import LichessClient, RequestQueue
from bot.lichess.conventions import UNPLAYED_STATUSES
from bot.lichess.errors import LichessError
from bot.lichess.schemas import Account, GameSummary
from bot.lichess.stream_reader import EventStreamBackoff, read_with_reconnect
from bot.settings import Config
from bot.status import BotStatus, DailyResults, RatingStatus
from bot.storage.data_directory import DataDirectory
from bot.timeouts import RateLimits
from common.errors import OneplyError

log = structlog.get_logger()


class Bot:
    """Construct it before the event loop starts, and call its methods only on that loop."""

    def __init__(
        self,
        config: Config,
        client: LichessClient,
        account: Account,
        supervisor: EngineSupervisor,
        *,
        load_config: Callable[[], Config],
        rate_limits: RateLimits,
        observer: GameObserver,
        game_limit: float = math.inf,
    ) -> None:
        self._client, self._timeouts, self._account = client, client.timeouts, account
        self._supervisor = supervisor
        self._sessions: dict[str, GameSession] = {}
        self._update_requested = asyncio.Event()
        self._tasks = TaskRegistry()
        self._storage = DataDirectory(
            config.data_dir,
            account.id,
            client,
            active_game_ids=self._sessions,
            on_record=observer.on_record,
        )
        self._slots = Slots(self._sessions, game_limit)
        self._context = ChallengeContext(
            account_id=account.id,
            config=config,
            client=client,
            rate_limits=rate_limits,
            state_store=self._storage.state_store,
            slots=self._slots,
            request_update=self._update_requested.set,
        )
        self._game_context = GameContext(
            account_id=account.id,
            settings=config.game,
            client=client,
            supervisor=supervisor,
            rate_limiter=MoveRateLimiter(rate_limits),
            chat_queue=RequestQueue("chat", client.timeouts),
            observer=observer,
            on_slot_change=self._update_requested.set,
            on_fatal_error=self._handle_fatal_error,
        )
        self._games = GameManager(
            self._game_context, self._storage, self._sessions, self._handle_game_end
        )
        self._decline_queue = RequestQueue("decline", client.timeouts)
        self._matchmaker = Matchmaker(self._context)
        self._incoming = IncomingChallengeManager(
            self._context, self._matchmaker, self._decline_queue, self._start_game
        )
        self._outgoing = OutgoingChallengeManager(
            self._context, self._matchmaker, lambda: supervisor.engine.model_name, self._start_game
        )
        self._arenas = ArenaManager(self._context)
        self.control = ControlRequestHandler(
            self._context,
            self._game_context,
            outgoing=self._outgoing,
            arenas=self._arenas,
            load_config=load_config,
            get_status=self.get_status,
            stop_bot=self.stop,
        )
        self._event_stream_backoff = EventStreamBackoff(client.timeouts, rate_limits)
        self._connected_at: float | None = None
        self._started_at = time.time()
        self._fatal_error: str | None = None
        self._is_token_revoked = False

    async def run(self, control_socket: socket.socket | None = None) -> None:
        """Play until stopped or `game_limit` is reached, and every real-time game has ended."""
        if not self._account.bio.strip():
            log.warning(
                "The account has no bio, so Lichess does not list it among the online bots and "
                f"other bots will not find it. Write one at {self._client.url}/account/profile."
            )
        for warning in self._context.config.list_warnings():
            log.warning(warning)
        self._storage.sync_worker.store_ratings(self._account)
        self._storage.sync_worker.request_backfill()
        self._tasks.start("events", self._read_event_stream())
        self._tasks.start("ongoing games", self._poll_ongoing_games())
        self._tasks.start("chat", self._game_context.chat_queue.run())
        self._tasks.start("declines", self._decline_queue.run())
        if control_socket:
            self._tasks.start("control", serve_requests(control_socket, self.control))
        try:
            while True:
                timeout = self._update_managers()
                if await self._is_ready_to_exit():
                    break
                await wait_for_event(self._update_requested, timeout)
        finally:
            await self._shut_down()
        if self._fatal_error:
            raise OneplyError(self._fatal_error)

    def stop(self) -> None:
        """Take no new games, and exit when the running ones have ended."""
        if not self._context.is_stopping and self._slots.count_real_time_games():
            log.warning("finishing the running games; a second Ctrl-C or SIGTERM exits at once")
        self._context.is_stopping = True
        self._update_requested.set()

    def request_reload(self) -> None:
        async def reload_config() -> None:
            with suppress(OneplyError):  # It has been logged.
                await self.control.reload_config()

        self._tasks.start(object(), reload_config())

    def get_status(self) -> BotStatus:
        midnight = datetime.datetime.combine(datetime.datetime.now().astimezone(), datetime.time())
        records = self._storage.game_log.list_records_since(midnight.astimezone())
        results = Counter(record.result for record in records)
        return BotStatus(
            account=self._account.username or self._account.id,
            online=self._connected_at is not None,
            paused=self._context.is_paused,
            stopping=self._context.is_stopping,
            engine=str(self._supervisor.engine),
            started_at=self._started_at,
            taken_at=time.time(),
            concurrency=self._context.config.lichess.concurrency,
            matchmaking=self._matchmaker.get_pause_reason() or "on",
            games=[game.get_status() for game in self._sessions.values() if not game.final_status],
            queue=self._incoming.get_queue_status(),
            outgoing_challenges=self._outgoing.get_status(),
            arenas=self._arenas.get_status(),
            quotas=self._matchmaker.get_quotas(),
            today=DailyResults(
                wins=results["win"],
                draws=results["draw"],
                losses=results["loss"],
                rating_diff=sum(record.rating_diff or 0 for record in records),
            ),
            ratings={
                speed: RatingStatus(rating=rating.rating, provisional=rating.provisional)
                for speed, rating in self._storage.state_store.state.ratings.items()
            },
        )

    def _update_managers(self) -> float | None:
        """Offer the free slots in order of priority. Return the seconds to the next deadline."""
        replay_seconds = math.inf
        if self._connected_at is not None:
            replay_end = self._connected_at + self._timeouts.stream_replay_delay
            replay_seconds = replay_end - time.monotonic()
        try:
            timeout = min(
                replay_seconds if replay_seconds > 0 else math.inf,
                self._arenas.update_arenas(),
                self._incoming.update_queue(),
                self._outgoing.update_challenges(is_online=replay_seconds <= 0),
            )
        except Exception:  # The running games must not end because of it.
            log.exception("update failed")
            return self._timeouts.max_backoff
        return None if timeout == math.inf else timeout

    async def _is_ready_to_exit(self) -> bool:
        if self._is_token_revoked:  # No game can be continued; the journals remain.
            return True
        if not self._is_idle_and_stopping():
            return False
        if self._arenas.has_withdrawn:  # Lichess may have paired the bot just before that.
            await self._start_missing_sessions()
        return self._is_idle_and_stopping()

    def _is_idle_and_stopping(self) -> bool:
        return self._context.is_stopping and not (
            any(
                session.final_status or not session.state.is_correspondence
                for session in self._sessions.values()
            )
            or self._slots.reservations
            or self._arenas.has_pending_withdrawal
        )

    async def _shut_down(self) -> None:
        """Correspondence games keep their journals, and resume at the next start."""
        self._tasks.cancel("events")
        self._tasks.cancel("ongoing games")
        self._connected_at = None
        self._games.close()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._timeouts.shutdown_timeout):
                await asyncio.gather(
                    self._storage.sync_worker.close(),
                    self._game_context.chat_queue.drain(),
                    self._decline_queue.drain(),
                )
        self._tasks.cancel_all()
        await self._storage.close()
        self._client.close()

    async def _read_event_stream(self) -> None:
        async def read_stream() -> None:
            try:
                await self._client.stream_events(self._handle_event)
            finally:
                self._connected_at = None
                self._tasks.cancel("heartbeat")

        def get_delay(error: LichessError | None, failure_count: int) -> float | None:
            if error and error.status == 401:
                self._handle_fatal_error(TOKEN_REJECTED_MESSAGE)
                return None
            return self._event_stream_backoff.get_delay(error, failure_count)

        await read_with_reconnect("events", read_stream, get_delay, self._timeouts)

    def _handle_event(self, event: events.Event) -> None:
        self._update_requested.set()
        match event:
            case events.StreamOpened():
                log.info("online", account=self._account.id, engine=str(self._supervisor.engine))
                self._connected_at = time.monotonic()
                self._tasks.start("heartbeat", self._write_heartbeats())
                self._storage.sync_worker.request_backfill()
            case events.ChallengeCreated(challenge=challenge):
                if self._games.is_known(challenge.id):  # The game has overtaken its challenge.
                    return
                if challenge.challenger.id == self._account.id:
                    self._outgoing.handle_own_challenge(challenge)
                else:
                    self._incoming.handle_challenge(challenge)
            case events.ChallengeCanceled() | events.ChallengeDeclined():
                self._incoming.handle_cancellation(event.challenge.id)
                self._outgoing.handle_rejection(event.challenge)
            case events.GameStarted():
                self._start_game(event.game)
            case events.GameFinished():
                self._games.handle_game_finish(event.game)
            case events.MalformedEvent():
                log.warning("ignoring a malformed event", type=event.type, cause=event.cause)

    def _start_game(self, summary: GameSummary) -> None:
        if not self._games.needs_session(summary.id):
            return
        opponent, reservation = summary.opponent, None
        if summary.arena_id:
            self._arenas.handle_arena_game(summary.arena_id)
        else:
            reservation = self._outgoing.claim_reservation(summary.id, opponent.id)
            reservation = reservation or self._incoming.claim_reservation(summary.id, opponent.id)
        free_count = self._slots.count_free(self._context.config, ignore_outgoing=True)
        has_free_slot = free_count > 0 and not self._context.is_stopping
        self._games.start_session(
            summary, has_slot=bool(reservation or summary.has_moved or has_free_slot)
        )
        if not summary.has_moved:
            self._matchmaker.record_game(
                summary.id,
                None if summary.arena_id else opponent.id,
                is_bot=opponent.is_bot or bool(reservation and reservation.is_bot),
            )
        self._update_requested.set()

    def _handle_game_end(self, session: GameSession, is_first_end: bool) -> None:
        state = session.state
        if session.has_result and is_first_end:
            self._slots.games_remaining -= 1
            if self._slots.games_remaining <= 0:
                self.stop()
        if session.final_status in UNPLAYED_STATUSES and state.opponent.id and not state.arena_id:
            self._matchmaker.start_cooldown(state.opponent.id, "aborted")
        self._update_requested.set()

    def _handle_fatal_error(self, message: str) -> None:
        self._fatal_error = message
        self.stop()

    async def _poll_ongoing_games(self) -> None:
        """Detects the events that a stream has lost without closing."""
        while True:
            await asyncio.sleep(self._timeouts.ongoing_games_interval)
            await self._start_missing_sessions()

    async def _start_missing_sessions(self) -> None:
        try:
            for summary in await self._games.list_games_without_session():
                self._start_game(summary)
        except LichessError as error:
            log.warning("ongoing games not listed", cause=str(error))
            with suppress(LichessError):
                if error.status == 401 and await self._client.get_token_scopes() is None:
                    self._is_token_revoked = True
                    self._handle_fatal_error(TOKEN_REJECTED_MESSAGE)

    async def _write_heartbeats(self) -> None:
        while True:
            await self._storage.touch_heartbeat()
            await asyncio.sleep(self._timeouts.heartbeat_interval)
