"""The Bot API over HTTP, in front of a `ServerState`."""

import asyncio
import json
import secrets
import socket
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

import chess.pgn
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from bot.local_server.game import HttpError, ServerChallenge
from bot.local_server.state import EVENT_STREAM, ServerState

NDJSON_CONTENT_TYPE = "application/x-ndjson"
MAX_ONLINE_BOTS = 512
MAX_ONGOING_GAMES = 50


class LocalLichessServer:
    """Listens on a free loopback port, on a thread of its own, until it is closed."""

    def __init__(
        self,
        state: ServerState,
        *,
        routes: Sequence[web.RouteDef] = (),
        middlewares: Sequence[Middleware] = (),
        keep_alive_seconds: float = 7,
    ) -> None:
        """`routes` adds endpoints, and `middlewares` see each request before its authorization."""
        self.state = state
        self.token = f"lip_{secrets.token_hex(10)}"
        self.scopes = "bot:play"
        self._keep_alive_seconds = keep_alive_seconds
        app = web.Application(middlewares=[*middlewares, self._authorize_request])
        app.add_routes([*self._build_routes(), *routes])
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self.loop = asyncio.SelectorEventLoop()
        self.loop.run_until_complete(self._runner.setup())
        self.loop.run_until_complete(web.SockSite(self._runner, self._listener).start())
        self._thread = threading.Thread(target=self.loop.run_forever, name="server", daemon=True)
        self._thread.start()

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._shut_down(), self.loop).result()
        self.loop.call_soon_threadsafe(self.loop.stop)
        self._thread.join()
        self.loop.close()

    async def _shut_down(self) -> None:
        # asyncio leaks a connection that it accepts in the iteration in which its server closes.
        self.loop.remove_reader(self._listener)
        await asyncio.sleep(0)
        await self._runner.cleanup()

    def _build_routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/token/test", self._test_token),
            web.get("/api/account", self._get_account),
            web.get("/api/account/playing", self._list_ongoing_games),
            web.get("/api/stream/event", self._serve_stream),
            web.get("/api/bot/game/stream/{id}", self._serve_stream),
            web.post("/api/bot/game/{id}/{action:.+}", self._handle_game_action),
            web.post("/api/challenge/{user}", self._create_challenge),
            web.post("/api/challenge/{id}/{action}", self._handle_challenge_action),
            web.get("/api/bot/online", self._list_online_bots),
            web.get("/api/games/user/{user}", self._export_games),
            web.get("/game/export/{id}", self._export_game),
        ]

    @web.middleware
    async def _authorize_request(
        self, request: web.Request, handler: Handler
    ) -> web.StreamResponse:
        try:
            is_authorized = request.headers.get("Authorization") == f"Bearer {self.token}"
            if not is_authorized and request.path != "/api/token/test":
                raise HttpError(401, "No such token")
            return await handler(request)
        except HttpError as error:
            return web.json_response({"error": str(error)}, status=error.status)

    async def _test_token(self, request: web.Request) -> web.Response:
        token = await request.text()
        details = {"userId": self.state.account.id, "scopes": self.scopes, "expires": None}
        return web.json_response({token: details if token == self.token else None})

    async def _get_account(self, _: web.Request) -> web.Response:
        return web.json_response(self.state.account.serialize_profile())

    async def _list_ongoing_games(self, request: web.Request) -> web.Response:
        count = min(int(request.query.get("nb", 9)), MAX_ONGOING_GAMES)
        games = self.state.list_running_games()[:count]
        summaries = [game.serialize_summary(self.state.account) for game in games]
        return web.json_response({"nowPlaying": summaries})

    async def _serve_stream(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info.get("id", EVENT_STREAM)
        queue = self.state.open_stream(name)
        response = web.StreamResponse(headers={"Content-Type": NDJSON_CONTENT_TYPE})
        try:
            with suppress(ConnectionError):
                await response.prepare(request)
                while True:
                    line = ""
                    with suppress(TimeoutError):
                        async with asyncio.timeout(self._keep_alive_seconds):
                            if (event := await queue.get()) is None:
                                break
                            line = json.dumps(event)
                    await response.write(f"{line}\n".encode())
        finally:
            if self.state.streams.get(name) is queue:
                del self.state.streams[name]
        return response

    async def _handle_game_action(self, request: web.Request) -> web.Response:
        game = self.state.get_game(request.match_info["id"])
        color = game.get_color(self.state.account)
        match request.match_info["action"].split("/"):
            case ["move", uci]:
                game.play_move(color, uci)
            case ["draw" | "takeback" as offer_type, response]:
                game.handle_offer(color, offer_type, accept=response == "yes")
            case ["abort"]:
                game.abort_game()
            case ["resign"]:
                game.resign_game(color)
            case ["claim-victory"] if game.is_opponent_gone:
                if game.board.turn != color:
                    game.end_game("timeout", color)
            case ["chat"]:
                form = await read_form(request)
                self.state.add_chat_line(game, self.state.account, form["room"], form["text"])
            case _:
                raise HttpError(400, "This action is not available")
        return build_ok_response()

    async def _create_challenge(self, request: web.Request) -> web.Response:
        form = await read_form(request)
        if not (recipient := self.state.users.get(request.match_info["user"].lower())):
            raise HttpError(400, "No such user")
        challenge = ServerChallenge(
            challenger=self.state.account,
            recipient=recipient,
            rated=str(form.get("rated")).lower() == "true",
            base_seconds=int(form["clock.limit"]),
            increment_seconds=int(form["clock.increment"]),
        )
        self.state.add_challenge(challenge)
        return web.json_response(challenge.serialize())

    async def _handle_challenge_action(self, request: web.Request) -> web.Response:
        challenge_id = request.match_info["id"]
        match request.match_info["action"]:
            case "accept":
                self.state.accept_challenge(challenge_id)
            case "decline":
                reason = (await read_form(request)).get("reason", "generic")
                self.state.decline_challenge(challenge_id, reason)
            case "cancel":
                self.state.cancel_challenge(challenge_id)
            case _:
                raise HttpError(404, "Not found")
        return build_ok_response()

    async def _list_online_bots(self, request: web.Request) -> web.Response:
        count = min(int(request.query.get("nb", 100)), MAX_ONLINE_BOTS)
        users = [self.state.account, *self.state.users.values()]
        listed_bots = [user for user in users if user.is_bot and user.bio][:count]
        return build_ndjson_response(user.serialize_profile() for user in listed_bots)

    async def _export_games(self, request: web.Request) -> web.Response:
        since = int(request.query.get("since", 0))
        return build_ndjson_response(
            game.serialize_export()
            for game in reversed(self.state.games.values())
            if not game.is_running and 1000 * game.created_at >= since
        )

    async def _export_game(self, request: web.Request) -> web.Response:
        game = self.state.get_game(request.match_info["id"])
        if "json" in request.headers.get("Accept", ""):
            return web.json_response(game.serialize_export())
        return web.Response(text=str(chess.pgn.Game.from_board(game.board)))


async def read_form(request: web.Request) -> Any:
    return await (request.json() if request.content_type == "application/json" else request.post())


def build_ok_response() -> web.Response:
    return web.json_response({"ok": True})


def build_ndjson_response(values: Iterable[object]) -> web.Response:
    text = "".join(f"{json.dumps(value)}\n" for value in values)
    return web.Response(text=text, content_type=NDJSON_CONTENT_TYPE)
