"""Errors and warnings, as users read them."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # `uci` and `--help` import this module, and pydantic is slow to import.
    from pydantic import ValidationError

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
