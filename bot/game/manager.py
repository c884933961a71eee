"""The running games: one session for each game that Lichess says is running."""

import math
import time
from collections.abc import Callable

import structlog

from bot.concurrency import TaskRegistry
from bot.game.context import GameContext
from bot.game.session import NOT_FOUND_STATUS, GameSession
from bot.lichess.schemas import GameSummary
from bot.storage.data_directory import DataDirectory

log = structlog.get_logger()

MAX_ENDED_GAME_IDS = 1000


class GameManager:
    def __init__(
        self,
        context: GameContext,
        storage: DataDirectory,
        sessions: dict[str, GameSession],
        on_game_end: Callable[[GameSession, bool], None],
    ) -> None:
        """`on_game_end` also receives whether this is the first session of that game to end."""
        self._context, self._storage, self._on_game_end = context, storage, on_game_end
        self._client, self._timeouts = context.client, context.client.timeouts
        self._sessions = sessions
        self._ended_at: dict[str, float] = {}
        self._tasks = TaskRegistry()

    def is_known(self, game_id: str) -> bool:
        return game_id in self._sessions or game_id in self._ended_at

    def needs_session(self, game_id: str) -> bool:
        """False also for a game that has just ended, since a report of it may be stale."""
        seconds_since_end = time.monotonic() - self._ended_at.get(game_id, -math.inf)
        return (
            game_id not in self._sessions and seconds_since_end > self._timeouts.game_lookup_margin
        )

    def start_session(self, summary: GameSummary, *, has_slot: bool) -> None:
        journal = self._storage.open_journal(summary.id)
        session = GameSession(summary, journal, self._context, has_slot=has_slot)
        self._sessions[summary.id] = session
        self._tasks.start(summary.id, self._run_session(session))

    def handle_game_finish(self, summary: GameSummary) -> None:
        if session := self._sessions.get(summary.id):
            session.handle_game_finish(summary)
        elif summary.id not in self._storage.game_log:  # It started while the stream was down.
            self._storage.sync_worker.request_backfill()

    async def list_games_without_session(self) -> list[GameSummary]:
        """Check the sessions against Lichess's ongoing games, and return those that have none."""
        requested_at = time.monotonic()
        games = {game.id: game for game in await self._client.list_ongoing_games()}
        for game_id, session in self._sessions.items():
            session.handle_ongoing_games(games.get(game_id), requested_at)
        return [game for game in games.values() if self.needs_session(game.id)]

    def close(self) -> None:
        self._tasks.cancel_all()

    async def _run_session(self, session: GameSession) -> None:
        game_id, storage = session.state.id, self._storage
        is_recorded = False
        try:
            if finished_game := await session.run():
                await storage.game_log.add_game(finished_game, session.journal)
                storage.sync_worker.request_flush()
                storage.sync_worker.request_rating_refresh()
                is_recorded = True
        except Exception:
            log.exception("game not recorded; its export will be used", game=game_id)
        if not (is_recorded or session.has_result):
            log.info(
                "game ended without a result",
                game=game_id,
                status=session.final_status,
                opponent=session.state.opponent.display_name,
            )
        if session.final_status in ("aborted", NOT_FOUND_STATUS):
            session.journal.delete()
        elif not is_recorded:
            storage.sync_worker.request_backfill()
        is_first_end = self._ended_at.pop(game_id, None) is None
        self._ended_at[game_id] = time.monotonic()
        if len(self._ended_at) > MAX_ENDED_GAME_IDS:
            del self._ended_at[next(iter(self._ended_at))]
        del self._sessions[game_id]
        self._on_game_end(session, is_first_end)
