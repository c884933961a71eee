"""Finds and starts other UCI engines."""

import os
import shlex
import shutil
import threading
from concurrent.futures import Future
from pathlib import Path

import chess.engine

from common.errors import OneplyError

DEBIAN_DIRECTORY = "/usr/games"  # Not on the PATH of root or of services.
START_TIMEOUT_SECONDS = 60


def find_stockfish(path: str = "") -> str:
    search_path = os.pathsep.join([os.environ.get("PATH", ""), DEBIAN_DIRECTORY])
    if executable := shutil.which(path or "stockfish", path=search_path):
        return executable
    location = f"at {path}" if path else "on the PATH"
    raise OneplyError(
        f"Stockfish was not found {location}. Install it (apt install stockfish) or give its path."
    )


def start_uci_process(
    command: str, timeout: float = START_TIMEOUT_SECONDS
) -> chess.engine.SimpleEngine:
    """The process gets its own group, so that Ctrl-C reaches only Oneply, which then closes it."""
    future: Future[chess.engine.SimpleEngine] = Future()

    def start_process() -> None:
        try:
            arguments = _split_command(command)
            future.set_result(
                chess.engine.SimpleEngine.popen_uci(arguments, timeout=timeout, setpgrp=True)
            )
        except Exception as error:
            future.set_exception(error)

    # python-chess's thread inherits `daemon`. Otherwise Ctrl-C during the start blocks the exit.
    threading.Thread(target=start_process, daemon=True).start()
    try:
        return future.result()
    except (OSError, ValueError, chess.engine.EngineError) as error:
        cause = str(error) or f"no uciok within {timeout} s"
        raise OneplyError(f"{command!r} did not start as a UCI engine: {cause}") from error


def _split_command(command: str) -> list[str]:
    if command == "stockfish":
        return [find_stockfish()]
    return [command] if Path(command).is_file() or shutil.which(command) else shlex.split(command)
