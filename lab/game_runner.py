"""One game between two players, to its end by the rules, without adjudication."""

import datetime
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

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


@dataclass(frozen=True)
class GameResult:
    pgn: chess.pgn.Game
    winner: chess.Color | None
    timed_out_color: chess.Color | None  # It draws if its opponent has no mating material.
    move_results: Mapping[chess.Color, list[MoveResult]]

    def get_score(self, color: chess.Color) -> float:
        return 0.5 if self.winner is None else float(self.winner == color)


def play_game(
    start_board: chess.Board,
    players: Mapping[chess.Color, Player],
    time_control: TimeControl | None,
    stop_event: threading.Event | None = None,
) -> GameResult:
    """Raise `InterruptedError` if `stop_event` is set before the game ends."""
    board = start_board.copy()
    pgn = create_game(board)
    node = pgn.end()
    move_results: dict[chess.Color, list[MoveResult]] = {chess.WHITE: [], chess.BLACK: []}
    remaining = dict.fromkeys(chess.COLORS, time_control.seconds if time_control else 0.0)
    clocks = Clocks(remaining, time_control.increment) if time_control else None
    is_timeout = False
    while not is_game_over(board):
        if stop_event and stop_event.is_set():
            raise InterruptedError
        mover = board.turn
        result = players[mover].select_move(board, clocks, game=pgn)
        if clocks:
            if is_timeout := result.seconds > remaining[mover]:
                break
            remaining[mover] += clocks.increment - result.seconds
        move_results[mover].append(result)
        board.push(result.move)
        node = node.add_variation(result.move)
        clock = remaining[mover] if clocks else None
        annotate_move(node, mover, result.win_probability, result.source, clock)

    is_decisive = board.is_checkmate() or (
        is_timeout and not board.has_insufficient_material(not board.turn)
    )
    winner = not board.turn if is_decisive else None
    pgn.headers.update(
        Event="Oneply match",
        Date=datetime.datetime.now(datetime.UTC).strftime("%Y.%m.%d"),
        White=sanitize_pgn_text(players[chess.WHITE].name),
        Black=sanitize_pgn_text(players[chess.BLACK].name),
        Result=RESULT_BY_WINNER[winner],
        TimeControl=str(time_control or "-"),
        Termination="time forfeit" if is_timeout else "normal",
    )
    return GameResult(pgn, winner, board.turn if is_timeout else None, move_results)
