"""Lets a measuring command report its finished work after a signal or an error."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

from common.errors import OneplyError
from oneply.output import print_json, print_lines, print_warning

STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


class PartialRunContext:
    """Encloses a run and its report. On exit it raises the error that `defer_failure` caught."""

    def __init__(self) -> None:
        self._failure: Exception | KeyboardInterrupt | None = None

    def __enter__(self) -> Self:
        _set_stop_handlers(signal.default_int_handler)
        return self

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if error is None and isinstance(self._failure, Exception):
            raise self._failure

    @property
    def is_partial(self) -> bool:
        return self._failure is not None

    @contextmanager
    def defer_failure(self) -> Iterator[None]:
        """Catch an error or a stop signal in the block, so that the report after it is printed."""
        try:
            yield
        except (Exception, KeyboardInterrupt) as failure:
            self._failure = failure

    def require_results(self, results: object, message: str) -> None:
        """If `results` is empty, raise the error that caused it, or else `OneplyError(message)`."""
        if not results:
            raise self._failure if isinstance(self._failure, Exception) else OneplyError(message)

    def print_report[T](
        self,
        report: T,
        as_json: bool,
        print_text: Callable[[T], None],
        write_files: Callable[[], None] = lambda: None,
    ) -> None:
        """Write the files, and then print `report`, even if that failed."""
        try:
            write_files()
        finally:
            (print_json if as_json else print_text)(report)
            if self._failure:
                cause = "an error" if isinstance(self._failure, Exception) else "a signal"
                notice = f"This report is partial: {cause} ended the run early."
                (print_warning if as_json else print_lines)(notice)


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
