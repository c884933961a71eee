"""A challenge and its game on the local server, with Lichess's rules, clocks and JSON."""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import chess

from bot.local_server.users import Json, User

SPEED_THRESHOLDS = [(1500, "classical"), (480, "rapid"), (180, "blitz"), (30, "bullet")]
STATUS_IDS = {
    "started": 20,
    "aborted": 25,
    "mate": 30,
    "resign": 31,
    "stalemate": 32,
    "timeout": 33,
    "draw": 34,
    "outoftime": 35,
    "noStart": 37,
}
UNKNOWN_FINISH_ID = 38
MAX_PLIES = 600
ARENA_FIRST_MOVE_SECONDS = {"bullet": 16, "blitz": 21, "rapid": 25, "classical": 30}


class HttpError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(kw_only=True)
class ServerChallenge:
    """A challenge, which also holds the terms of the game that it starts."""

    challenger: User
    recipient: User
    id: str = field(default_factory=lambda: secrets.token_hex(4))
    rated: bool = True
    base_seconds: int = 180
    increment_seconds: int = 0
    days_per_move: int | None = None  # Replaces the clock.
    variant: str = "standard"
    fen: str = chess.STARTING_FEN
    challenger_color: chess.Color = field(default_factory=lambda: secrets.choice(chess.COLORS))
    arena_id: str | None = None

    @property
    def speed(self) -> str:
        if self.days_per_move:
            return "correspondence"
        duration = self.base_seconds + 40 * self.increment_seconds
        return next((name for start, name in SPEED_THRESHOLDS if duration >= start), "ultraBullet")

    def serialize_terms(self) -> Json:
        return {
            "id": self.id,
            "rated": self.rated,
            "speed": self.speed,
            "perf": {"name": self.speed.title()},
            "variant": {"key": self.variant, "name": self.variant.title()},
            **({"initialFen": self.fen} if self.variant in ("fromPosition", "chess960") else {}),
        }

    def serialize(self) -> Json:
        clock = {"type": "clock", "limit": self.base_seconds, "increment": self.increment_seconds}
        days = {"type": "correspondence", "daysPerTurn": self.days_per_move}
        return {
            **self.serialize_terms(),
            "status": "created",
            "challenger": self.challenger.serialize_player(),
            "destUser": self.recipient.serialize_player(),
            "timeControl": days if self.days_per_move else clock,
            "color": "random",
            "finalColor": chess.COLOR_NAMES[self.challenger_color],
        }


def is_automatic_draw(board: chess.Board) -> bool:
    """Lichess claims threefold repetition itself when a bot is playing."""
    return board.is_insufficient_material() or board.halfmove_clock >= 100 or board.is_repetition()


class ServerGame:
    def __init__(self, terms: ServerChallenge, on_change: Callable[[ServerGame], None]) -> None:
        self.id, self.terms, self._on_change = terms.id, terms, on_change
        self.users = {
            terms.challenger_color: terms.challenger,
            not terms.challenger_color: terms.recipient,
        }
        self._players = {color: user.serialize_player() for color, user in self.users.items()}
        self.board = chess.Board(terms.fen, chess960=terms.variant == "chess960")
        self.status = "started"
        self.winner: chess.Color | None = None
        self.offers: set[str] = set()  # Such as `wdraw` or `btakeback`.
        self.chat_lines: list[Json] = []
        self.is_opponent_gone = False
        self.rating_diffs: dict[chess.Color, int] = {}
        self._initial_seconds = 86_400 * (terms.days_per_move or 0) or terms.base_seconds
        self.seconds_left = dict.fromkeys(chess.COLORS, float(self._initial_seconds))
        self._clock_centiseconds: list[int] = []
        self.created_at = self._moved_at = time.time()
        self._timer: asyncio.TimerHandle | None = None
        self._restart_timer()

    @property
    def is_running(self) -> bool:
        return self.status == "started"

    @property
    def has_clock_started(self) -> bool:
        return len(self.board.move_stack) >= 2

    def get_color(self, user: User) -> chess.Color:
        return self.users[chess.WHITE] is user

    def play_move(self, color: chess.Color, uci: str) -> None:
        if not self.is_running or color != self.board.turn:
            raise HttpError(400, "Not your turn, or game already over")
        try:
            move = self.board.parse_uci(uci)
        except ValueError as error:
            raise HttpError(400, str(error)) from error
        if self.board.chess960 and move.uci() != uci:
            raise HttpError(400, f"In Chess960 the king castles onto its rook, not by {uci}")
        if self.has_clock_started and not self.terms.days_per_move:
            self.seconds_left[color] = self._get_seconds_left(color) + self.terms.increment_seconds
        self.board.push(move)
        self._clock_centiseconds.append(round(100 * self.seconds_left[color]))
        self.offers &= {f"{chess.COLOR_NAMES[color][0]}draw"}
        if self.board.is_checkmate():
            self.end_game("mate", color)
        elif self.board.is_stalemate():
            self.end_game("stalemate")
        elif is_automatic_draw(self.board) or len(self.board.move_stack) > MAX_PLIES:
            self.end_game("draw")
        else:
            self._restart_timer()
            self._on_change(self)

    def handle_offer(self, color: chess.Color, offer_type: str, *, accept: bool) -> None:
        """Make, accept or decline a `draw` or `takeback` offer."""
        own_offer, opponent_offer = (
            chess.COLOR_NAMES[side][0] + offer_type for side in (color, not color)
        )
        bots_allow = all(user.allows_takebacks for user in self.users.values() if user.is_bot)
        is_forbidden = offer_type == "takeback" and (self.terms.arena_id or not bots_allow)
        if is_forbidden or not self.is_running:
            return
        if not accept:
            self.offers.discard(opponent_offer)
        elif opponent_offer not in self.offers:
            self.offers.add(own_offer)
            self._on_change(self)
        elif offer_type == "draw":
            self.end_game("draw")
        else:
            self.offers.clear()
            for _ in range(1 if self.board.turn == color else 2):
                self.board.pop()
                self._clock_centiseconds.pop()
            self._restart_timer()
            self._on_change(self)

    def abort_game(self) -> None:
        if self.has_clock_started or self.terms.arena_id:
            raise HttpError(400, "This game can no longer be aborted")
        self.end_game("aborted")

    def resign_game(self, color: chess.Color) -> None:
        if self.has_clock_started or self.terms.arena_id:
            self.end_game("resign", not color)
        else:
            self.abort_game()

    def end_game(self, status: str, winner: chess.Color | None = None) -> None:
        if not self.is_running:
            raise HttpError(400, "Game already over")
        if self._timer:
            self._timer.cancel()
        self.status, self.winner, self._moved_at = status, winner, time.time()
        if self.terms.rated and self.has_clock_started:
            for color, user in self.users.items():
                score = 0.5 if winner is None else float(winner == color)
                opponent_rating = self._players[not color]["rating"]
                self.rating_diffs[color] = user.update_rating(opponent_rating, score)
        self._on_change(self)

    def serialize_state(self) -> Json:
        return {
            "type": "gameState",
            "moves": " ".join(map(chess.Move.uci, self.board.move_stack)),
            "wtime": round(1000 * self._get_seconds_left(chess.WHITE)),
            "btime": round(1000 * self._get_seconds_left(chess.BLACK)),
            **dict.fromkeys(("winc", "binc"), 1000 * self.terms.increment_seconds),
            "status": self.status,
            **self._serialize_winner(),
            **dict.fromkeys(self.offers, True),
        }

    def serialize_full(self) -> Json:
        return {
            "type": "gameFull",
            "initialFen": "startpos",
            **self.terms.serialize_terms(),
            "createdAt": round(1000 * self.created_at),
            **self._serialize_time_control(units_per_second=1000),
            **({"tournamentId": self.terms.arena_id} if self.terms.arena_id else {}),
            **{chess.COLOR_NAMES[color]: player for color, player in self._players.items()},
            "state": self.serialize_state(),
        }

    def serialize_summary(self, user: User) -> Json:
        """The `game` of `gameStart` and `gameFinish`."""
        color = self.get_color(user)
        opponent = self.users[not color]
        opponent_json: Json = {
            "id": opponent.id,
            "username": "BOT " * opponent.is_bot + opponent.name,
        }
        if level := opponent.ai_level:
            opponent_json = {"id": None, "username": f"Stockfish level {level}", "ai": level}
        return {
            **self.terms.serialize_terms(),
            "gameId": self.id,
            "color": chess.COLOR_NAMES[color],
            "fen": self.board.fen(),
            "isMyTurn": self.is_running and self.board.turn == color,
            "hasMoved": len(self.board.move_stack) > (self.board.root().turn != color),
            "secondsLeft": round(self._get_seconds_left(color)),
            "source": "arena" if self.terms.arena_id else "friend",
            **({"tournamentId": self.terms.arena_id} if self.terms.arena_id else {}),
            "status": {"id": STATUS_IDS.get(self.status, UNKNOWN_FINISH_ID), "name": self.status},
            "opponent": opponent_json | self._serialize_rating(not color),
            **self._serialize_rating(color),
            **self._serialize_winner(),
        }

    def serialize_export(self) -> Json:
        return {
            **self.terms.serialize_terms(),
            "variant": self.terms.variant,
            "createdAt": round(1000 * self.created_at),
            "lastMoveAt": round(1000 * self._moved_at),
            "status": self.status,
            "players": {
                chess.COLOR_NAMES[color]: self._serialize_export_player(color)
                for color in chess.COLORS
            },
            "moves": " ".join(map(self.board.root().san_and_push, self.board.move_stack)),
            **self._serialize_time_control(units_per_second=1),
            **({} if self.terms.days_per_move else {"clocks": self._clock_centiseconds}),
            **({"arenaTour": {"id": self.terms.arena_id}} if self.terms.arena_id else {}),
            **self._serialize_winner(),
        }

    def _restart_timer(self) -> None:
        self._moved_at, mover, loop = time.time(), self.board.turn, asyncio.get_running_loop()
        if self._timer:
            self._timer.cancel()
        if self.has_clock_started:
            winner = None if self.board.has_insufficient_material(not mover) else not mover
            seconds = self.seconds_left[mover]
            self._timer = loop.call_later(seconds, self.end_game, "outoftime", winner)
        elif self.terms.arena_id:
            seconds = ARENA_FIRST_MOVE_SECONDS[self.terms.speed]
            self._timer = loop.call_later(seconds, self.end_game, "noStart", not mover)

    def _get_seconds_left(self, color: chess.Color) -> float:
        is_running = self.has_clock_started and color == self.board.turn
        return max(self.seconds_left[color] - is_running * (time.time() - self._moved_at), 0)

    def _serialize_time_control(self, units_per_second: int) -> Json:
        if self.terms.days_per_move:
            return {"daysPerTurn": self.terms.days_per_move}
        initial, increment = self.terms.base_seconds, self.terms.increment_seconds
        clock = {"initial": units_per_second * initial, "increment": units_per_second * increment}
        return {"clock": clock}

    def _serialize_winner(self) -> Json:
        return {} if self.winner is None else {"winner": chess.COLOR_NAMES[self.winner]}

    def _serialize_rating(self, color: chess.Color) -> Json:
        rating = {key: value for key, value in self._players[color].items() if key == "rating"}
        return rating | ({"ratingDiff": self.rating_diffs[color]} if self.rating_diffs else {})

    def _serialize_export_player(self, color: chess.Color) -> Json:
        player = dict(self._players[color])
        user = {key: player.pop(key) for key in ("id", "name", "title") if key in player}
        return player | self._serialize_rating(color) | ({"user": user} if user else {})
