"""A game with clocks, and the loop that plays one between two players. Times are in seconds."""

import datetime
import threading
from collections.abc import Mapping
from typing import Literal, NamedTuple

import chess
import chess.pgn

from common.pgn import RESULT_BY_WINNER, annotate_move, create_game, sanitize_pgn_text
from engine.decision import MoveResult
from engine.safeguards.draw_rules import is_game_over
from lab.players import Clocks, Player


class TimeControl(NamedTuple):
    seconds: float
    increment: float

    def __str__(self) -> str:
        """As in PGN's TimeControl tag."""
        return f"{self.seconds:g}+{self.increment:g}"


class Outcome(NamedTuple):
    winner: chess.Color | None
    cause: Literal["position", "timeout", "resignation"]


class Ply(NamedTuple):
    color: chess.Color
    result: MoveResult | None  # None for a person's move.
    clocks_before: dict[chess.Color, float]
    clock_after: float | None


class ClockedGame:
    """The moves, clocks and outcome of a game without adjudication. The caller measures time."""

    def __init__(
        self, board: chess.Board, names: Mapping[chess.Color, str], time_control: TimeControl | None
    ) -> None:
        self.board, self.names, self.time_control = board, names, time_control
        self.plies: list[Ply] = []  # Without the moves that `board` already has.
        self.clocks = dict.fromkeys(chess.COLORS, time_control.seconds) if time_control else {}
        self.outcome = self._find_outcome()
        self._start_time = datetime.datetime.now().astimezone()

    @property
    def is_timeout(self) -> bool:
        return self.outcome is not None and self.outcome.cause == "timeout"

    def add_ply(self, move: chess.Move, seconds: float, result: MoveResult | None) -> None:
        """Play the legal `move`, unless the `seconds` that it took exhaust the mover's clock."""
        color, clocks_before = self.board.turn, self.clocks.copy()
        self.charge_clock(seconds)
        if self.outcome:
            return
        if self.time_control:
            self.clocks[color] += self.time_control.increment
        self.plies.append(Ply(color, result, clocks_before, self.clocks.get(color)))
        self.board.push(move)
        self.outcome = self._find_outcome()

    def remove_ply(self) -> Ply:
        """Undo the last ply, even in a finished game, and restore both clocks."""
        ply = self.plies.pop()
        self.board.pop()
        self.clocks, self.outcome = ply.clocks_before, None
        return ply

    def charge_clock(self, seconds: float) -> None:
        """Deduct `seconds` from the side to move, and end the game if it has no time left."""
        color = self.board.turn
        if self.clocks:
            self.clocks[color] = max(self.clocks[color] - seconds, 0)
            if not self.clocks[color]:
                is_draw = self.board.has_insufficient_material(not color)
                self.outcome = Outcome(None if is_draw else not color, "timeout")

    def get_score(self, color: chess.Color) -> float:
        """The points of `color` in a finished game."""
        winner = self.outcome and self.outcome.winner
        return 0.5 if winner is None else float(winner == color)

    def list_move_results(self, color: chess.Color) -> list[MoveResult]:
        return [ply.result for ply in self.plies if ply.color == color and ply.result]

    def build_pgn(self, event: str, round_number: int | None = None) -> chess.pgn.Game:
        headers = {
            "Event": sanitize_pgn_text(event),
            "Date": f"{self._start_time:%Y.%m.%d}",
            "Round": str(round_number or "?"),
            "White": sanitize_pgn_text(self.names[chess.WHITE]),
            "Black": sanitize_pgn_text(self.names[chess.BLACK]),
            "Result": RESULT_BY_WINNER[self.outcome.winner] if self.outcome else "*",
            "TimeControl": str(self.time_control or "-"),
        }
        if self.outcome:
            headers["Termination"] = "time forfeit" if self.is_timeout else "normal"
        pgn = create_game(self.board, headers)
        for node, ply in zip(reversed(pgn.mainline()), reversed(self.plies), strict=False):
            result = ply.result
            value, source = (result.win_probability, result.source) if result else (None, None)
            annotate_move(node, ply.color, value, source, ply.clock_after)
        return pgn

    def _find_outcome(self) -> Outcome | None:
        if not is_game_over(self.board):
            return None
        return Outcome(not self.board.turn if self.board.is_checkmate() else None, "position")


def play_game(
    start_board: chess.Board,
    players: Mapping[chess.Color, Player],
    time_control: TimeControl | None,
    stop_event: threading.Event | None = None,
) -> ClockedGame:
    """Raise `InterruptedError` if `stop_event` is set before the game ends."""
    names = {color: player.name for color, player in players.items()}
    game = ClockedGame(start_board.copy(), names, time_control)
    while not game.outcome:
        if stop_event and stop_event.is_set():
            raise InterruptedError
        clocks = Clocks(game.clocks, time_control.increment) if time_control else None
        result = players[game.board.turn].select_move(game.board, clocks, game)
        game.add_ply(result.move, result.seconds, result)
    return game
