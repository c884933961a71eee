"""Lets a measuring command report its finished work after a signal or an error."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import Any, Self

from common.errors import OneplyError
from oneply.output import print_json, print_lines, print_warning

STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


class Measurement:
    """A context manager that holds back an interrupt or an error until `print_report`."""

    def __init__(self) -> None:
        self._failure: BaseException | None = None

    def __enter__(self) -> Self:
        _set_stop_handlers(signal.default_int_handler)
        return self

    def __exit__(
        self, _type: object, error: BaseException | None, _traceback: TracebackType | None
    ) -> bool:
        self._failure = error
        return True

    @property
    def is_partial(self) -> bool:
        return self._failure is not None

    def require_results(self, results: object, message: str) -> None:
        """If `results` is empty, raise the error that caused it, or else `OneplyError(message)`."""
        if not results:
            self._raise_error()
            raise OneplyError(message)

    def print_report[T](
        self,
        report: T,
        as_json: bool,
        print_text: Callable[[T], None],
        write_files: Callable[[], None] = lambda: None,
    ) -> None:
        """Write the files, print `report`, and then raise the error that ended the work, if any."""
        try:
            write_files()
        finally:
            (print_json if as_json else print_text)(report)
            if self._failure:
                cause = "an error" if isinstance(self._failure, Exception) else "a signal"
                notice = f"This report is partial: {cause} ended the run early."
                (print_warning if as_json else print_lines)(notice)
        self._raise_error()

    def _raise_error(self) -> None:
        if isinstance(self._failure, Exception):
            raise self._failure


@contextmanager
def defer_stop_signals() -> Iterator[None]:
    """Raise `KeyboardInterrupt` only after the block, so that a file and a report agree."""
    received_signals = []
    _set_stop_handlers(lambda number, _: received_signals.append(number))
    try:
        yield
    finally:
        _set_stop_handlers(signal.default_int_handler)
    if received_signals:
        raise KeyboardInterrupt


def _set_stop_handlers(handler: Callable[[int, Any], object]) -> None:
    for number in STOP_SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, handler)
