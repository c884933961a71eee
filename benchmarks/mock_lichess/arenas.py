"""Arenas for the local server: their rules, their pairing and their endpoints."""

import asyncio
import datetime
import secrets
import time
from dataclasses import dataclass, field

from aiohttp import web

from bot.local_server.game import HttpError, ServerChallenge, ServerGame
from bot.local_server.server import build_ndjson_response, build_ok_response, read_form
from bot.local_server.state import ServerState
from bot.local_server.users import Json, User

PAIRING_INTERVAL_SECONDS = 0.05


@dataclass(kw_only=True)
class ServerArena:
    opponent: User  # The only other player.
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    team_id: str | None = None
    is_team_battle: bool = False
    password: str | None = None
    allows_bots: bool = True
    variant: str = "standard"
    base_seconds: int = 180
    starts_at: float = field(default_factory=time.time)
    duration_seconds: float = 3600
    has_joined: bool = False
    is_withdrawn: bool = False

    @property
    def has_started(self) -> bool:
        return time.time() >= self.starts_at

    @property
    def has_finished(self) -> bool:
        return time.time() >= self.starts_at + self.duration_seconds

    @property
    def is_pairing(self) -> bool:
        is_active = self.has_joined and not self.is_withdrawn
        return is_active and self.has_started and not self.has_finished

    def add_player(self, team_id: str | None, password: str | None) -> None:
        if self.has_finished or not self.allows_bots:
            raise HttpError(400, "Tournament restrictions")
        if not self.has_joined and password != self.password:
            raise HttpError(400, "Wrong entry code")
        if self.is_team_battle and team_id != self.team_id:
            raise HttpError(400, "Missing team")
        self.has_joined, self.is_withdrawn = True, False

    def serialize_list_entry(self) -> Json:
        return {
            **self._serialize_common_fields(),
            "variant": {"key": self.variant},
            "startsAt": round(1000 * self.starts_at),
            "finishesAt": round(1000 * (self.starts_at + self.duration_seconds)),
            "status": 30 if self.has_finished else 20 if self.has_started else 10,
        }

    def serialize_details(self) -> Json:
        start = datetime.datetime.fromtimestamp(self.starts_at, datetime.UTC)
        details = self._serialize_common_fields()
        details |= {"variant": self.variant, "startsAt": start.strftime("%Y-%m-%dT%H:%M:%SZ")}
        details |= {"botsAllowed": True} if self.allows_bots else {}
        details |= {"teamBattle": {"joinWith": [self.team_id]}} if self.is_team_battle else {}
        if self.has_joined:
            details["me"] = {"rank": 1} | ({"withdraw": True} if self.is_withdrawn else {})
        if self.has_finished:
            details |= {"isFinished": True, "pairingsClosed": True}
        elif self.has_started:
            seconds = round(self.starts_at + self.duration_seconds - time.time())
            details |= {"isStarted": True, "secondsToFinish": seconds}
        return details

    def _serialize_common_fields(self) -> Json:
        return {
            "id": self.id,
            "fullName": "Practice Arena",
            "rated": True,
            "minutes": round(self.duration_seconds / 60),
            "clock": {"limit": self.base_seconds, "increment": 0},
            **({} if self.has_started else {"secondsToStart": round(self.starts_at - time.time())}),
        }


class ArenaApi:
    """Call its methods only on the server's loop."""

    def __init__(self, state: ServerState) -> None:
        self.arenas: dict[str, ServerArena] = {}
        self._state = state

    def build_routes(self) -> list[web.RouteDef]:
        return [
            web.get("/api/team/{id}/arena", self._list_team_arenas),
            web.get("/api/tournament/{id}", self._get_details),
            web.post("/api/tournament/{id}/join", self._join_arena),
            web.post("/api/tournament/{id}/withdraw", self._withdraw_from_arena),
        ]

    def add_arena(self, arena: ServerArena) -> None:
        self.arenas[arena.id] = arena
        self._pair_players(arena, None)

    def _pair_players(self, arena: ServerArena, game: ServerGame | None) -> None:
        """A joined bot is paired whether or not it is online or playing elsewhere."""
        if game and not game.is_running:
            has_lost = game.winner != game.get_color(self._state.account)
            arena.is_withdrawn |= game.status == "noStart" and has_lost
            game = None
        if arena.is_pairing and not game:
            terms = ServerChallenge(
                challenger=arena.opponent,
                recipient=self._state.account,
                base_seconds=arena.base_seconds,
                arena_id=arena.id,
            )
            game = self._state.start_game(terms)
        if not arena.has_finished:
            loop = asyncio.get_running_loop()
            loop.call_later(PAIRING_INTERVAL_SECONDS, self._pair_players, arena, game)

    def _get_arena(self, request: web.Request) -> ServerArena:
        if not (arena := self.arenas.get(request.match_info["id"])):
            raise HttpError(404, "No such tournament")
        return arena

    async def _list_team_arenas(self, request: web.Request) -> web.Response:
        arenas = sorted(self.arenas.values(), key=lambda arena: -arena.starts_at)
        team_id = request.match_info["id"]
        return build_ndjson_response(
            arena.serialize_list_entry() for arena in arenas if arena.team_id == team_id
        )

    async def _get_details(self, request: web.Request) -> web.Response:
        return web.json_response(self._get_arena(request).serialize_details())

    async def _join_arena(self, request: web.Request) -> web.Response:
        form = await read_form(request)
        self._get_arena(request).add_player(form.get("team"), form.get("password"))
        return build_ok_response()

    async def _withdraw_from_arena(self, request: web.Request) -> web.Response:
        self._get_arena(request).is_withdrawn = True
        return build_ok_response()
