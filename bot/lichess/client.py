"""The bot's Lichess requests as coroutines. berserk runs on worker threads, under a deadline."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Literal, cast
from urllib.parse import quote

import structlog
from pydantic import ValidationError

from bot.concurrency import post_to_loop
from bot.lichess.connection import Connection
from bot.lichess.conventions import Clock
from bot.lichess.errors import LichessError, translate_errors
from bot.lichess.events import (
    ACCOUNT_EVENTS,
    GAME_EVENTS,
    Event,
    GameFull,
    StreamOpened,
    parse_event,
)
from bot.lichess.schemas import Account, Arena, Challenge, GameExport, GameSummary, Schema
from bot.timeouts import Timeouts
from common.errors import format_validation_error

log = structlog.get_logger()

MAX_ONLINE_BOTS = 512
MAX_ONGOING_GAMES = 50
MAX_IDLE_CONNECTIONS = 8
MAX_QUEUE_SIZE = 200

type OfferType = Literal["draw", "takeback"]
type EventHandler = Callable[[Event], None]
type QueuedRequest = Callable[[], Awaitable[None]]


class LichessClient:
    """Every coroutine raises LichessError on failure, and none retries."""

    def __init__(self, url: str, token: str, timeouts: Timeouts) -> None:
        self.url = url
        self.timeouts = timeouts
        self.user_agent = f"Oneply/{version('oneply')}"
        self._token = token
        self._idle_connections: list[Connection] = []

    async def get_account(self) -> Account:
        return await self._request(lambda http: Account.model_validate(http.api.account.get()))

    async def get_token_scopes(self) -> list[str] | None:
        """Return None if the token is invalid."""

        def get_scopes(http: Connection) -> list[str] | None:
            details = http.api.oauth.test_tokens(self._token).get(self._token)
            return str(details.get("scopes", "")).split(",") if details else None

        return await self._request(get_scopes)

    async def upgrade_to_bot(self) -> None:
        await self._request(lambda http: http.api.account.upgrade_to_bot())  # type: ignore[no-untyped-call]

    async def list_online_bots(self) -> list[Account]:
        return await self._request(
            lambda http: _parse_items(Account, http.api.bots.get_online_bots(MAX_ONLINE_BOTS)),
            self.timeouts.listing_timeout,
        )

    async def create_challenge(self, username: str, clock: Clock, *, rated: bool) -> Challenge:
        return await self._request(
            lambda http: Challenge.model_validate(
                http.api.challenges.create(_quote_segment(username), rated, *clock)
            )
        )

    async def accept_challenge(self, challenge_id: str) -> None:
        await self._request(lambda http: http.api.challenges.accept(_quote_segment(challenge_id)))

    async def decline_challenge(self, challenge_id: str, reason: str) -> None:
        await self._request(
            lambda http: http.api.challenges.decline(
                _quote_segment(challenge_id), cast(Any, reason)
            )
        )

    async def cancel_challenge(self, challenge_id: str) -> None:
        """If the challenge was just accepted, this aborts its game."""
        await self._request(lambda http: http.api.challenges.cancel(_quote_segment(challenge_id)))

    async def list_ongoing_games(self) -> list[GameSummary]:
        return await self._request(
            lambda http: _parse_items(GameSummary, http.api.games.get_ongoing(MAX_ONGOING_GAMES))
        )

    async def make_move(self, game_id: str, move: str, timeout: float) -> None:
        await self._request(lambda http: http.api.bots.make_move(game_id, move), timeout)

    async def abort_game(self, game_id: str) -> None:
        await self._request(lambda http: http.api.bots.abort_game(game_id))

    async def resign_game(self, game_id: str) -> None:
        """Before both sides have moved, Lichess aborts the game instead."""
        await self._request(lambda http: http.api.bots.resign_game(game_id))

    async def send_chat_message(self, game_id: str, room: str, text: str) -> None:
        is_spectator = room == "spectator"
        await self._request(lambda http: http.api.bots.post_message(game_id, text, is_spectator))

    # berserk has the next two only under /api/board, which rejects bots.
    async def send_offer(self, game_id: str, offer_type: OfferType, *, accept: bool) -> None:
        """With `accept`, make or accept the offer; otherwise decline it."""
        path = f"/api/bot/game/{game_id}/{offer_type}/{'yes' if accept else 'no'}"
        await self._request(lambda http: http.requestor.post(path))

    async def claim_victory(self, game_id: str) -> None:
        path = f"/api/bot/game/{game_id}/claim-victory"
        await self._request(lambda http: http.requestor.post(path))

    async def export_game(self, game_id: str) -> GameExport:
        return await self._request(
            lambda http: GameExport.model_validate(http.api.games.export(game_id, clocks=True))
        )

    async def export_games(self, user_id: str, since: float) -> list[GameExport]:
        """The games that were created after the Unix time `since`."""

        def export(http: Connection) -> list[GameExport]:
            games = http.api.games.export_by_player(
                _quote_segment(user_id), since=int(1000 * since), clocks=True
            )
            return _parse_items(GameExport, games)

        return await self._request(export, self.timeouts.backfill_timeout)

    async def get_arena(self, arena_id: str) -> Arena:
        return await self._request(
            lambda http: Arena.model_validate(http.api.tournaments.get_tournament(arena_id))
        )

    async def list_team_arenas(self, team_id: str) -> list[Arena]:
        return await self._request(
            lambda http: _parse_items(Arena, http.api.tournaments.arenas_by_team(team_id)),
            self.timeouts.listing_timeout,
        )

    async def join_arena(self, arena_id: str, team_id: str | None, password: str | None) -> None:
        if team_id or password:  # berserk puts these in the query; the API specifies the body.
            path, form = f"/api/tournament/{arena_id}/join", {"team": team_id, "password": password}
            await self._request(lambda http: http.requestor.post(path, data=form))
        else:
            await self._request(lambda http: http.api.tournaments.join_arena(arena_id))

    async def withdraw_from_arena(self, arena_id: str) -> None:
        await self._request(lambda http: http.api.tournaments.withdraw_arena(arena_id))

    async def stream_events(self, handle_event: EventHandler) -> None:
        """Call `handle_event` on the dispatcher for each event, until the stream ends."""
        await self._read_stream(
            lambda http: http.api.bots.stream_incoming_events(),
            ACCOUNT_EVENTS,
            StreamOpened,
            handle_event,
        )

    async def stream_game(self, game_id: str, handle_event: EventHandler) -> None:
        await self._read_stream(
            lambda http: http.api.bots.stream_game_state(game_id),
            GAME_EVENTS,
            GameFull,
            handle_event,
        )

    def close(self) -> None:
        """Close the idle connections. The client remains usable."""
        while self._idle_connections:
            self._idle_connections.pop().close()

    def _open_connection(self) -> Connection:
        return Connection(self.url, self._token, self.user_agent, self.timeouts.stream_read_timeout)

    def _call_api[T](self, function: Callable[[Connection], T], connection: Connection) -> T:
        """Runs on the connection's worker."""
        with translate_errors(self._token):
            return function(connection)

    def _request[T](
        self, function: Callable[[Connection], T], timeout: float | None = None
    ) -> asyncio.Future[T]:
        """If the caller is cancelled, the request still completes and its connection is reused."""
        timeout = timeout or self.timeouts.request_timeout
        loop = asyncio.get_running_loop()
        idle_connections = self._idle_connections
        connection = idle_connections.pop() if idle_connections else self._open_connection()
        response = connection.worker.submit(self._call_api, function, connection)
        result: asyncio.Future[T] = loop.create_future()

        def handle_timeout() -> None:
            connection.close()
            if not result.done():
                result.set_exception(LichessError(f"no complete response within {timeout:g} s"))

        def handle_response(_: object) -> None:
            timer.cancel()
            if len(idle_connections) >= MAX_IDLE_CONNECTIONS:
                connection.close()
            elif not connection.is_closed:
                idle_connections.append(connection)
            error = response.exception()
            if not result.done():
                result.set_exception(error) if error else result.set_result(response.result())

        timer = loop.call_later(timeout, handle_timeout)
        response.add_done_callback(handle_response)
        return result

    async def _read_stream(
        self,
        open_stream: Callable[[Connection], Iterable[object]],
        schemas: Mapping[str, type[Schema]],
        first_event_type: type,
        handle_event: EventHandler,
    ) -> None:
        """An event of `first_event_type` must arrive within `stream_open_timeout`."""
        loop, connection = asyncio.get_running_loop(), self._open_connection()
        timeout = self.timeouts.stream_open_timeout

        def deliver_event(event: Event) -> None:
            if connection.is_closed or deadline.expired():
                return
            if isinstance(event, first_event_type):
                deadline.reschedule(None)
            try:
                handle_event(event)
            except Exception:
                log.exception("event handler failed", event_type=type(event).__name__)

        def read_events(http: Connection) -> None:
            http.set_response_callback(lambda: post_to_loop(loop, deliver_event, StreamOpened()))
            for data in open_stream(http):
                if event := parse_event(data, schemas):
                    post_to_loop(loop, deliver_event, event)

        try:
            async with asyncio.timeout(timeout) as deadline:
                await connection.worker.submit(self._call_api, read_events, connection)
        except TimeoutError:
            raise LichessError(f"the stream did not start within {timeout:g} s") from None
        finally:
            connection.close()


def _parse_items[T: Schema](schema: type[T], items: Iterable[object]) -> list[T]:
    parsed_items = []
    for item in items:
        try:
            parsed_items.append(schema.model_validate(item))
        except ValidationError as error:
            cause = format_validation_error(error)
            log.warning("skipped a malformed list item", type=schema.__name__, cause=cause)
    return parsed_items


def _quote_segment(text: str) -> str:
    """Escape `text` as one path segment."""
    # A dot is escaped twice, because requests decodes one level and then resolves "..".
    return quote(text, safe="").replace(".", "%252E")


class RequestQueue:
    """A queue for requests whose failure is harmless: chat messages and declines.

    Sends one at a time, without retries, and backs off after a 429.
    """

    def __init__(self, name: str, timeouts: Timeouts) -> None:
        self._name, self._timeouts = name, timeouts
        self._requests: asyncio.Queue[QueuedRequest] = asyncio.Queue(MAX_QUEUE_SIZE)
        self._is_rate_limited = False

    def enqueue(self, request: QueuedRequest) -> None:
        with suppress(asyncio.QueueFull):
            self._requests.put_nowait(request)

    async def run(self) -> None:
        while True:
            request = await self._requests.get()
            try:
                await request()
            except LichessError as error:
                log.warning("request failed", request=self._name, cause=str(error))
                self._is_rate_limited = error.is_rate_limit
            self._requests.task_done()
            if self._is_rate_limited:
                await asyncio.sleep(self._timeouts.rate_limit_backoff)
                self._is_rate_limited = False

    async def drain(self) -> None:
        if not self._is_rate_limited:
            await self._requests.join()
