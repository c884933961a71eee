"""Oneply in this process, or any UCI engine, behind one interface."""

import asyncio
import math
import time
from collections.abc import Mapping
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple, Protocol

import chess
import chess.engine

from common.deadline import Deadline
from common.errors import OneplyError
from common.score_conversion import convert_to_win_probability
from common.uci_process import start_uci_process
from engine.decision import MoveResult
from engine.engine import Engine, select_playing_model
from engine.settings import EngineSettings
from engine.time_management import compute_move_time
from engine.uci.options import DEFAULT_SETTINGS, apply_option
from models.leela.network import LeelaNetwork

RESPONSE_TIMEOUT_SECONDS = 60
CLOCK_TIMEOUT_MARGIN_SECONDS = 1
EXIT_TIMEOUT_SECONDS = 1
MOVE_OVERHEAD_SECONDS = 0.01
NETWORK_OPTION_NAMES = ("Model", "WeightsFile", "EvalFile")  # Oneply's, Lc0's and Stockfish's.
STALEMATE_FEN = "7k/8/6Q1/8/8/8/8/K7 b - - 0 1"  # It needs no evaluation.


class Clocks(NamedTuple):
    remaining: Mapping[chess.Color, float]
    increment: float


class Player(Protocol):
    name: str
    network: str  # A name or a path; empty if unknown.

    def select_move(
        self, board: chess.Board, clocks: Clocks | None = None, game: object = None
    ) -> MoveResult:
        """A different `game` object marks a new game. The move is null if the clock ran out."""

    def cancel_move(self) -> None:
        """Make a long `select_move` on another thread fail now."""

    def close(self) -> None: ...


@dataclass(frozen=True)
class UciEngineConfig:
    command: str
    options: Mapping[str, str] = field(default_factory=dict)
    limit: chess.engine.Limit | None = None  # Sent with each move instead of the clocks.


PlayerConfig = EngineSettings | UciEngineConfig


def open_player(config: PlayerConfig) -> Player:
    if isinstance(config, UciEngineConfig):
        return UciPlayer(config)
    engine = Engine.load(config)
    if config.leela_mode in ("mixed", "policy") and not isinstance(engine.network, LeelaNetwork):
        engine.close()
        raise OneplyError(f"--leela-mode needs a Leela network, which {engine.model_name} is not.")
    return OneplyPlayer(engine)


class OneplyPlayer:
    """Holds no game state, so one instance can play several games at once."""

    def __init__(self, engine: Engine) -> None:
        self.name = f"Oneply {engine.model_name}"
        settings = engine.settings
        self.network = engine.network.model_name if settings.is_model_automatic else settings.model
        self._engine = engine

    def select_move(
        self, board: chess.Board, clocks: Clocks | None = None, game: object = None
    ) -> MoveResult:
        seconds = math.inf
        if clocks:
            remaining = clocks.remaining[board.turn]
            seconds = compute_move_time(remaining, clocks.increment, overhead=MOVE_OVERHEAD_SECONDS)
        return self._engine.select_move(board, Deadline(seconds)).move_result

    def cancel_move(self) -> None:
        """A move is one evaluation, so it ends soon without cancellation."""

    def close(self) -> None:
        self._engine.close()


class UciPlayer:
    DEFAULT_LIMIT = chess.engine.Limit(time=0.05)  # Stockfish's limit in DeepMind's paper.

    def __init__(self, config: UciEngineConfig, *, is_chess960: bool = False) -> None:
        self._config, self._is_chess960 = config, is_chess960
        self._options = chess.engine.UciOptionMap[str](config.options.items())
        self._needs_restart = False
        self._process = start_uci_process(config.command)
        self.name = self._engine_id = self._process.id.get("name", config.command)
        self.is_oneply = self.name.startswith("Oneply") and self.has_option("Model")
        self.configure({})

    def has_option(self, name: str) -> bool:
        return name in self._process.options

    def get_option(self, name: str) -> str:
        """The configured value, or else the engine's default; empty if it has no such option."""
        default = self._process.options[name].default if self.has_option(name) else ""
        return self._options.get(name, str(default))

    def configure(self, options: Mapping[str, str]) -> None:
        """Add `options`, and update `network` and `name`. If one is rejected, close the engine."""
        self._options.update(options)
        if self.is_oneply:  # Resolving auto here lets reports name the network.
            self.network = select_playing_model(self._parse_settings(), self._is_chess960)
        else:
            self.network = next(filter(None, map(self._options.get, NETWORK_OPTION_NAMES)), "")
        self._send_options()
        self.name = self._build_name()

    def select_move(
        self, board: chess.Board, clocks: Clocks | None = None, game: object = None
    ) -> MoveResult:
        if self._needs_restart:
            self._process, self._needs_restart = start_uci_process(self._config.command), False
            self._send_options()
        limit = self._config.limit or (_build_limit(clocks) if clocks else self.DEFAULT_LIMIT)
        timeout = None if limit.time is None else limit.time + RESPONSE_TIMEOUT_SECONDS
        if clocks:
            timeout = clocks.remaining[board.turn] + CLOCK_TIMEOUT_MARGIN_SECONDS
        start_time = time.perf_counter()
        try:
            result = self._request_move(board, limit, game).result(timeout)
        except (OSError, RuntimeError, CancelledError) as error:  # EngineError is a RuntimeError.
            if not (clocks and isinstance(error, TimeoutError)):
                raise OneplyError(f"{self.name} failed in {board.fen()}: {error!r}") from error
            self.close()
            self._needs_restart = True
            return MoveResult(chess.Move.null(), None, "engine", time.perf_counter() - start_time)
        seconds = time.perf_counter() - start_time
        score, message = result.info.get("score"), result.info.get("string", "")
        if not result.move:
            raise OneplyError(f"{self.name} returned no move in {board.fen()}. {message}".strip())
        win_probability = convert_to_win_probability(score) if score else None
        source = message.removeprefix("source ") if message.startswith("source ") else "engine"
        return MoveResult(result.move, win_probability, source, seconds)

    def cancel_move(self) -> None:
        self.close()

    def close(self) -> None:
        self._process.close()
        wait([self._process.returncode], EXIT_TIMEOUT_SECONDS)

    def _send_options(self) -> None:
        """python-chess sends only the values that the process does not have yet."""
        options = self._options.copy()
        if self.is_oneply:
            options["Model"] = self.network
        try:
            self._process.configure({name: _parse_value(text) for name, text in options.items()})
            self._process.ping()
            if self.is_oneply:  # During a long load it is ready, but only an untimed `go` waits.
                self._process.play(chess.Board(STALEMATE_FEN), chess.engine.Limit(depth=1))
        except (OSError, chess.engine.EngineError) as error:
            self.close()
            cause = str(error) or "timeout"
            raise OneplyError(f"{self._engine_id} rejected its options: {cause}") from error

    def _parse_settings(self) -> EngineSettings:
        """The settings that oneply-uci derives from the options."""
        settings = DEFAULT_SETTINGS
        for name, text in self._options.items():
            with suppress(OneplyError):  # python-chess reports it in `configure`.
                settings = apply_option(settings, name, text)
        return settings

    def _build_name(self) -> str:
        words = [self._engine_id, PurePath(self.network).stem.removesuffix(".pb")]
        if self.is_oneply and (mode := self.get_option("LeelaMode").lower()) in ("policy", "value"):
            words.append(f"({mode})")
        if "UCI_Elo" in self._options and self.get_option("UCI_LimitStrength").lower() == "true":
            words.append(f"at {self._options['UCI_Elo']}")
        return " ".join(filter(None, words))

    def _request_move(
        self, board: chess.Board, limit: chess.engine.Limit, game: object
    ) -> Future[chess.engine.PlayResult]:
        """Unlike `SimpleEngine.play`, this lets the caller choose the timeout."""
        if self._process.returncode.done():
            raise chess.engine.EngineTerminatedError("the process has exited")
        protocol, info = self._process.protocol, chess.engine.INFO_BASIC | chess.engine.INFO_SCORE
        coroutine = protocol.play(board, limit, game=game, info=info)
        return asyncio.run_coroutine_threadsafe(coroutine, protocol.loop)


def _parse_value(text: str) -> str | bool:
    return {"true": True, "false": False}.get(text.lower(), text)


def _build_limit(clocks: Clocks) -> chess.engine.Limit:
    return chess.engine.Limit(
        white_clock=clocks.remaining[chess.WHITE],
        black_clock=clocks.remaining[chess.BLACK],
        white_inc=clocks.increment,
        black_inc=clocks.increment,
    )
