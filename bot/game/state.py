"""The state of a game, as its streams have reported it."""

import math
import time

import chess

from bot.lichess.client import OfferType
from bot.lichess.conventions import (
    CORRESPONDENCE,
    FINAL_STATUSES,
    KNOWN_VARIANTS,
    STANDARD,
    Clock,
    parse_start_position,
)
from bot.lichess.events import GameFull, GameUpdate
from bot.lichess.schemas import GameSummary, LichessPlayer
from bot.storage.game_log import FinishedGame
from common.fen import IncrementalBoard
from engine.time_management import compute_move_time

MAX_MOVE_SECONDS = 30.0
MAX_FIRST_MOVE_SECONDS = 10.0  # The clock is not running yet, but an arena allows only 16 s.
UNKNOWN_CLOCK_SECONDS = 30.0  # Assumed if no event has reported the clock of a real-time game.


class GameState:
    """Starts from the game's summary. `board` is valid once `has_position` is true."""

    def __init__(self, summary: GameSummary, account_id: str) -> None:
        self.id, self._account_id = summary.id, account_id
        self.color = summary.color != "black"
        self.players = {self.color: LichessPlayer(id=account_id), not self.color: summary.opponent}
        self.rated, self.speed, self.variant = summary.rated, summary.speed, summary.variant
        self.arena_id = summary.arena_id
        self.clock: Clock | None = None
        self.is_supported = True
        self.has_position = False
        self.moves: list[str] = []
        self.last_update = GameUpdate(moves="")
        self.updated_at = time.monotonic()
        self._board = IncrementalBoard(chess.Board())
        self._seconds = {self.color: summary.seconds_left, not self.color: None}
        self._seconds_by_ply: dict[int, float] = {}

    def apply_metadata(self, full: GameFull, *, allow_chess960: bool) -> None:
        """Apply all of `full` but its `state`."""
        summary_opponent = self.opponent
        if self._account_id in (full.white.id, full.black.id):
            self.color = full.white.id == self._account_id
        self.players = {chess.WHITE: full.white, chess.BLACK: full.black}
        if not self.opponent.model_fields_set:
            self.players[not self.color] = summary_opponent
        if full.variant in KNOWN_VARIANTS:
            self.variant = full.variant
        self.speed = full.speed or self.speed
        self.rated = self.rated if full.rated is None else full.rated
        self.arena_id = full.arena_id or self.arena_id
        if full.base_seconds is not None:
            self.clock = Clock(round(full.base_seconds), round(full.increment_seconds))
        board = parse_start_position(self.variant, full.initial_fen, allow_chess960=allow_chess960)
        if self.variant == STANDARD and (board is None or board.chess960):
            board = chess.Board()
        self.is_supported = board is not None
        if board is not None:
            self._board = IncrementalBoard(board)

    def apply_update(self, update: GameUpdate) -> bool:
        """Return whether the moves changed: offers and added time repeat the same moves.

        Raise OneplyError for an illegal move; `has_position` is then false until the next update.
        """
        moves = update.moves.split()
        self.has_position = False
        if self.is_supported:
            self._board.update(moves)
            self.has_position = True
        has_changed = moves != self.moves
        self.last_update, self.moves, self.updated_at = update, moves, time.monotonic()
        reported = {chess.WHITE: update.white_seconds, chess.BLACK: update.black_seconds}
        self._seconds |= {side: value for side, value in reported.items() if value is not None}
        mover_seconds = reported[not self.board.turn]
        if has_changed and moves and self.clock and mover_seconds is not None:
            self._seconds_by_ply[len(moves) - 1] = mover_seconds
        return has_changed

    @property
    def board(self) -> chess.Board:
        return self._board.board

    @property
    def opponent(self) -> LichessPlayer:
        return self.players[not self.color]

    @property
    def is_correspondence(self) -> bool:
        return self.speed == CORRESPONDENCE

    @property
    def is_over(self) -> bool:
        """Only a known final status ends a game, whatever the position."""
        return self.last_update.status in FINAL_STATUSES

    @property
    def is_own_turn(self) -> bool:
        return self.has_position and self.board.turn == self.color and any(self.board.legal_moves)

    @property
    def has_clock_started(self) -> bool:
        return len(self.moves) >= 2

    @property
    def is_abortable(self) -> bool:
        """Lichess forbids aborting an arena game, and a correspondence move may take days."""
        return not (self.has_clock_started or self.arena_id or self.is_correspondence)

    def get_seconds_left(self, color: chess.Color) -> float | None:
        if (seconds := self._seconds[color]) is None:
            return None
        is_running = self.has_clock_started and self.board.turn == color and not self.is_over
        return max(seconds - (time.monotonic() - self.updated_at), 0) if is_running else seconds

    def get_own_seconds_left(self) -> float:
        if (seconds := self.get_seconds_left(self.color)) is None:
            return math.inf if self.is_correspondence else UNKNOWN_CLOCK_SECONDS
        return seconds

    def has_opponent_offer(self, offer_type: OfferType) -> bool:
        opponent_color = chess.COLOR_NAMES[not self.color]
        return bool(getattr(self.last_update, f"{opponent_color}_offers_{offer_type}"))

    def compute_move_seconds(self, overhead_seconds: float) -> float:
        increment = self.clock.increment_seconds if self.clock else 0
        seconds = compute_move_time(
            self.get_own_seconds_left(), increment, overhead=overhead_seconds
        )
        return min(seconds, MAX_MOVE_SECONDS if self.has_clock_started else MAX_FIRST_MOVE_SECONDS)

    def build_finished_game(self, rating_diff: int | None) -> FinishedGame:
        return FinishedGame(
            id=self.id,
            color=self.color,
            players=self.players,
            rated=self.rated,
            speed=self.speed,
            variant=self.variant,
            arena_id=self.arena_id,
            status=self.last_update.status,
            winner=self.last_update.winner,
            rating_diff=rating_diff,
            clock=self.clock,
            board=self.board.copy(),
            ply_count=len(self.moves),
            seconds_by_ply=dict(self._seconds_by_ply),
            finished_at=time.time(),
        )
