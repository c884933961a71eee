"""The local server's users, and the move selection of its local opponents."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import chess

from engine.safeguards.finisher.quiescence import PIECE_VALUES, QuiescenceSearch

GLICKO_Q = math.log(10) / 400
NEW_BOT_RATING = 3000
NEW_BOT_DEVIATION = 500
MIN_DEVIATION = 60
PROVISIONAL_DEVIATION = 110
MAX_RATING_CHANGE = 700

type Json = dict[str, Any]


@dataclass
class User:
    name: str
    rating: int = 1500
    deviation: float = MIN_DEVIATION
    is_bot: bool = True
    ai_level: int | None = None  # Lichess's own Stockfish, which has no account.
    bio: str = "A bot on the practice server."
    allows_takebacks: bool = False  # The preference that upgrading to BOT turns off.
    select_move: Callable[[chess.Board], chess.Move] | None = None  # None if a test moves for it.
    challenge_response: str | None = "accept"  # Or a decline reason, or None for no response.

    @property
    def id(self) -> str:
        return self.name.lower()

    @property
    def is_provisional(self) -> bool:
        return self.deviation >= PROVISIONAL_DEVIATION

    def serialize_player(self) -> Json:
        if self.ai_level:
            return {"aiLevel": self.ai_level}
        player = {"id": self.id, "name": self.name, "rating": self.rating}
        player |= {"title": "BOT"} if self.is_bot else {}
        return player | ({"provisional": True} if self.is_provisional else {})

    def serialize_profile(self) -> Json:
        perf = {"games": 1, "rating": self.rating, "rd": round(self.deviation), "prog": 0}
        perf |= {"prov": True} if self.is_provisional else {}
        return {
            "id": self.id,
            "username": self.name,
            "perfs": dict.fromkeys(("bullet", "blitz", "rapid", "classical"), perf),
            **({"title": "BOT"} if self.is_bot else {}),
            **({"profile": {"bio": self.bio}} if self.bio else {}),
        }

    def update_rating(self, opponent_rating: int, score: float) -> int:
        """Apply Glicko for one game against an established rating. Return the change."""
        expected = 1 / (1 + math.exp(GLICKO_Q * (opponent_rating - self.rating)))
        variance = 1 / (self.deviation**-2 + GLICKO_Q**2 * expected * (1 - expected))
        change = round(GLICKO_Q * variance * (score - expected))
        change = max(min(change, MAX_RATING_CHANGE), -MAX_RATING_CHANGE)
        self.rating, self.deviation = self.rating + change, max(variance**0.5, MIN_DEVIATION)
        return change


def create_bot_account(name: str) -> User:
    return User(name, NEW_BOT_RATING, NEW_BOT_DEVIATION)


def select_random_move(board: chess.Board) -> chess.Move:
    return random.choice(list(board.legal_moves))


def select_greedy_move(board: chess.Board) -> chess.Move:
    def evaluate_move(move: chess.Move) -> float:
        captured_value = PIECE_VALUES.get(board.piece_type_at(move.to_square) or 0, 0)
        return math.inf if board.gives_checkmate(move) else captured_value + random.random()

    return max(board.legal_moves, key=evaluate_move)


def select_quiescence_move(board: chess.Board) -> chess.Move:
    def evaluate_move(move: chess.Move) -> float:
        if board.gives_checkmate(move):
            return math.inf
        return QuiescenceSearch(board).evaluate_move(move) + 20 * random.random()

    return max(list(board.legal_moves), key=evaluate_move)


def create_local_opponents() -> list[User]:
    """Their ratings are nominal, so a practice rating does not predict a Lichess rating."""
    return [
        User("RandomMover", 1100, select_move=select_random_move),
        User("GreedyMover", 1300, select_move=select_greedy_move),
        User("CarefulMover", 1500, select_move=select_quiescence_move),
    ]
