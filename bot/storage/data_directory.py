"""The stores of one data directory, and the background jobs that synchronize them with Lichess."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Container
from contextlib import suppress
from pathlib import Path

import structlog

from bot.concurrency import TaskRegistry, Worker
from bot.lichess.client import LichessClient
from bot.lichess.conventions import CHESS960, RUNNING_STATUSES, SPEEDS, has_result
from bot.lichess.errors import LichessError
from bot.lichess.schemas import Account, GameExport
from bot.storage.game_log import FinishedGame, GameLog
from bot.storage.game_record import GameRecord, read_game_log
from bot.storage.journal import Journal, list_journaled_games
from bot.storage.state import BotStateStore, Rating, load_state
from bot.timeouts import HOUR

log = structlog.get_logger()

HEARTBEAT_FILE = "heartbeat"
# Lichess filters exports by creation time. A game that lasted longer than this has a journal.
BACKFILL_OVERLAP_SECONDS = 4 * HOUR

type SyncJob = Callable[[], Awaitable[bool]]  # Returns whether it is complete.


class DataDirectory:
    """The state, the game log and the journals, which share one worker for disk access."""

    def __init__(
        self,
        path: Path,
        account_id: str,
        client: LichessClient,
        *,
        active_game_ids: Container[str],
        on_record: Callable[[GameRecord], None],
    ) -> None:
        """Read the log and the state. This blocks, so it precedes the dispatcher."""
        contents = read_game_log(path)
        state = load_state(path, contents.records, account_id)
        self._path, self._worker = path, Worker("disk")
        self.state_store = BotStateStore(path, state, self._worker)
        self.game_log = GameLog(
            path,
            contents,
            account_id=account_id,
            site_url=client.url,
            disk_worker=self._worker,
            on_record=on_record,
        )
        self.sync_worker = SyncWorker(self, client, active_game_ids)

    def open_journal(self, game_id: str) -> Journal:
        return Journal(self._path, game_id, self._worker)

    async def list_journaled_games(self) -> list[str]:
        return await self._worker.submit(list_journaled_games, self._path)

    async def touch_heartbeat(self) -> None:
        with suppress(OSError):
            await self._worker.submit((self._path / HEARTBEAT_FILE).touch)

    async def close(self) -> None:
        """Wait for the queued writes."""
        await self._worker.submit(lambda: None)
        self._worker.close()


class SyncWorker:
    """Backfills `games.jsonl` and refreshes the ratings. Retries each job until it is complete."""

    def __init__(
        self, storage: DataDirectory, client: LichessClient, active_game_ids: Container[str]
    ) -> None:
        self._storage, self._client, self._timeouts = storage, client, client.timeouts
        self._state_store, self._game_log = storage.state_store, storage.game_log
        self._active_game_ids = active_game_ids
        self._tasks = TaskRegistry()
        self._pending_jobs: set[SyncJob] = set()
        self._job_locks: dict[SyncJob, asyncio.Lock] = defaultdict(asyncio.Lock)

    def request_backfill(self) -> None:
        self._request_job(self._backfill_games, self._timeouts.backfill_interval)

    def request_rating_refresh(self) -> None:
        self._request_job(self._refresh_ratings, self._timeouts.rating_refresh_interval)

    def request_flush(self) -> None:
        self._request_job(self._game_log.flush, 0)

    def store_ratings(self, account: Account) -> None:
        with self._state_store.update_state() as state:
            state.ratings = {
                perf_key: Rating(
                    rating=round(perf.rating),
                    deviation=None if perf.deviation is None else round(perf.deviation),
                    provisional=perf.provisional,
                    read_at=time.time(),
                )
                for perf_key, perf in account.perfs.items()
                if perf_key in (*SPEEDS, CHESS960) and perf.rating is not None
            }

    async def close(self) -> None:
        """Attempt each unfinished job once more, without its retry delay."""
        await self._game_log.flush()
        for job in (self._backfill_games, self._refresh_ratings):
            await self._attempt_job(job)
        self._tasks.cancel_all()

    def _request_job(self, job: SyncJob, interval: float) -> None:
        self._pending_jobs.add(job)
        if job not in self._tasks:
            self._tasks.start(job, self._run_job(job, interval))

    async def _run_job(self, job: SyncJob, interval: float) -> None:
        while job in self._pending_jobs:
            await asyncio.sleep(max(interval, await self._attempt_job(job)))

    async def _attempt_job(self, job: SyncJob) -> float:
        """Return the minimum delay before the next attempt."""
        async with self._job_locks[job]:
            if job not in self._pending_jobs:
                return 0
            self._pending_jobs.remove(job)
            delay = self._timeouts.storage_retry_delay
            try:
                if await job():
                    return 0
            except LichessError as error:
                log.warning("records not updated", cause=str(error))
                if error.is_rate_limit:
                    delay = self._timeouts.rate_limit_backoff
                elif error.is_retryable:
                    delay = self._timeouts.sync_retry_delay
                else:
                    return 0
            self._pending_jobs.add(job)
            return delay

    async def _refresh_ratings(self) -> bool:
        self.store_ratings(await self._client.get_account())
        return True

    async def _backfill_games(self) -> bool:
        state, started_at = self._state_store.state, time.time()
        is_complete = True
        for game_id in await self._storage.list_journaled_games():
            is_complete &= await self._reconcile_journal(game_id)
        since = max(state.first_started, state.backfilled_until - BACKFILL_OVERLAP_SECONDS)
        exports = await self._client.export_games(state.account, since)
        for export in sorted(exports, key=lambda export: export.created_at):
            if export.created_at >= since - 0.001 and export.id not in self._game_log:
                await self._record_export(export)
        if not await self._game_log.flush():
            return False
        with self._state_store.update_state() as state:
            state.backfilled_until = started_at
        return is_complete

    async def _reconcile_journal(self, game_id: str) -> bool:
        """Return False if the game has no session, and its export is still unfinished."""
        if game_id in self._active_game_ids:
            return True
        journal = self._storage.open_journal(game_id)
        if game_id in self._game_log:
            if await self._game_log.flush():
                journal.delete()
            return True
        try:
            export = await self._client.export_game(game_id)
        except LichessError as error:
            if error.is_rate_limit:
                raise
            if error.status != 404:  # The other games must not wait for this one.
                log.warning("export failed", game=game_id, cause=str(error))
                return False
            if game_id not in self._active_game_ids:
                journal.delete()
            return True
        await self._record_export(export)
        return export.status not in RUNNING_STATUSES or game_id in self._active_game_ids

    async def _record_export(self, export: GameExport) -> None:
        if export.id in self._active_game_ids or export.status in RUNNING_STATUSES:
            return
        journal = self._storage.open_journal(export.id)
        if not has_result(export.status, export.winner):
            journal.delete()
            return
        await journal.load()
        try:
            game = FinishedGame.from_export(export, self._state_store.state.account)
            await self._game_log.add_game(game, journal)
        except (ValueError, OverflowError) as error:  # A rating or a time is out of range.
            log.error("game not recorded", game=export.id, cause=str(error))
        self.request_rating_refresh()
