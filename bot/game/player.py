"""The bot's actions in one game: moves, offers, aborting, resigning and claiming."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from bot.concurrency import TaskRegistry
from bot.game.chat import GameChat
from bot.game.context import GameContext
from bot.game.engine_supervisor import EngineRestartLimitError
from bot.game.state import GameState
from bot.lichess.client import OfferType
from bot.lichess.errors import LichessError
from bot.lichess.events import OpponentGone
from bot.settings import GameSettings
from bot.storage.journal import Journal, JournalEntry
from engine.decision import MoveResult

OFFER_TYPES: tuple[OfferType, ...] = ("draw", "takeback")
RESIGN_MOVE_COUNT = 3
DRAW_OFFER_RANGE = (0.45, 0.55)
MIN_DRAW_OFFER_INTERVAL_PLIES = 20  # Lichess ignores more frequent offers.
MAX_CLOCK_FRACTION_PER_RETRY = 1 / 4
MIN_RETRY_DELAY_FRACTION = 1 / 5
MIN_ENGINE_TIMEOUT_SECONDS = 0.5


class OfferPolicy:
    """When to offer or accept a draw, grant a takeback, or resign."""

    def __init__(self, state: GameState, journal: Journal) -> None:
        self._state, self._journal = state, journal
        self._open_offers: set[OfferType] = set()
        self._last_draw_offer_ply = 0

    def take_new_offers(self) -> set[OfferType]:
        """The opponent's offers that were not open at the previous call."""
        previous_offers = self._open_offers
        self._open_offers = set(filter(self._state.has_opponent_offer, OFFER_TYPES))
        return self._open_offers - previous_offers

    def should_accept(self, offer_type: OfferType, settings: GameSettings) -> bool:
        if offer_type == "takeback":
            policy = settings.takebacks
            return policy == "always" or (policy == "casual" and not self._state.rated)
        values = self._get_recent_win_probabilities(1)
        return any(value < settings.accept_draw_below for value in values)

    def should_resign(self, settings: GameSettings) -> bool:
        if not settings.resign_below:
            return False
        values = self._get_recent_win_probabilities(RESIGN_MOVE_COUNT)
        return len(values) == RESIGN_MOVE_COUNT and max(values) < settings.resign_below

    def should_offer_draw(self, settings: GameSettings) -> bool:
        """A true result counts as an offer made."""
        move_count, ply = settings.offer_draw_after, len(self._state.moves)
        if not move_count or ply < self._last_draw_offer_ply + MIN_DRAW_OFFER_INTERVAL_PLIES:
            return False
        values = self._get_recent_win_probabilities(move_count)
        low, high = DRAW_OFFER_RANGE
        if len(values) < move_count or not all(low <= value <= high for value in values):
            return False
        self._last_draw_offer_ply = ply
        return True

    def _get_recent_win_probabilities(self, count: int) -> list[float]:
        entries = self._journal.list_recent_evaluations(len(self._state.moves), count)
        return [entry.win_probability or 0 for entry in entries]


class GamePlayer:
    def __init__(
        self,
        state: GameState,
        journal: Journal,
        chat: GameChat,
        context: GameContext,
        reconnect_stream: Callable[[], None],
    ) -> None:
        self._state, self._journal, self._chat, self._context = state, journal, chat, context
        self._client, self._timeouts = context.client, context.client.timeouts
        self._reconnect_stream = reconnect_stream
        self._log = structlog.get_logger().bind(game=state.id)
        self._offers = OfferPolicy(state, journal)
        self._tasks = TaskRegistry()
        self._selected_move: MoveResult | None = None  # For the current position.
        self._is_thinking = False
        self._has_greeted = False

    def handle_update(self, *, has_changed: bool, is_snapshot: bool) -> None:
        """A snapshot comes from opening the stream, so it shows whether a move sent has arrived."""
        state = self._state
        if has_changed:
            self._handle_position_change()
        if state.is_own_turn:
            if has_changed or (is_snapshot and not (self._is_thinking and "move" in self._tasks)):
                self._tasks.start("move", self._play_turn(), eager=True)
        elif state.is_abortable and "abort" not in self._tasks:
            self._tasks.start("abort", self._abort_on_first_move_timeout())
        for offer_type in self._offers.take_new_offers():
            self._tasks.start(offer_type, self._respond_to_offer(offer_type))

    def handle_opponent_gone(self, event: OpponentGone) -> None:
        self._tasks.cancel("claim")
        if event.gone and event.claim_win_in_seconds is not None:
            self._tasks.start("claim", self._claim_victory(event.claim_win_in_seconds))

    def resign_game(self) -> None:
        if "resign" not in self._tasks:
            self._tasks.start("resign", self._send_until_accepted(self._client.resign_game))

    def stop(self) -> None:
        self._tasks.cancel_all()

    def _handle_position_change(self) -> None:
        state, settings, move = self._state, self._context.settings, self._selected_move
        self._selected_move = None
        self._tasks.cancel("move")
        self._tasks.cancel("abort")
        if not move or move.move not in state.board.move_stack[-2:]:
            return
        self._log.debug("moved", move=move.move.uci(), seconds=move.seconds)
        if len(state.moves) <= 3 and not self._has_greeted and len(self._journal.entries) == 1:
            self._has_greeted = True
            self._chat.send_greetings(settings)
        if self._offers.should_offer_draw(settings):
            self._tasks.start("draw", self._send_offer("draw", accept=True))

    async def _play_turn(self) -> None:
        """Cancelled when the position changes, which is how a move is acknowledged."""
        try:
            result = self._selected_move or await self._compute_move()
        except EngineRestartLimitError as error:
            self._context.on_fatal_error(
                f"The engine keeps failing ({error}). Check the engine settings."
            )
            if not self._state.is_correspondence:
                self.resign_game()
            return
        if self._offers.should_resign(self._context.settings):
            self.resign_game()
            await asyncio.sleep(self._timeouts.move_ack_timeout)  # If that fails, play on.
        await asyncio.sleep(await self._send_move(result.move.uci()))
        self._reconnect_stream()

    async def _compute_move(self) -> MoveResult:
        state, supervisor = self._state, self._context.supervisor
        seconds = state.compute_move_seconds(self._context.settings.move_overhead_ms / 1000)
        timeout = min(
            seconds + self._timeouts.engine_timeout_margin,
            max(state.get_own_seconds_left() / 2, MIN_ENGINE_TIMEOUT_SECONDS),
        )
        self._is_thinking = True
        result = self._selected_move = await supervisor.select_move(state.board, seconds, timeout)
        self._is_thinking = False
        self._journal.add_entry(
            JournalEntry(
                ply=len(state.moves),
                move=result.move.uci(),
                win_probability=result.win_probability,
                source=result.source,
                model=supervisor.engine.get_model_name(state.board),
                uci_elo=supervisor.engine.elo_limit,
            )
        )
        return result

    async def _send_move(self, move: str) -> float:
        """Retry until Lichess accepts or rejects `move`. Return how long to wait for its echo.

        Resending is safe: a move that was played is illegal the second time.
        """
        timeouts, rate_limiter = self._timeouts, self._context.rate_limiter
        while True:
            if delay := rate_limiter.reserve_delay(self._state.get_own_seconds_left()):
                await asyncio.sleep(delay)
            timeout = self._limit_to_clock(timeouts.move_timeout, timeouts.min_move_timeout)
            try:
                await self._client.make_move(self._state.id, move, timeout)
                return self._limit_to_clock(timeouts.move_ack_timeout, timeouts.game_resync_delay)
            except LichessError as error:
                self._log_failure(f"move {move}", error)
                if not error.is_retryable:  # The game has ended, or an earlier attempt arrived.
                    return timeouts.game_resync_delay
                delay = timeouts.move_retry_delay
                if error.is_rate_limit:
                    rate_limiter.start_throttling()
                    delay = timeouts.move_rate_limit_delay
            await asyncio.sleep(self._limit_to_clock(delay, delay * MIN_RETRY_DELAY_FRACTION))

    def _limit_to_clock(self, seconds: float, min_seconds: float) -> float:
        clock_limit = self._state.get_own_seconds_left() * MAX_CLOCK_FRACTION_PER_RETRY
        return min(seconds, max(clock_limit, min_seconds))

    async def _respond_to_offer(self, offer_type: OfferType) -> None:
        accept = self._offers.should_accept(offer_type, self._context.settings)
        await self._send_offer(offer_type, accept=accept)

    async def _send_offer(self, offer_type: OfferType, *, accept: bool) -> None:
        try:
            await self._client.send_offer(self._state.id, offer_type, accept=accept)
        except LichessError as error:
            self._log_failure(offer_type, error)

    async def _abort_on_first_move_timeout(self) -> None:
        await asyncio.sleep(self._context.settings.abort_after)
        self._log.info("aborting: the opponent has not moved")
        await self._send_until_accepted(self._client.abort_game)
        await asyncio.sleep(self._timeouts.move_ack_timeout)
        self._reconnect_stream()  # The stream has shown neither the abort nor a move.

    async def _claim_victory(self, delay: float) -> None:
        """Lichess rejects or ignores a claim that is early or is made on the claimant's turn."""
        await asyncio.sleep(delay)
        while True:
            await self._send_until_accepted(self._client.claim_victory)
            await asyncio.sleep(self._timeouts.game_action_retry_delay)

    async def _send_until_accepted(self, send: Callable[[str], Awaitable[None]]) -> None:
        """Also return after an error that is not retryable."""
        while True:
            try:
                return await send(self._state.id)
            except LichessError as error:
                self._log_failure(send.__name__, error)
                if not error.is_retryable:
                    return None
            await asyncio.sleep(self._timeouts.game_action_retry_delay)

    def _log_failure(self, request: str, error: LichessError) -> None:
        write_log = self._log.debug if error.status == 400 else self._log.warning
        write_log("request failed", request=request, cause=str(error))
