"""Starting the bot as a process: the lock, authentication, the engine and the signals."""

import asyncio
import os
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import filelock
import structlog

from bot.bot import Bot
from bot.concurrency import post_to_loop
from bot.control import open_control_socket
from bot.game.context import GameObserver
from bot.game.engine_supervisor import EngineSupervisor
from bot.lichess.authentication import authenticate
from bot.lichess.client import LichessClient
from bot.logging_config import configure_logging
from bot.settings import Config
from bot.timeouts import RateLimits, Timeouts
from common.errors import OneplyError
from engine.engine import Engine
from engine.settings import EngineSettings

log = structlog.get_logger()

LOCK_FILE = "bot.lock"
EXIT_INTERRUPTED = 130
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
RELOAD_SIGNALS = (signal.SIGHUP,) if hasattr(signal, "SIGHUP") else ()


@contextmanager
def lock_data_directory(data_directory: Path) -> Iterator[None]:
    data_directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(data_directory / LOCK_FILE).acquire(timeout=0)
    except filelock.Timeout as error:
        raise OneplyError(
            f"Another bot is already using {data_directory}. "
            "Stop it, or give this one its own data_dir."
        ) from error
    with lock:
        yield


def run_until_stopped(
    config: Config,
    client: LichessClient,
    *,
    load_config: Callable[[], Config],
    rate_limits: RateLimits,
    observer: GameObserver,
    game_limit: float,
) -> None:
    """The caller holds the lock on `config.data_dir`."""
    early_reloads = []
    _set_signal_handler(RELOAD_SIGNALS, lambda: early_reloads.append(True))
    with open_control_socket(config.data_dir) as control_socket:
        account = asyncio.run(authenticate(client))
        if not account.is_bot:
            raise OneplyError(
                f"{account.id} is not a BOT account. If it has never played, run `oneply upgrade`."
            )
        with closing(EngineSupervisor(_load_engine, config.engine)) as supervisor:
            observer.on_engine(str(supervisor.engine))
            if download_hint := supervisor.engine.download_hint:
                log.warning(download_hint)
            bot = Bot(
                config,
                client,
                account,
                supervisor,
                load_config=load_config,
                rate_limits=rate_limits,
                observer=observer,
                game_limit=game_limit,
            )
            asyncio.run(_run_with_signals(bot, control_socket, early_reloads))


def run_on_lichess(
    config: Config, token: str, load_config: Callable[[], Config], game_limit: float
) -> None:
    with configure_logging(config.data_dir, token, config.log_level):
        run_until_stopped(
            config,
            LichessClient(config.lichess.url, token, Timeouts()),
            load_config=load_config,
            rate_limits=RateLimits(),
            observer=GameObserver(),
            game_limit=game_limit,
        )


async def _run_with_signals(
    bot: Bot, control_socket: socket.socket | None, early_reloads: list[bool]
) -> None:
    loop = asyncio.get_running_loop()

    def stop_gracefully() -> None:
        # The journals let a restart resume the games that a second signal interrupts.
        _set_signal_handler(STOP_SIGNALS, lambda: os._exit(EXIT_INTERRUPTED))
        post_to_loop(loop, bot.stop)

    _set_signal_handler(STOP_SIGNALS, stop_gracefully)
    _set_signal_handler(RELOAD_SIGNALS, lambda: post_to_loop(loop, bot.request_reload))
    if early_reloads:
        bot.request_reload()
    await bot.run(control_socket)


def _set_signal_handler(signals: tuple[signal.Signals, ...], handler: Callable[[], None]) -> None:
    for signal_number in signals:
        signal.signal(signal_number, lambda *_: handler())


def _load_engine(settings: EngineSettings, previous: Engine | None) -> Engine:
    if previous:
        return Engine(settings, previous.evaluator)
    return Engine.load(settings)
