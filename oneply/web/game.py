"""The game between the user and the engine: running clocks, takebacks, and its JSON."""

import time

import chess

from common.errors import OneplyError
from common.pgn import RESULT_BY_WINNER
from common.score_conversion import convert_to_white_value
from engine.decision import Decision
from lab.game_runner import ClockedGame, Outcome, TimeControl
from oneply.web.positions import Json, find_termination, serialize_move, serialize_position


class Game(ClockedGame):
    def __init__(
        self,
        board: chess.Board,
        user_color: chess.Color,
        time_control: TimeControl | None,
        model_name: str,
    ) -> None:
        names = {user_color: "You", not user_color: f"Oneply {model_name}"}
        super().__init__(board, names, time_control)
        self._user_color, self._model_name = user_color, model_name
        self._start_fen = board.fen()
        self._moves: list[Json] = []  # One for each ply.
        self._turn_start_time = time.monotonic()

    @property
    def is_engine_turn(self) -> bool:
        return not self.outcome and self.board.turn != self._user_color

    @property
    def is_clock_running(self) -> bool:
        """The clocks start with the first move."""
        return bool(self.clocks and self.plies and not self.outcome)

    @property
    def can_take_back(self) -> bool:
        return any(ply.color == self._user_color for ply in self.plies)

    def get_remaining_seconds(self, color: chess.Color) -> float:
        elapsed = self._get_turn_seconds() if color == self.board.turn else 0
        return max(self.clocks[color] - elapsed, 0)

    def push_move(self, move: chess.Move, decision: Decision | None = None) -> None:
        """Play a legal move, unless the mover's time has expired. The engine gives `decision`."""
        color, notation = self.board.turn, serialize_move(self.board, move)
        self.add_ply(move, self._get_turn_seconds(), decision.move_result if decision else None)
        if self.is_timeout:
            return
        if decision:
            notation |= {
                "source": decision.source,
                "seconds": decision.seconds,
                "white_value": convert_to_white_value(decision.win_probability, color),
            }
            if self._moves:  # The user's previous move gets the value of the best reply.
                best_value = max(decision.values.values())
                self._moves[-1]["white_value"] = convert_to_white_value(best_value, color)
        self._moves.append(notation)
        self._turn_start_time = time.monotonic()

    def take_back(self) -> None:
        """Return to the position before the user's last move, even after the end of the game."""
        if not self.can_take_back:
            raise OneplyError("You have no move to take back.")
        while self.remove_ply().color != self._user_color:
            pass
        del self._moves[len(self.plies) :]
        self._turn_start_time = time.monotonic()

    def resign(self) -> None:
        if self.outcome:
            raise OneplyError("The game is already over.")
        self.charge_clock(self._get_turn_seconds())
        self.outcome = Outcome(not self._user_color, "resignation")

    def check_timeout(self) -> bool:
        """End the game and return True if the side to move has no time left."""
        if self.is_clock_running and not self.get_remaining_seconds(self.board.turn):
            self.charge_clock(self._get_turn_seconds())
        return self.is_timeout

    def serialize(self) -> Json:
        return {
            "line": {"fen": self._start_fen, "chess960": self.board.chess960},
            "moves": self._moves,
            "position": serialize_position(self.board),
            "user_color": chess.COLOR_NAMES[self._user_color],
            "model_name": self._model_name,
            "clocks": {chess.COLOR_NAMES[c]: self.get_remaining_seconds(c) for c in self.clocks},
            "is_clock_running": self.is_clock_running,
            "can_take_back": self.can_take_back,
            "outcome": self.outcome and self._serialize_outcome(self.outcome),
        }

    def _serialize_outcome(self, outcome: Outcome) -> Json:
        winner, cause = outcome
        termination = find_termination(self.board) or cause
        if cause == "timeout" and winner is None:
            termination = "timeout against insufficient material"
        return {
            "winner": None if winner is None else chess.COLOR_NAMES[winner],
            "termination": termination,
            "result": RESULT_BY_WINNER[winner],
        }

    def _get_turn_seconds(self) -> float:
        return time.monotonic() - self._turn_start_time if self.is_clock_running else 0
