"""The game that every tab shares: the user's commands, the engine's replies and the flag timer."""

import asyncio
import dataclasses
import random
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated, Literal

import chess
from aiohttp import web
from pydantic import BaseModel, Field

from common.deadline import Deadline
from common.errors import OneplyError
from common.fen import parse_fen, push_uci_move
from engine.engine import Engine
from engine.settings import MAX_UCI_ELO, MIN_UCI_ELO
from engine.time_management import compute_move_time
from lab.game_runner import TimeControl
from oneply.output import print_warning
from oneply.web.broadcast import StateBroadcaster
from oneply.web.game import Game
from oneply.web.positions import Json

MOVE_OVERHEAD_SECONDS = 0.02


class GameOptions(BaseModel):
    color: Literal["white", "black", "random"] = "white"
    elo: Annotated[int, Field(ge=MIN_UCI_ELO, le=MAX_UCI_ELO)] = MAX_UCI_ELO
    seconds: Annotated[float, Field(ge=0, le=10_800)] = 0  # 0 is a game without clocks.
    increment: Annotated[float, Field(ge=0, le=180)] = 0
    chess960: bool = False
    fen: Annotated[str, Field(max_length=200)] = ""


class MoveCommand(BaseModel):
    uci: str
    revision: int  # Of the state in which the user chose the move.


class PlayApi:
    """Its state changes only on the event loop. The engine runs on one worker thread."""

    def __init__(self, app: web.Application, engine: Engine) -> None:
        self._base_engine = engine
        self._executor = ThreadPoolExecutor(1, "play")
        self._broadcaster = StateBroadcaster(app, self._serialize_state)
        self._revision = self._game_number = 0
        self._deadline = Deadline()
        self._tasks: list[asyncio.Task[None]] = []
        self._engine_error: str | None = None
        settings = engine.settings
        self._start_game(
            GameOptions(elo=settings.elo_limit or MAX_UCI_ELO, chess960=settings.chess960)
        )
        app.add_routes(
            [
                web.post("/api/game/new", self._replace_game),
                web.post("/api/game/move", self._play_user_move),
                web.post("/api/game/takeback", self._take_back),
                web.post("/api/game/resign", self._resign),
                web.get("/api/game.pgn", self._download_pgn),
            ]
        )
        app.on_cleanup.append(self._close)

    def _start_game(self, options: GameOptions) -> None:
        """Leave the current game as it is if `options` is invalid."""
        evaluator = self._base_engine.evaluator
        if options.chess960:
            self._base_engine.check_chess960_support()
        if options.fen.strip():
            board = parse_fen(options.fen, chess960=options.chess960)
        elif options.chess960:
            board = chess.Board.from_chess960_pos(random.randrange(960))
        else:
            board = chess.Board()
        color = random.choice(("white", "black")) if options.color == "random" else options.color
        settings = dataclasses.replace(
            self._base_engine.settings, limit_strength=True, uci_elo=options.elo
        )
        self._engine = Engine(settings, evaluator)
        time_control = TimeControl(options.seconds, options.increment) if options.seconds else None
        self._game = Game(board, color == "white", time_control, self._engine.get_model_name(board))
        self._options = options
        self._game_number += 1

    def _serialize_state(self) -> Json:
        return self._game.serialize() | {
            "revision": self._revision,
            "game_number": self._game_number,
            "options": self._options.model_dump(),
            "engine_error": self._engine_error,
        }

    async def _replace_game(self, request: web.Request) -> web.Response:
        options = GameOptions.model_validate_json(await request.read())
        previous_engine = self._engine
        self._start_game(options)
        self._executor.submit(previous_engine.close)  # After the decision that may be running.
        return self._commit_change()

    async def _play_user_move(self, request: web.Request) -> web.Response:
        command = MoveCommand.model_validate_json(await request.read())
        if self._game.outcome:
            raise OneplyError("The game is already over.")
        if command.revision != self._revision or self._game.is_engine_turn:
            raise OneplyError("The position has changed, so the move was not played.")
        board = self._game.board.copy(stack=False)
        push_uci_move(board, command.uci)
        self._game.push_move(board.peek())
        return self._commit_change()

    async def _take_back(self, _: web.Request) -> web.Response:
        self._game.take_back()
        return self._commit_change()

    async def _resign(self, _: web.Request) -> web.Response:
        self._game.resign()
        return self._commit_change()

    async def _download_pgn(self, _: web.Request) -> web.Response:
        return web.Response(
            text=f"{self._game.build_pgn('Casual game')}\n",
            content_type="application/x-chess-pgn",
            headers={"Content-Disposition": 'attachment; filename="oneply.pgn"'},
        )

    def _commit_change(self) -> web.Response:
        """Cancel the work for the previous state, start that for this one, and publish it."""
        self._cancel_tasks()
        self._revision += 1
        self._engine_error = None
        self._broadcaster.publish_state()
        if self._game.is_engine_turn:
            self._tasks.append(asyncio.create_task(self._play_engine_move()))
        if self._game.is_clock_running:
            self._tasks.append(asyncio.create_task(self._wait_for_timeout()))
        return web.Response(status=204)

    def _cancel_tasks(self) -> None:
        self._deadline.expire()
        while self._tasks:
            self._tasks.pop().cancel()

    async def _play_engine_move(self) -> None:
        game, self._deadline = self._game, Deadline()
        if game.time_control:
            remaining = game.get_remaining_seconds(game.board.turn)
            increment = game.time_control.increment
            self._deadline.expire_in(
                compute_move_time(remaining, increment, overhead=MOVE_OVERHEAD_SECONDS)
            )
        select_move = partial(self._engine.select_move, game.board.copy(), self._deadline)
        try:
            loop = asyncio.get_running_loop()
            decision = await loop.run_in_executor(self._executor, select_move)
        except Exception as error:  # Otherwise the page would wait for a reply forever.
            self._engine_error = f"The engine failed: {error}"
            print_warning(self._engine_error)
            self._broadcaster.publish_state()
            return
        game.push_move(decision.move, decision)
        self._commit_change()

    async def _wait_for_timeout(self) -> None:
        game = self._game
        while not game.check_timeout():
            await asyncio.sleep(game.get_remaining_seconds(game.board.turn))
        self._commit_change()

    async def _close(self, _: web.Application) -> None:
        self._cancel_tasks()
        self._executor.shutdown()
        self._engine.close()
