"""`oneply-uci`: the entry point, and the standard streams of a session."""

import contextlib
import io
import os
import sys
import threading
from importlib.metadata import version

from engine.uci.options import OPTIONS
from engine.uci.session import UciSession

USAGE = """\
usage: oneply-uci [--help] [--version]

Oneply as a UCI engine, on stdin and stdout. Give this program's path to a GUI or to cutechess.
Change a setting with `setoption name NAME value VALUE`:

"""
_CONTROL_CHARACTERS = dict.fromkeys([*range(32), 127], " ")


class UciWriter:
    """Writes complete ASCII lines, from any thread."""

    def __init__(self) -> None:
        self._stream = os.fdopen(os.dup(sys.stdout.fileno()), "wb", buffering=0)
        # Redirect stdout to stderr, so that a library's output cannot corrupt the protocol.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        self._lock = threading.Lock()

    def send_lines(self, *lines: str) -> None:
        text = "".join(line.translate(_CONTROL_CHARACTERS) + "\n" for line in lines)
        with self._lock, contextlib.suppress(OSError):  # A GUI that exits closes stdin too.
            self._stream.write(text.encode("ascii", "backslashreplace"))


def main() -> None:
    """Other arguments are ignored, because some GUIs pass their own."""
    if {"-h", "--help"} & set(sys.argv[1:]):
        lines = (f"  {option.uci_name:18} {option.description}\n" for option in OPTIONS)
        print(USAGE + "".join(lines), end="")
    elif "--version" in sys.argv[1:]:
        print(version("oneply"))
    else:
        _run_session()


def _run_session() -> None:
    session = UciSession(UciWriter().send_lines)
    lines = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig", errors="replace")
    with contextlib.closing(session), contextlib.suppress(KeyboardInterrupt):
        for line in lines:
            if not session.handle_line(line):
                break
    if session.is_loading:  # Python cannot finalize safely while a thread is in ONNX Runtime.
        os._exit(0)


if __name__ == "__main__":
    main()
