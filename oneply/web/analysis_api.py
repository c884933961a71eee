"""Stateless analysis for the page, by the code of `oneply analyse`."""

import asyncio
import io
import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import chess
import chess.pgn
from aiohttp import web
from pydantic import BaseModel, Field

from common.errors import OneplyError
from common.fen import parse_fen, push_uci_move
from common.pgn import MAX_PLY_COUNT
from common.text_files import read_text_lines
from engine.decision import Decision
from engine.engine import Engine
from lab.analysis_input import GameInput, Position, parse_analysis_input
from lab.position_analysis import analyse_position
from lab.review import analyse_positions, build_review
from oneply.web.positions import Json, serialize_move, serialize_position

MAX_GAME_COUNT = 100
MAX_TOTAL_PLY_COUNT = 20_000
PROGRESS_INTERVAL_SECONDS = 0.5
_COMMAND_REGEX = re.compile(r"\[%[^\][]*\]")


class PositionRequest(BaseModel):
    """A starting position and UCI moves. The history decides repetitions."""

    fen: Annotated[str, Field(max_length=200)]
    chess960: bool = False
    moves: Annotated[list[str], Field(max_length=MAX_PLY_COUNT)] = []

    def build_board(self) -> chess.Board:
        board = parse_fen(self.fen, chess960=self.chess960)
        for move in self.moves:
            if move == "0000" and not board.is_check():  # PGN allows null moves.
                board.push(chess.Move.null())
            else:
                push_uci_move(board, move)
        return board


class AnalysisApi:
    """Analysis runs on its own threads. It shares the network's workers with the game."""

    def __init__(self, app: web.Application, engine: Engine) -> None:
        self._engine = engine
        self._executor = ThreadPoolExecutor(1, "analysis")
        app.add_routes(
            [
                web.post("/api/position", _get_position),
                web.post("/api/parse", _parse_body),
                web.post("/api/evaluation", self._evaluate_position),
                web.post("/api/review", self._stream_review),
            ]
        )
        app.on_cleanup.append(self._close)

    async def _run_on_worker[T](self, function: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._executor, function)

    async def _evaluate_position(self, request: web.Request) -> web.Response:
        board = await _read_board(request)
        analysis = await self._run_on_worker(
            lambda: analyse_position(Position(board), self._engine)
        )
        moves = [
            serialize_move(board, scored.move) | {"value": scored.value, "mate": scored.mate}
            for scored in analysis.moves
        ]
        return web.json_response({"moves": moves, "line": board.variation_san(analysis.line)})

    async def _stream_review(self, request: web.Request) -> web.StreamResponse:
        """One JSON line for each partial review, and a last one with `is_complete`."""
        game = chess.pgn.Game.from_board(await _read_board(request))
        pending, decisions = analyse_positions(game, self._engine), list[Decision]()
        response = web.StreamResponse(headers={"Content-Type": "application/x-ndjson"})
        next_report_time = time.monotonic() + PROGRESS_INTERVAL_SECONDS
        while True:
            # One position for each job, so that an evaluation request is not queued behind a game.
            if decision := await self._run_on_worker(lambda: next(pending, None)):
                decisions.append(decision)
                if time.monotonic() < next_report_time:
                    continue
            start_time = time.monotonic()
            report = await self._run_on_worker(
                lambda: _serialize_review(game, decisions, self._engine)
            )
            await response.prepare(request)
            await response.write(f"{json.dumps(report | {'is_complete': not decision})}\n".encode())
            if not decision:
                return response
            # A report covers every earlier move, so the interval grows with its cost.
            interval = max(PROGRESS_INTERVAL_SECONDS, 10 * (time.monotonic() - start_time))
            next_report_time = time.monotonic() + interval

    async def _close(self, _: web.Application) -> None:
        self._executor.shutdown(cancel_futures=True)


def format_comments(comments: Sequence[str]) -> str:
    """The text of PGN comments, without commands such as `[%clk]`."""
    return " ".join(_COMMAND_REGEX.sub("", " ".join(comments)).split())


async def _read_board(request: web.Request) -> chess.Board:
    return PositionRequest.model_validate_json(await request.read()).build_board()


async def _get_position(request: web.Request) -> web.Response:
    return web.json_response(serialize_position(await _read_board(request)))


async def _parse_body(request: web.Request) -> web.Response:
    """The body is pasted text, or the bytes of a file in any encoding that the reader accepts."""
    text = "".join(read_text_lines(io.BytesIO(await request.read())))
    games, errors = await asyncio.to_thread(_parse_games, text, chess960=False)
    if not games:  # The page has no --chess960, and a FEN has no Variant tag.
        games, chess960_errors = await asyncio.to_thread(_parse_games, text, chess960=True)
        if not games:
            raise OneplyError(errors[0])
        errors = chess960_errors
    return web.json_response({"games": games, "errors": errors})


def _parse_games(text: str, chess960: bool) -> tuple[list[Json], list[str]]:
    games: list[Json] = []
    errors: list[str] = []
    ply_count = 0
    try:
        for game in _read_games(text, chess960, errors.append):
            if len(games) == MAX_GAME_COUNT or ply_count >= MAX_TOTAL_PLY_COUNT:
                errors.insert(0, f"Only the first {len(games)} games or positions were loaded.")
                break
            games.append(_serialize_game(game))
            ply_count += len(games[-1]["moves"])
    except OneplyError as error:
        errors.append(str(error))
    return games, errors


def _read_games(
    text: str, chess960: bool, report_error: Callable[[str], None]
) -> Iterator[chess.pgn.Game]:
    content = parse_analysis_input(text, report_error, chess960=chess960, prefer_game=True)
    if isinstance(content, GameInput):
        for entry in content.entries:
            if entry.game:
                yield entry.game
            elif entry.error:
                report_error(entry.error)
        return
    for position in content.positions:
        game = chess.pgn.Game.from_board(position.board)
        game.headers["Event"] = position.name or "?"
        yield game


def _serialize_game(game: chess.pgn.Game) -> Json:
    board = game.board()
    line, moves = {"fen": board.fen(), "chess960": board.chess960}, []
    for node in game.mainline():
        moves.append(serialize_move(board, node.move) | {"comment": format_comments(node.comments)})
        board.push(node.move)
    tags = {name: value for name, value in game.headers.items() if value.strip("?.*")}
    return {"line": line, "moves": moves, "tags": tags, "comment": format_comments(game.comments)}


def _serialize_review(game: chess.pgn.Game, decisions: Sequence[Decision], engine: Engine) -> Json:
    review = build_review(game, decisions, engine)
    return {
        "moves": {
            move.index: {
                "white_value": move.white_value,
                "judgement": move.judgement,
                "best_san": move.best.san,
            }
            for move in review.moves
        },
        "sides": {
            chess.COLOR_NAMES[color]: {"accuracy": side.accuracy, **side.counts}
            for color, side in review.sides.items()
        },
    }
