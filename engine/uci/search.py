"""One `go`, on its own thread: its `info` lines, and then exactly one `bestmove`."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import chess

from common.deadline import Deadline
from common.errors import OneplyError
from common.score_conversion import convert_to_centipawns
from engine.decision import Decision, MoveSource
from engine.engine import Engine
from engine.safeguards.draw_rules import is_game_over
from engine.uci.loader import EngineLoader
from engine.uci.options import UciSettings
from engine.uci.parsing import SearchLimits

NO_MOVE_RESPONSE = "bestmove (none)"
RESEND_INTERVAL_SECONDS = 2  # En Croissant drops a block of lines that closely follows another.
MAX_INFO_DELAY_SECONDS = 0.3  # Then `go infinite` sends its scores without their continuations.
STOP_TIMEOUT_SECONDS = 0.15  # Lets a fast network finish, so that `go` then `stop` gets its move.
# A network gives only an expected score. For display, this fraction of level games is drawn.
LEVEL_DRAW_PROBABILITY = 0.4

_EXECUTOR = ThreadPoolExecutor(1, "search")  # Faster than a new thread for each move.


class SearchThread:
    """Without an engine or a board there is no move, but the response keeps its usual timing."""

    def __init__(
        self,
        limits: SearchLimits,
        loader: EngineLoader,
        board: chess.Board | None,
        settings: UciSettings,
        send_lines: Callable[..., None],
    ) -> None:
        self._limits, self._settings, self._send_lines = limits, settings, send_lines
        overhead = settings.move_overhead_ms / 1000
        self._seconds = limits.compute_time_limit(board.turn, overhead) if board else math.inf
        self._deadline = Deadline(math.inf if limits.is_ponder else self._seconds)
        self._may_respond = threading.Event()
        if not (limits.is_infinite or limits.is_ponder):
            self._may_respond.set()
        self.is_running = True
        self._future = _EXECUTOR.submit(self._run, loader, board)

    def stop(self) -> None:
        self._deadline.expire_in(STOP_TIMEOUT_SECONDS)
        self._may_respond.set()

    def handle_ponder_hit(self) -> None:
        if self._limits.is_ponder and not self._limits.is_infinite:
            self._deadline.expire_in(self._seconds)
            self._may_respond.set()

    def join(self) -> None:
        """Wait for a search that ends by itself, and stop one that does not."""
        if not self._may_respond.is_set():
            self.stop()
        self._future.result()

    def _run(self, loader: EngineLoader, board: chess.Board | None) -> None:
        lines: list[str] = []
        response = NO_MOVE_RESPONSE
        try:
            reserved_seconds = self._seconds / 2 if math.isfinite(self._seconds) else 0
            if board and (engine := loader.wait_for_engine(self._deadline, reserved_seconds)):
                lines, response = self._search_position(engine, board, engine is not loader.engine)
        except Exception as error:  # The GUI needs a `bestmove` after any error.
            cause = error if isinstance(error, OneplyError) else repr(error)
            lines = [f"info string error: {cause}"]
        while not self._may_respond.is_set():
            self._send_lines(*lines)
            self._may_respond.wait(RESEND_INTERVAL_SECONDS)
        self.is_running = False
        self._send_lines(*lines, response)

    def _search_position(
        self, engine: Engine, board: chess.Board, is_fallback: bool
    ) -> tuple[list[str], str]:
        limits, settings = self._limits, self._settings
        if not (moves := limits.parse_search_moves(board) or list(board.legal_moves)):
            unit = "mate" if board.is_check() else "cp"
            return [f"info depth 0 score {unit} 0"], NO_MOVE_RESPONSE
        is_limited_play = settings.elo_limit and "movetime" in limits.parameters
        is_play = settings.multipv == 1 or limits.has_clock or is_limited_play
        decision = engine.select_move(
            board,
            self._deadline,
            moves=moves,
            multipv=settings.multipv,
            is_analysis=limits.is_infinite or not is_play,
        )
        if is_fallback:
            decision = replace(decision, source=MoveSource.FALLBACK)
        variations = self._build_variations(engine, board, decision)
        response = f"bestmove {decision.move}"
        if settings.ponder and (reply := _predict_reply(engine, board, variations[0])):
            response += f" ponder {reply}"
        return _format_info_lines(board, decision, variations, settings.show_wdl), response

    def _build_variations(
        self, engine: Engine, board: chess.Board, decision: Decision
    ) -> list[tuple[chess.Move, ...]]:
        """Line 1 starts with `bestmove`. Only mates and `go infinite` get a continuation."""
        ranking = decision.rank_moves() if self._settings.multipv > 1 else []
        moves = list(dict.fromkeys([decision.move, *ranking]))[: self._settings.multipv]
        variations: list[tuple[chess.Move, ...]] = [(move,) for move in moves]
        send_time = time.monotonic() + MAX_INFO_DELAY_SECONDS
        for index, move in enumerate(moves):
            is_analyzing = self._limits.is_infinite and not self._may_respond.is_set()
            if is_analyzing and time.monotonic() + decision.seconds > send_time:
                lines = _format_info_lines(board, decision, variations, self._settings.show_wdl)
                self._send_lines(*lines)
                send_time = math.inf
            if is_analyzing or move in decision.mates:
                variations[index] = engine.build_variation(board, decision, move, self._deadline)
        return variations


def _predict_reply(
    engine: Engine, board: chess.Board, variation: tuple[chess.Move, ...]
) -> chess.Move | None:
    if len(variation) > 1:
        return variation[1]
    board = board.copy()
    board.push(variation[0])
    if is_game_over(board):
        return None
    return max(board.legal_moves, key=engine.estimate_values(board).__getitem__)


def _format_info_lines(
    board: chess.Board,
    decision: Decision,
    variations: Sequence[Sequence[chess.Move]],
    show_wdl: bool,
) -> list[str]:
    nodes, milliseconds = decision.evaluation.node_count, round(decision.seconds * 1000)
    counters = f"nodes {nodes} nps {round(nodes / max(decision.seconds, 1e-6))} time {milliseconds}"
    lines = [f"info string source {decision.source}"]
    is_one_sided = any(map(board.has_insufficient_material, chess.COLORS))
    for number, variation in enumerate(variations, 1):
        value, mate = decision.values[variation[0]], decision.mates.get(variation[0])
        score = f"mate {mate.move_count}" if mate else f"cp {convert_to_centipawns(value)}"
        if show_wdl:
            score += f" wdl {_format_wdl(value, is_one_sided or variation[0] in decision.draws)}"
        pv = " ".join(map(str, variation))
        lines.append(f"info depth 1 multipv {number} score {score} {counters} pv {pv}")
    return lines


def _format_wdl(expected_score: float, is_one_sided: bool) -> str:
    """With `is_one_sided`, only the side that is ahead can win, if any."""
    draw_probability = LEVEL_DRAW_PROBABILITY * 4 * expected_score * (1 - expected_score)
    if is_one_sided:
        draw_probability = 2 * min(expected_score, 1 - expected_score)
    wins, losses = (
        round(1000 * (score - draw_probability / 2))
        for score in (expected_score, 1 - expected_score)
    )
    return f"{wins} {1000 - wins - losses} {losses}"
