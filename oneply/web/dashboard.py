"""`oneply bot --dashboard`: a process of its own, so that it shares no GIL with the dispatcher.

It reads the bot's control socket and game log while a tab is open.
"""

import asyncio
import os
import socket
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

import chess
from aiohttp import web

from bot.control import create_socket, fetch_status
from bot.status import GameStatus
from bot.storage.game_record import GAMES_FILE, read_game_log
from bot.storage.rating_history import RatingPoint
from bot.storage.rating_report import compute_rating_histories
from bot.storage.state import read_state
from common.errors import OneplyError
from oneply.output import print_lines
from oneply.web.broadcast import StateBroadcaster
from oneply.web.positions import Json, serialize_position
from oneply.web.server import create_app, get_url, open_listener, run_app

DEFAULT_PORT = 8641
POLL_INTERVAL_SECONDS = 0.25  # For all tabs together.
MAX_CURVE_POINT_COUNT = 200
NICENESS = 10
_NO_STATUS: Json = {"status": None, "positions": {}, "error": None}


@contextmanager
def run_dashboard(port: int | None, data_directory: Path) -> Iterator[None]:
    """Serve the status of the bot that owns `data_directory`. None selects the default port."""
    try:
        create_socket().close()
    except OneplyError as error:
        raise OneplyError("--dashboard needs Unix domain sockets.") from error
    with open_listener(port, DEFAULT_PORT) as listener:
        arguments = [str(listener.fileno()), str(data_directory.absolute())]
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, *arguments],
            stdin=subprocess.PIPE,  # Its end of file stops the process, even if the bot is killed.
            stdout=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            process_group=0,  # After Ctrl-C the bot finishes its games, and they stay visible.
        )
        url = get_url(listener)
    with process:
        try:
            print_lines(f"Dashboard: {url}")
            yield
        finally:
            process.kill()


class DashboardApi:
    def __init__(self, app: web.Application, data_directory: Path) -> None:
        self._data_directory = data_directory
        self._status = _NO_STATUS
        self._ratings: Json = {}
        self._game_log_size = 0
        self._broadcaster = StateBroadcaster(app, lambda: self._status | {"ratings": self._ratings})
        # Separate tasks, so that reading a long game log does not delay the board.
        app.cleanup_ctx.append(partial(_run_periodically, self._update_status))
        app.cleanup_ctx.append(partial(_run_periodically, self._update_ratings))

    async def _update_status(self) -> None:
        if not self._broadcaster.has_subscribers:
            self._status = _NO_STATUS  # The next tab must not get outdated clocks.
            return
        self._status = await asyncio.to_thread(_serialize_status, self._data_directory)
        self._broadcaster.publish_state()

    async def _update_ratings(self) -> None:
        path = self._data_directory / GAMES_FILE
        if self._broadcaster.has_subscribers and path.is_file():
            previous_size, self._game_log_size = self._game_log_size, path.stat().st_size
            if self._game_log_size != previous_size:
                self._ratings = await asyncio.to_thread(_read_rating_curves, self._data_directory)


async def _run_periodically(
    update: Callable[[], Awaitable[None]], _: web.Application
) -> AsyncIterator[None]:
    async def repeat_update() -> None:
        while True:
            await update()
            await asyncio.sleep(POLL_INTERVAL_SECONDS)

    task = asyncio.create_task(repeat_update())
    yield
    task.cancel()


def _serialize_status(data_directory: Path) -> Json:
    try:
        status = fetch_status(data_directory)
    except (OneplyError, OSError) as error:
        return _NO_STATUS | {"error": str(error)}
    positions = {game.id: _serialize_game(game, game.fen) for game in status.games if game.fen}
    return {"status": asdict(status), "positions": positions, "error": None}


def _serialize_game(game: GameStatus, fen: str) -> Json:
    move = game.last_move
    position = serialize_position(chess.Board(fen, chess960=True))  # It reads both notations.
    return position | {"legal_moves": [], "last_move": [move[:2], move[2:4]] if move else []}


def _read_rating_curves(data_directory: Path) -> Json:
    state, _ = read_state(data_directory)
    histories = compute_rating_histories(read_game_log(data_directory).records, state.ratings)
    return {category: _serialize_curve(history) for category, history in histories.items()}


def _serialize_curve(history: list[RatingPoint]) -> Json:
    ratings, game_count = [point.rating for point in history], len(history) - 1
    step_count = min(game_count, MAX_CURVE_POINT_COUNT - 1)
    return {
        "ratings": [ratings[step * game_count // step_count] for step in range(step_count + 1)],
        "min_rating": min(ratings),
        "max_rating": max(ratings),
        "game_count": game_count,
        "start_time": history[0].time.isoformat(),
        "is_provisional": history[-1].is_provisional,
    }


def _exit_at_end_of_stdin() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main() -> None:
    """The arguments are the listening socket's file descriptor and the bot's data directory."""
    os.nice(NICENESS)
    threading.Thread(target=_exit_at_end_of_stdin, daemon=True).start()
    app = create_app({"views": ["dashboard"]})
    DashboardApi(app, Path(sys.argv[2]))
    run_app(app, socket.socket(fileno=int(sys.argv[1])))


if __name__ == "__main__":
    main()
