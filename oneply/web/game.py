"""One game between the user and the engine: its moves, clocks and result. Times are in seconds."""

import datetime
import time
from dataclasses import dataclass, field
from typing import NamedTuple

import chess

from common.errors import OneplyError
from common.pgn import RESULT_BY_WINNER, annotate_move, create_game, sanitize_pgn_text
from common.score_conversion import convert_to_white_value
from engine.decision import Decision
from lab.game_runner import TimeControl
from oneply.web.positions import Json, find_termination, serialize_move, serialize_position

USER_NAME = "You"
ENGINE_NAME = "Oneply"


class Outcome(NamedTuple):
    winner: chess.Color | None
    termination: str


class Ply(NamedTuple):
    notation: Json
    decision: Decision | None  # None for the user's moves.
    clocks_before: dict[chess.Color, float]  # A takeback restores them.
    clock_after: float | None


@dataclass
class Game:
    board: chess.Board
    user_color: chess.Color
    time_control: TimeControl | None
    model_name: str
    plies: list[Ply] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.outcome: Outcome | None = None
        self._date = datetime.datetime.now(datetime.UTC).astimezone()
        self._start_fen = self.board.fen()
        self._clocks = (
            dict.fromkeys(chess.COLORS, self.time_control.seconds) if self.time_control else {}
        )
        self._start_turn()

    @property
    def is_engine_turn(self) -> bool:
        return not self.outcome and self.board.turn != self.user_color

    @property
    def is_clock_running(self) -> bool:
        """The clocks start with the first move."""
        return bool(self._clocks and self.plies and not self.outcome)

    @property
    def can_take_back(self) -> bool:
        return any(ply.decision is None for ply in self.plies)

    def get_remaining_seconds(self, color: chess.Color) -> float:
        is_running = self.is_clock_running and color == self.board.turn
        elapsed = time.monotonic() - self._turn_start_time if is_running else 0
        return max(self._clocks[color] - elapsed, 0)

    def push_move(self, move: chess.Move, decision: Decision | None = None) -> None:
        """Play a legal move, unless the mover's time has expired."""
        if self.check_timeout():
            return
        mover, clocks_before = self.board.turn, self._clocks.copy()
        if self.time_control:
            self._clocks[mover] = self.get_remaining_seconds(mover) + self.time_control.increment
        notation = serialize_move(self.board, move)
        self.plies.append(Ply(notation, decision, clocks_before, self._clocks.get(mover)))
        self.board.push(move)
        self._start_turn()

    def take_back(self) -> None:
        """Return to the position before the user's last move, even after the end of the game."""
        if not self.can_take_back:
            raise OneplyError("You have no move to take back.")
        while True:
            self.board.pop()
            ply = self.plies.pop()
            if ply.decision is None:
                break
        self._clocks, self.outcome = ply.clocks_before, None
        self._start_turn()

    def resign(self) -> None:
        if self.outcome:
            raise OneplyError("The game is already over.")
        self._finish(Outcome(not self.user_color, "resignation"))

    def check_timeout(self) -> bool:
        """End the game and return True if the side to move has no time left."""
        if not self.is_clock_running or self.get_remaining_seconds(self.board.turn):
            return False
        opponent = not self.board.turn
        if self.board.has_insufficient_material(opponent):
            self._finish(Outcome(None, "timeout against insufficient material"))
        else:
            self._finish(Outcome(opponent, "timeout"))
        return True

    def serialize(self) -> Json:
        outcome = self.outcome
        return {
            "line": {"fen": self._start_fen, "chess960": self.board.chess960},
            "moves": self._serialize_moves(),
            "position": serialize_position(self.board),
            "user_color": chess.COLOR_NAMES[self.user_color],
            "model_name": self.model_name,
            "clocks": {chess.COLOR_NAMES[c]: self.get_remaining_seconds(c) for c in self._clocks},
            "is_clock_running": self.is_clock_running,
            "can_take_back": self.can_take_back,
            "outcome": outcome
            and {
                "winner": None if outcome.winner is None else chess.COLOR_NAMES[outcome.winner],
                "termination": outcome.termination,
                "result": RESULT_BY_WINNER[outcome.winner],
            },
        }

    def format_pgn(self) -> str:
        pgn = create_game(self.board)
        for node, ply in zip(pgn.mainline(), self.plies, strict=True):
            result = ply.decision.move_result if ply.decision else None
            value, source = (result.win_probability, result.source) if result else (None, None)
            annotate_move(node, not self.user_color, value, source, ply.clock_after)
        names = {
            self.user_color: USER_NAME,
            not self.user_color: sanitize_pgn_text(f"{ENGINE_NAME} {self.model_name}"),
        }
        pgn.headers.update(
            Event="Casual game",
            Date=f"{self._date:%Y.%m.%d}",
            White=names[chess.WHITE],
            Black=names[chess.BLACK],
            Result=RESULT_BY_WINNER[self.outcome.winner] if self.outcome else "*",
            TimeControl=str(self.time_control or "-"),
        )
        if self.outcome:
            is_timeout = self.outcome.termination.startswith("timeout")
            pgn.headers["Termination"] = "time forfeit" if is_timeout else "normal"
        return f"{pgn}\n"

    def _serialize_moves(self) -> list[Json]:
        """Each decision also values the user's previous move, by the best reply to it."""
        moves = [ply.notation.copy() for ply in self.plies]
        engine_color = not self.user_color
        for index, ply in enumerate(self.plies):
            if decision := ply.decision:
                moves[index] |= {
                    "source": decision.source,
                    "seconds": decision.seconds,
                    "white_value": convert_to_white_value(decision.win_probability, engine_color),
                }
                if index:
                    best_value = max(decision.values.values())
                    moves[index - 1]["white_value"] = convert_to_white_value(
                        best_value, engine_color
                    )
        return moves

    def _start_turn(self) -> None:
        self._turn_start_time = time.monotonic()
        if termination := find_termination(self.board):
            winner = not self.board.turn if self.board.is_checkmate() else None
            self.outcome = Outcome(winner, termination)

    def _finish(self, outcome: Outcome) -> None:
        self._clocks = {color: self.get_remaining_seconds(color) for color in self._clocks}
        self.outcome = outcome
