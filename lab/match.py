"""Plays a match of paired openings between two players, several games at a time."""

import itertools
import queue
import threading
from collections.abc import Callable, Generator, Sequence
from typing import NamedTuple

import chess

from lab.game_runner import GameResult, TimeControl, play_game
from lab.players import Player


class PlayerPair(NamedTuple):
    """The players of one of the simultaneous games."""

    engine: Player
    opponent: Player


class MatchGame(NamedTuple):
    number: int  # Games 0 and 1 use the first opening, and so on.
    opening: chess.Board
    result: GameResult

    @property
    def engine_color(self) -> chess.Color:
        return self.number % 2 == 0

    @property
    def engine_score(self) -> float:
        return self.result.get_score(self.engine_color)


def play_match(
    player_pairs: Sequence[PlayerPair],
    get_opening: Callable[[int], chess.Board],
    game_count: int,
    time_control: TimeControl | None,
) -> Generator[MatchGame]:
    """Yield each game when it ends. Closing the generator early aborts the games in progress."""
    numbers = iter(range(game_count))
    outcomes: queue.SimpleQueue[MatchGame | Exception] = queue.SimpleQueue()
    stop_event = threading.Event()

    def play_games(pair: PlayerPair) -> None:
        try:
            for number in numbers:
                players = dict(zip((number % 2 == 0, number % 2 == 1), pair, strict=True))
                opening = get_opening(number // 2)
                result = play_game(opening, players, time_control, stop_event)
                result.pgn.headers["Round"] = str(number + 1)
                outcomes.put(MatchGame(number, opening, result))
        except Exception as error:  # Raised again on the caller's thread.
            outcomes.put(error)

    workers = [threading.Thread(target=play_games, args=[pair]) for pair in player_pairs]
    try:
        for worker in workers:
            worker.start()
        for _ in range(game_count):
            if isinstance(outcome := outcomes.get(), Exception):
                raise outcome
            yield outcome
    except BaseException:
        stop_event.set()
        for player in itertools.chain.from_iterable(player_pairs):
            player.cancel_move()
        raise
    finally:
        for worker in filter(threading.Thread.is_alive, workers):
            worker.join()
