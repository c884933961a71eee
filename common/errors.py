"""Errors and warnings, as users read them."""

import importlib.util
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `uci` and `--help` import this module, and pydantic is slow to import.
    from pydantic import ValidationError

SOURCE_DIRECTORY = Path(__file__).resolve().parent.parent
_PACKAGES = ("bot", "common", "engine", "lab", "models", "oneply")


class OneplyError(Exception):
    """A problem that the user can fix. The message is one line: the cause, then the remedy."""


def format_validation_error(error: "ValidationError") -> str:
    """The location and message of the first error, without the input."""
    first_error = error.errors()[0]
    location = ".".join(map(str, first_error["loc"]))
    return f"{location}: {first_error['msg']}" if location else first_error["msg"]


def forward_logs(write_line: Callable[[str], None]) -> None:
    """Pass each message that Oneply logs, from the level INFO, to `write_line`."""

    class LineHandler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.name.partition(".")[0] in _PACKAGES:
                write_line(record.getMessage())

    logging.basicConfig(handlers=[LineHandler()], level=logging.INFO, force=True)


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Report a missing optional package with the command that installs `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise OneplyError(
            f"This needs the package {error.name}. Run: {build_install_command(extra)}"
        ) from error


def build_install_command(extra: str) -> str:
    """Return the shell command that adds `extra` to this environment with its own installer."""
    environment = Path(sys.prefix).resolve()
    if environment == SOURCE_DIRECTORY / ".venv" and sys.platform != "win32":
        return f'make -C "{SOURCE_DIRECTORY}" install EXTRAS={extra}'
    # Installing oneply[extra] instead would need the original wheel or URL, drop the other extras
    # of a uv tool, and overwrite onnxruntime-gpu with onnxruntime.
    requirements = " ".join(f'"{requirement}"' for requirement in _list_requirements(extra))
    if (environment / "pipx_metadata.json").exists():
        return f"pipx runpip {environment.name} install {requirements}"
    if importlib.util.find_spec("pip"):
        return f'"{sys.executable}" -m pip install {requirements}'
    return f'uv pip install --python "{sys.executable}" {requirements}'


def _list_requirements(extra: str) -> list[str]:
    from importlib.metadata import requires  # Deferred: it is slow to import.

    entries = (entry.partition(";") for entry in requires("oneply") or [])
    return [name.strip() for name, _, marker in entries if marker.strip() == f"extra == '{extra}'"]
