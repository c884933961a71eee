"""The state of one UCI session, and the handler of each command."""

from collections.abc import Callable
from importlib.metadata import version
from typing import TYPE_CHECKING

import chess

from common.errors import OneplyError, forward_logs
from common.fen import IncrementalBoard, parse_fen
from common.settings import extract_settings
from engine.settings import EngineSettings
from engine.uci.options import DEFAULT_SETTINGS, OPTIONS, apply_option, format_option
from engine.uci.parsing import parse_go, parse_position, parse_setoption

# These import ONNX Runtime. `uci` must not wait for that, and on Windows the import would hang on
# any thread but the one that reads stdin, so it happens at the first `isready` or `go`.
if TYPE_CHECKING:
    from engine.uci.loader import EngineLoader
    from engine.uci.search import SearchThread

MAX_MESSAGE_LENGTH = 600


class UciSession:
    def __init__(self, send_lines: Callable[..., None]) -> None:
        self._send_lines = send_lines
        forward_logs(self._send_message)
        self._settings, self._has_new_settings = DEFAULT_SETTINGS, False
        self._loader: EngineLoader | None = None
        self._search: SearchThread | None = None
        self._position_arguments = "startpos"
        self._root_fen = chess.STARTING_FEN
        self._position: IncrementalBoard | None = IncrementalBoard(chess.Board())
        self._handlers: dict[str, Callable[[str], None]] = {
            "uci": self._handle_uci,
            "isready": self._handle_isready,
            "setoption": self._handle_setoption,
            "position": self._handle_position,
            "go": self._handle_go,
            "stop": self._handle_stop,
            "quit": self._handle_stop,
            "ponderhit": self._handle_ponderhit,
            **dict.fromkeys(("ucinewgame", "debug", "register"), lambda _: None),
        }

    def handle_line(self, line: str) -> bool:
        """Return False at `quit`. As the protocol requires, tokens before a command are skipped."""
        tokens = line.split()
        command = next((token for token in tokens if token in self._handlers), None)
        if command:
            skipped_count = tokens.index(command) + 1
            arguments = "".join(line.split(maxsplit=skipped_count)[skipped_count:]).strip()
            try:
                self._handlers[command](arguments)
            except OneplyError as error:
                self._send_message(f"error: {error}")
        elif tokens:
            self._send_message(f"unknown command {tokens[0][:40]!r}")
        return command != "quit"

    def close(self) -> None:
        if self._search:
            self._search.join()
        if self._loader:
            self._loader.close()

    @property
    def is_loading(self) -> bool:
        return self._loader is not None and self._loader.is_loading

    def _handle_uci(self, _: str) -> None:
        self._send_lines(
            f"id name Oneply {version('oneply')}",
            "id author the Oneply developers",
            *map(format_option, OPTIONS),
            "uciok",
        )

    def _handle_isready(self, _: str) -> None:
        if not self._is_searching:
            self._update_loader()
        self._send_lines("readyok")

    def _handle_setoption(self, arguments: str) -> None:
        old = extract_settings(self._settings, EngineSettings)
        self._settings = apply_option(self._settings, *parse_setoption(arguments))
        self._has_new_settings |= extract_settings(self._settings, EngineSettings) != old
        if self._settings.chess960 and not old.chess960:
            self._position = None
            self._handle_position(self._position_arguments)

    def _handle_position(self, arguments: str) -> None:
        # After an error, `go` must not respond for the previous position.
        position, self._position, self._position_arguments = self._position, None, arguments
        fen, moves = parse_position(arguments)
        chess960 = self._settings.chess960
        is_same_game = position and (self._root_fen, position.board.chess960) == (fen, chess960)
        if not position or not is_same_game or self._is_searching:
            position = IncrementalBoard(parse_fen(fen, chess960=chess960))
        position.update(moves)
        self._root_fen, self._position = fen, position

    def _handle_go(self, arguments: str) -> None:
        from engine.uci.search import SearchThread

        if self._search:
            self._search.join()
        loader = self._update_loader()
        board = self._position.board if self._position else None
        if board is None:
            self._send_message("error: the last position was not valid, so there is no move")
        self._search = SearchThread(
            parse_go(arguments), loader, board, self._settings, self._send_lines
        )

    def _handle_stop(self, _: str) -> None:
        if self._search and self._search.is_running:
            self._search.stop()

    def _handle_ponderhit(self, _: str) -> None:
        if self._search and self._search.is_running:
            self._search.handle_ponder_hit()

    @property
    def _is_searching(self) -> bool:
        return self._search is not None and self._search.is_running

    def _update_loader(self) -> "EngineLoader":
        """Start a load if the settings changed, or if the last load failed."""
        from engine.uci.loader import EngineLoader

        loader = self._loader
        if not loader or not (loader.is_loading or loader.engine) or self._has_new_settings:
            self._loader = loader = EngineLoader(self._settings, loader)
        self._has_new_settings = False
        return loader

    def _send_message(self, message: str) -> None:
        self._send_lines(f"info string {message[:MAX_MESSAGE_LENGTH]}")
