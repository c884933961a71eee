"""`oneply status` and `oneply control`: both ends of a Unix socket in the data directory.

A connection carries one request and one response, each a line of JSON.
"""

import asyncio
import os
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, chdir, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal, assert_never

import structlog
from pydantic import BaseModel, ValidationError

from bot.concurrency import run_in_thread
from bot.lichess.conventions import parse_arena_id, parse_clock, parse_username
from bot.logging_config import set_log_level
from bot.settings import Config
from bot.status import BotStatus
from common.errors import OneplyError

if TYPE_CHECKING:  # These import the engine, which would delay `oneply status`.
    from bot.challenges.arenas import ArenaManager
    from bot.challenges.context import ChallengeContext
    from bot.challenges.outgoing import OutgoingChallengeManager
    from bot.game.context import GameContext

log = structlog.get_logger()

SOCKET_FILE = "control.sock"
MAX_SOCKET_PATH_BYTES = 100  # The limit is 104 on macOS and 108 on Linux.
STATUS_TIMEOUT_SECONDS = 15
ACTION_TIMEOUT_SECONDS = 300  # A reload may load a network.
REQUEST_READ_TIMEOUT_SECONDS = 10

type ControlAction = Literal["pause", "resume", "reload", "stop", "challenge", "join", "leave"]


class ControlRequest(BaseModel):
    action: ControlAction | Literal["status"]
    target: str = ""  # A username or an arena id.
    option: str = ""  # A clock or an arena password.


class ControlResponse(BaseModel):
    is_error: bool = False
    message: str = ""
    status: BotStatus | None = None


def create_socket() -> socket.socket:
    if not hasattr(socket, "AF_UNIX"):
        raise OneplyError("`oneply status` and `oneply control` need Unix domain sockets.")
    return socket.socket(socket.AF_UNIX)


@contextmanager
def _resolve_socket_address(data_directory: Path) -> Iterator[str]:
    """Yield an address that is valid inside the block, however long `data_directory` is."""
    path = data_directory / SOCKET_FILE
    if len(os.fsencode(path)) <= MAX_SOCKET_PATH_BYTES:
        yield str(path)
    else:
        with chdir(data_directory):
            yield SOCKET_FILE


class BotNotRunningError(OneplyError):
    pass


def send_request(data_directory: Path, request: ControlRequest) -> ControlResponse:
    """Raise OneplyError if the bot is unreachable or reports an error."""
    timeout = STATUS_TIMEOUT_SECONDS if request.action == "status" else ACTION_TIMEOUT_SECONDS
    try:
        with create_socket() as connection:
            connection.settimeout(timeout)
            with _resolve_socket_address(data_directory) as address:
                connection.connect(address)
            connection.sendall(request.model_dump_json().encode() + b"\n")
            with connection.makefile("rb") as file:
                response = ControlResponse.model_validate_json(file.readline())
    except (FileNotFoundError, NotADirectoryError, ConnectionRefusedError) as error:
        raise BotNotRunningError(
            f"No bot is running in {data_directory}. Start one with `oneply bot`, "
            "or give the running bot's config file with --config."
        ) from error
    except PermissionError as error:
        raise OneplyError(
            f"The bot in {data_directory} belongs to another user. Run this command as that user."
        ) from error
    except TimeoutError as error:
        raise OneplyError(
            f"The bot did not respond within {timeout} s. It may still be starting."
        ) from error
    except (ConnectionError, ValidationError) as error:
        raise OneplyError(
            "The bot sent no valid response: it has exited, or is another release of Oneply."
        ) from error
    if response.is_error:
        raise OneplyError(response.message)
    return response


def fetch_status(data_directory: Path) -> BotStatus:
    status = send_request(data_directory, ControlRequest(action="status")).status
    assert status
    return status


@contextmanager
def open_control_socket(data_directory: Path) -> Iterator[socket.socket | None]:
    """Yield a socket that only its owner can connect to, or None if none can be created.

    The caller holds the data directory's lock, so an existing socket file is stale.
    """
    path = data_directory / SOCKET_FILE
    with ExitStack() as stack:
        listener = None
        try:
            path.unlink(missing_ok=True)
            candidate = stack.enter_context(create_socket())
            with _resolve_socket_address(data_directory) as address:
                candidate.bind(address)
            stack.callback(path.unlink, missing_ok=True)
            path.chmod(0o600)  # Before `listen`, so that no other user can ever connect.
            candidate.listen()
            listener = candidate
        except (OSError, OneplyError) as error:
            log.warning("status and control are unavailable", path=str(path), cause=str(error))
        yield listener


async def serve_requests(listener: socket.socket, handler: ControlRequestHandler) -> None:
    async def serve_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError):
            try:
                line = await asyncio.wait_for(reader.readline(), REQUEST_READ_TIMEOUT_SECONDS)
                response = await handler.handle_request(ControlRequest.model_validate_json(line))
            except (OneplyError, ValueError) as error:
                response = ControlResponse(is_error=True, message=str(error))
            writer.write(response.model_dump_json().encode() + b"\n")
            await writer.drain()

    with closing(await asyncio.start_server(serve_connection, sock=listener)):
        await asyncio.Future()


class ControlRequestHandler:
    """Runs the requests on the dispatcher."""

    def __init__(
        self,
        context: ChallengeContext,
        game_context: GameContext,
        *,
        outgoing: OutgoingChallengeManager,
        arenas: ArenaManager,
        load_config: Callable[[], Config],
        get_status: Callable[[], BotStatus],
        stop_bot: Callable[[], None],
    ) -> None:
        self._context, self._game_context = context, game_context
        self._outgoing, self._arenas = outgoing, arenas
        self._load_config, self._get_status, self._stop_bot = load_config, get_status, stop_bot
        self._reload_lock = asyncio.Lock()

    async def handle_request(self, request: ControlRequest) -> ControlResponse:
        """Raise OneplyError if the action fails."""
        if request.action == "status":
            return ControlResponse(status=self._get_status())
        log.info("control request", action=request.action, target=request.target)
        try:
            message = await self._run_action(request.action, request.target, request.option)
        finally:
            self._context.request_update()
        return ControlResponse(message=message)

    async def _run_action(self, action: ControlAction, target: str, option: str) -> str:
        """Return a message for the operator."""
        match action:
            case "pause" | "resume" if self._context.is_stopping:
                raise OneplyError("The bot is stopping.")
            case "pause":
                self._context.is_paused = True
                return "Paused: the running games continue, and no new ones start."
            case "resume":
                self._context.is_paused = False
                return "Resumed."
            case "reload":
                return await self.reload_config()
            case "challenge":
                clock = parse_clock(option) if option else None
                return await self._outgoing.challenge_user(parse_username(target), clock)
            case "join":
                return await self._arenas.join_arena(parse_arena_id(target), option or None)
            case "leave":
                return await self._arenas.leave_arena(parse_arena_id(target))
            case "stop":
                self._stop_bot()
                game_count = self._context.slots.count_real_time_games()
                return f"Stopping after {game_count} running game(s)."
            case _:
                assert_never(action)

    async def reload_config(self) -> str:
        """Apply the whole file or none of it."""
        async with self._reload_lock:
            current = self._context.config
            try:
                config = await run_in_thread(self._load_config)
                if (config.data_dir, config.lichess.url) != (current.data_dir, current.lichess.url):
                    raise OneplyError("data_dir and lichess.url can change only with a restart.")
                await self._game_context.supervisor.apply_settings(config.engine)
            except Exception as error:
                log.error("reload failed; keeping the old settings", cause=str(error))
                raise OneplyError(f"Reload failed, and the old settings stay. {error}") from None
            self._context.config, self._game_context.settings = config, config.game
            set_log_level(config.log_level)
            self._context.request_update()
            log.info("config reloaded", engine=str(self._game_context.supervisor.engine))
            warnings = config.list_warnings()
            for warning in warnings:
                log.warning(warning)
            return " ".join(["Config reloaded.", *warnings])
