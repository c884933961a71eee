"""One game's lifetime: reading its stream, and deciding when it has ended."""

import asyncio
import time
from functools import partial

import chess
import structlog

from bot.concurrency import TaskRegistry, wait_for_event
from bot.game.chat import GameChat
from bot.game.context import GameContext
from bot.game.player import GamePlayer
from bot.game.state import GameState
from bot.lichess.client import MAX_ONGOING_GAMES
from bot.lichess.conventions import FINAL_STATUSES, RUNNING_STATUSES, UNPLAYED_STATUSES, has_result
from bot.lichess.errors import LichessError
from bot.lichess.events import ChatLine, Event, GameFull, GameUpdate, MalformedEvent, OpponentGone
from bot.lichess.schemas import GameSummary
from bot.lichess.stream_reader import get_game_stream_delay, read_with_reconnect
from bot.status import GameStatus
from bot.storage.game_log import FinishedGame
from bot.storage.journal import Journal
from common.errors import OneplyError

STREAM_FAILURES_BEFORE_LOOKUP = 3
NOT_FOUND_STATUS = "notFound"
_LOGGED_FIELDS = ("url", "opponent", "opponent_rating", "color", "rated", "speed", "clock")


class GameSession:
    """Ends only on a known final status, or when Lichess no longer lists the game as running."""

    def __init__(
        self, summary: GameSummary, journal: Journal, context: GameContext, *, has_slot: bool
    ) -> None:
        """Without a slot, the session tries to abort the game before it plays."""
        self.state = GameState(summary, context.account_id)
        self.journal = journal
        self.final_status: str | None = None
        self.winner: str | None = None
        self._context, self._client = context, context.client
        self._timeouts = context.client.timeouts
        self._log = structlog.get_logger().bind(game=summary.id)
        self._chat = GameChat(self.state, journal, context.client, context.chat_queue)
        self._player = GamePlayer(self.state, journal, self._chat, context, self._reconnect_stream)
        self._tasks = TaskRegistry()
        self._should_abort = not has_slot
        self._has_metadata = self._was_seen_running = False
        self._finish_summary: GameSummary | None = None
        self._end_reported = asyncio.Event()

    @property
    def holds_slot(self) -> bool:
        return not (self.final_status or self.state.is_correspondence)

    @property
    def has_result(self) -> bool:
        return self.final_status not in (None, NOT_FOUND_STATUS) and has_result(
            self.final_status or "", self.winner
        )

    async def run(self) -> FinishedGame | None:
        """Play to the end. Return None if the streams did not report a complete result."""
        try:
            self._reconnect_stream()
            await self.journal.load()
            await self._end_reported.wait()
            deadline = time.monotonic() + self._timeouts.game_finish_timeout
            while not (self.state.is_over and self._finish_summary) and time.monotonic() < deadline:
                await wait_for_event(self._end_reported, deadline - time.monotonic())
        finally:
            self._player.stop()
            self._tasks.cancel_all()
        state, summary = self.state, self._finish_summary
        is_complete = state.has_position and state.is_over and (summary or not state.rated)
        if is_complete and has_result(state.last_update.status, state.last_update.winner):
            return state.build_finished_game(summary.rating_diff if summary else None)
        return None

    def handle_game_finish(self, summary: GameSummary) -> None:
        if summary.status in FINAL_STATUSES:
            self._finish_summary = summary
            self._end_game(summary.status, summary.winner)
        else:
            self._start_lookup()

    def handle_ongoing_games(self, summary: GameSummary | None, requested_at: float) -> None:
        """Compare the stream with this game's entry in the account's ongoing games, if any."""
        if self.final_status or self.state.updated_at > requested_at:
            return
        if summary is None:
            self._start_lookup()
        elif summary.is_my_turn and self.state.has_position and not self.state.is_own_turn:
            self._log.warning("the game stream has missed a move")
            self._reconnect_stream()

    def get_status(self) -> GameStatus:
        state = self.state
        evaluations = self.journal.list_recent_evaluations(len(state.moves), 1)
        has_last_move = state.has_position and state.moves
        return GameStatus(
            id=state.id,
            url=f"{self._client.url}/{state.id}",
            opponent=state.opponent.display_name,
            opponent_rating=state.opponent.rating,
            opponent_type=state.opponent.type,
            color=chess.COLOR_NAMES[state.color],
            rated=state.rated,
            speed=state.speed,
            clock=str(state.clock) if state.clock else None,
            arena_id=state.arena_id,
            fen=state.board.fen() if state.has_position else None,
            last_move=state.board.peek().uci() if has_last_move else None,
            ply_count=len(state.moves),
            white_seconds=state.get_seconds_left(chess.WHITE),
            black_seconds=state.get_seconds_left(chess.BLACK),
            win_probability=evaluations[0].win_probability if evaluations else None,
            source=evaluations[0].source if evaluations else None,
        )

    def _reconnect_stream(self) -> None:
        """The new connection starts with a snapshot of the whole game."""
        self._tasks.cancel("resync")
        read_stream = partial(self._client.stream_game, self.state.id, self._handle_event)
        self._tasks.start(
            "stream",
            read_with_reconnect(
                f"game {self.state.id}", read_stream, self._get_reconnect_delay, self._timeouts
            ),
        )

    def _get_reconnect_delay(self, error: LichessError | None, failure_count: int) -> float | None:
        if self.state.is_over:
            return None
        if failure_count >= STREAM_FAILURES_BEFORE_LOOKUP:
            if self.final_status:
                return None
            self._start_lookup()
        if self.state.is_correspondence:
            return self._timeouts.compute_backoff(failure_count)
        return get_game_stream_delay(self._timeouts, error, failure_count)

    def _handle_event(self, event: Event) -> None:
        match event:
            case GameUpdate() if self._has_metadata:
                self._handle_update(event, is_snapshot=False)
            case GameFull():
                if not self._has_metadata:
                    self._handle_metadata(event)
                self._handle_update(event.state, is_snapshot=True)
            case OpponentGone() if not self.final_status:
                self._player.handle_opponent_gone(event)
            case ChatLine() if event.username.lower() != self._context.account_id:
                model_name = self._context.supervisor.engine.get_model_name(self.state.board)
                self._chat.handle_line(event, model_name)
            case MalformedEvent(type="gameFull" | "gameState"):
                self._schedule_resync(f"malformed {event.type}: {event.cause}")

    def _handle_metadata(self, full: GameFull) -> None:
        self._has_metadata = True
        engine = self._context.supervisor.engine
        self.state.apply_metadata(full, allow_chess960=engine.supports_chess960)
        self._context.on_slot_change()
        status = self.get_status()
        self._log.info(
            "game resumed" if len(full.state.moves.split()) >= 2 else "game started",
            **{name: getattr(status, name) for name in _LOGGED_FIELDS},
            **({"arena": status.arena_id} if status.arena_id else {}),
        )

    def _handle_update(self, update: GameUpdate, *, is_snapshot: bool) -> None:
        state = self.state
        try:
            has_changed = state.apply_update(update)
        except OneplyError as error:
            self._schedule_resync(str(error))
            return
        if state.is_over:
            self._end_game(update.status, update.winner)
        elif not self.final_status:
            self._was_seen_running = True
            self._act_on_position(has_changed=has_changed, is_snapshot=is_snapshot)
        if has_changed and state.has_position:
            self._context.observer.on_position(state, self.journal)

    def _act_on_position(self, *, has_changed: bool, is_snapshot: bool) -> None:
        if not self.state.is_supported:
            self._log.warning("resigning: unsupported variant", variant=self.state.variant)
            self._player.resign_game()
        elif self._should_abort and self.state.is_abortable:
            if "abort" not in self._tasks:
                self._tasks.start("abort", self._abort_for_lack_of_slot())
        else:
            self._player.handle_update(
                has_changed=has_changed, is_snapshot=is_snapshot or self._should_abort
            )
            self._should_abort = False

    async def _abort_for_lack_of_slot(self) -> None:
        try:
            await self._client.abort_game(self.state.id)
            self._log.info("aborted a game that has no slot")
            await asyncio.sleep(self._timeouts.move_ack_timeout)
        except LichessError as error:
            self._log.warning("playing a game that has no slot", cause=str(error))
        self._should_abort = False
        if not self.final_status:
            self._act_on_position(has_changed=False, is_snapshot=True)

    def _schedule_resync(self, cause: str) -> None:
        async def resync() -> None:
            await asyncio.sleep(self._timeouts.game_resync_delay)
            self._reconnect_stream()

        if "resync" not in self._tasks:
            self._log.warning("rereading the game", cause=cause)
            self._tasks.start("resync", resync())

    def _start_lookup(self) -> None:
        if "lookup" not in self._tasks:
            self._tasks.start("lookup", self._look_up_status())

    async def _look_up_status(self) -> None:
        """End the session if Lichess confirms that the game is not running."""
        is_listed: bool | None = None  # None if the list is unavailable or truncated.
        try:
            ongoing_games = await self._client.list_ongoing_games()
            if self.state.id in {game.id for game in ongoing_games}:
                is_listed = True
            elif len(ongoing_games) < MAX_ONGOING_GAMES:
                is_listed = False
        except LichessError as error:
            self._log.warning("ongoing games not listed", cause=str(error))
        if not is_listed:
            await self._end_game_by_export(is_unlisted=is_listed is False)
        await asyncio.sleep(self._timeouts.game_lookup_interval)

    async def _end_game_by_export(self, *, is_unlisted: bool) -> None:
        try:
            export = await self._client.export_game(self.state.id)
        except LichessError as error:
            silent_seconds = time.monotonic() - self.state.updated_at
            if (
                error.status == 404
                and is_unlisted
                and silent_seconds > self._timeouts.game_lookup_margin
            ):
                self._end_game(NOT_FOUND_STATUS, None)
            return
        if export.status in FINAL_STATUSES or (
            is_unlisted and export.status not in RUNNING_STATUSES
        ):
            self._end_game(export.status, export.winner)

    def _end_game(self, status: str, winner: str | None) -> None:
        """Either stream may report the end first, or be the only one to report it."""
        self.winner = self.winner or winner
        if not self.final_status:
            self.final_status = status
            self._player.stop()
            if self._was_seen_running and status not in (*UNPLAYED_STATUSES, NOT_FOUND_STATUS):
                self._chat.send_goodbyes(self._context.settings)
            self._context.on_slot_change()
        self._end_reported.set()
