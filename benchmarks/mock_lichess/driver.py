"""Driving a local server from another thread: challenges, faults and a record of requests."""

import asyncio
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import chess
from aiohttp import web
from aiohttp.typedefs import Handler

from benchmarks.mock_lichess.arenas import ArenaApi, ServerArena
from benchmarks.mock_lichess.faults import Fault
from bot.local_server.game import ServerChallenge, ServerGame
from bot.local_server.server import LocalLichessServer, build_ok_response
from bot.local_server.state import ServerState
from bot.local_server.users import Json, User

type EventFilter = Callable[[str, Json | None], object]


class RecordedRequest(NamedTuple):
    received_at: float
    path: str
    body: str


@dataclass
class _InjectedFault:
    path_pattern: str
    fault: Fault
    remaining_count: float


class ServerDriver:
    def __init__(self, account: User, keep_alive_seconds: float = 7) -> None:
        self.requests: list[RecordedRequest] = []
        self._faults: list[_InjectedFault] = []
        self.state = ServerState(account, [])
        self.arena_api = ArenaApi(self.state)
        routes = [
            *self.arena_api.build_routes(),
            web.get("/api/users/status", self._get_user_statuses),  # For lichess-bot.
            web.post("/api/bot/account/upgrade", self._upgrade_account),
        ]
        self.server = LocalLichessServer(
            self.state,
            routes=routes,
            middlewares=[self._intercept_request],
            keep_alive_seconds=keep_alive_seconds,
        )

    def run_on_server_loop[**P, T](
        self, function: Callable[P, T], *arguments: P.args, **keywords: P.kwargs
    ) -> T:
        async def call_function() -> T:
            return function(*arguments, **keywords)

        return asyncio.run_coroutine_threadsafe(call_function(), self.server.loop).result()

    def inject_fault(self, path_pattern: str, fault: Fault, count: float = 1) -> None:
        """Apply `fault` to the next `count` requests whose path matches `path_pattern`."""
        self._faults.append(_InjectedFault(path_pattern, fault, count))

    def has_pending_fault(self, path_pattern: str) -> bool:
        return any(injected.path_pattern == path_pattern for injected in list(self._faults))

    def clear_faults(self) -> None:
        self._faults.clear()

    def drop_events(self, should_drop: EventFilter) -> None:
        """`should_drop` receives the stream's name and the event, which it may also modify."""
        publish_event = self.state.publish_event

        def publish_unless_dropped(stream_name: str, event: Json | None) -> None:
            if not should_drop(stream_name, event):
                publish_event(stream_name, event)

        self.state.publish_event = publish_unless_dropped  # type: ignore[method-assign]

    def publish_event(self, stream_name: str, event: Json | None) -> None:
        self.run_on_server_loop(self.state.publish_event, stream_name, event)

    def find_requests(self, path_pattern: str) -> list[RecordedRequest]:
        return [request for request in self.requests if re.search(path_pattern, request.path)]

    def add_users(self, *users: User) -> None:
        self.state.users.update({user.id: user for user in users})

    def add_arena(
        self, opponent: User | None = None, starts_in: float = 0, **fields: Any
    ) -> ServerArena:
        arena = ServerArena(
            opponent=opponent or User("Rival"), starts_at=time.time() + starts_in, **fields
        )
        self.run_on_server_loop(self.arena_api.add_arena, arena)
        return arena

    def send_challenge(self, challenger: User | None = None, **terms: Any) -> str:
        """Return its id. By default it is from a human who takes Black and never moves."""
        challenge = self._build_challenge(challenger, terms)
        self.run_on_server_loop(self.state.add_challenge, challenge)
        return challenge.id

    def start_unannounced_game(self, opponent: User | None = None, **terms: Any) -> ServerGame:
        """Start a game without a challenge."""
        return self.run_on_server_loop(
            self.state.start_game, self._build_challenge(opponent, terms)
        )

    def close(self) -> None:
        self.server.close()

    def _build_challenge(self, challenger: User | None, terms: dict[str, Any]) -> ServerChallenge:
        terms.setdefault("challenger_color", chess.BLACK)
        return ServerChallenge(
            challenger=challenger or User("Ann", is_bot=False),
            recipient=self.state.account,
            **terms,
        )

    async def _get_user_statuses(self, _: web.Request) -> web.Response:
        return web.json_response([self.state.account.serialize_player() | {"online": True}])

    async def _upgrade_account(self, _: web.Request) -> web.Response:
        self.state.account.is_bot, self.state.account.allows_takebacks = True, False
        return build_ok_response()

    @web.middleware
    async def _intercept_request(
        self, request: web.Request, handler: Handler
    ) -> web.StreamResponse:
        self.requests.append(RecordedRequest(time.monotonic(), request.path, await request.text()))
        for injected in self._faults:
            if re.search(injected.path_pattern, request.path):
                injected.remaining_count -= 1
                if not injected.remaining_count:
                    self._faults.remove(injected)
                return await injected.fault(request, handler)
        return await handler(request)
