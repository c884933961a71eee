"""Text logs on the terminal and JSON logs in a rotated file, with the token redacted from both."""

import logging
import logging.handlers
import queue
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import structlog
from structlog.stdlib import ProcessorFormatter

MAX_LOG_BYTES = 10_000_000
LOG_BACKUP_COUNT = 5
MAX_QUEUED_RECORDS = 10_000
_PROCESSORS: list[Any] = [
    structlog.stdlib.add_log_level,
    structlog.processors.TimeStamper(fmt="iso"),
    structlog.processors.format_exc_info,
]


class _RedactingFormatter(ProcessorFormatter):
    def __init__(self, renderer: Any, token: str) -> None:
        processors = [ProcessorFormatter.remove_processors_meta, renderer]
        super().__init__(processors=processors, foreign_pre_chain=_PROCESSORS)
        self._token = token

    def format(self, record: logging.LogRecord) -> str:
        return super().format(record).replace(self._token, "***")


class _UnformattedQueueHandler(logging.handlers.QueueHandler):
    def prepare(self, record: logging.LogRecord) -> logging.LogRecord:
        return record  # The base class would convert structlog's event dict to a string.


@contextmanager
def configure_logging(
    data_directory: Path, token: str, level: str, terminal_level: str = "debug"
) -> Iterator[None]:
    """Write logs on a thread of their own, so that a blocked disk or pipe delays no move."""
    log_path = data_directory / "logs" / "oneply.log"
    log_path.parent.mkdir(exist_ok=True)
    file_handler = logging.handlers.RotatingFileHandler(
        log_path, maxBytes=MAX_LOG_BYTES, backupCount=LOG_BACKUP_COUNT, encoding="utf-8"
    )
    file_handler.setFormatter(_RedactingFormatter(structlog.processors.JSONRenderer(), token))
    terminal_handler = logging.StreamHandler()
    terminal_handler.setLevel(terminal_level.upper())
    # `repr_native_str` escapes control characters and newlines in text from other users.
    console_renderer = structlog.dev.ConsoleRenderer(
        colors=sys.stderr.isatty() and sys.platform != "win32",
        repr_native_str=True,
        sort_keys=False,
        exception_formatter=structlog.dev.plain_traceback,
    )
    terminal_handler.setFormatter(_RedactingFormatter(console_renderer, token))
    records: queue.Queue[logging.LogRecord] = queue.Queue(MAX_QUEUED_RECORDS)
    logging.basicConfig(handlers=[_UnformattedQueueHandler(records)], force=True)
    set_log_level(level)
    logging.raiseExceptions = False  # Otherwise a full disk prints a traceback for each record.
    for library in ("berserk", "urllib3", "asyncio", "aiohttp", "chess", "filelock"):
        logging.getLogger(library).setLevel(logging.ERROR)
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *_PROCESSORS,
            ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )
    with logging.handlers.QueueListener(
        records, file_handler, terminal_handler, respect_handler_level=True
    ):
        yield


def set_log_level(level: str) -> None:
    logging.getLogger().setLevel(level.upper())
