"""The stores of one data directory, which share one worker for disk access."""

from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path

from bot.concurrency import Worker
from bot.lichess.client import LichessClient
from bot.storage.game_log import GameLog
from bot.storage.game_record import GameRecord, read_game_log
from bot.storage.journal import Journal
from bot.storage.state import BotStateStore
from bot.storage.state_recovery import load_state
from bot.storage.sync_worker import SyncWorker

HEARTBEAT_FILE = "heartbeat"


class DataDirectory:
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
        self.sync_worker = SyncWorker(
            client,
            path,
            state_store=self.state_store,
            game_log=self.game_log,
            disk_worker=self._worker,
            active_game_ids=active_game_ids,
        )

    def open_journal(self, game_id: str) -> Journal:
        return Journal(self._path, game_id, self._worker)

    async def touch_heartbeat(self) -> None:
        with suppress(OSError):
            await self._worker.submit((self._path / HEARTBEAT_FILE).touch)

    async def close(self) -> None:
        """Wait for the queued writes."""
        await self._worker.submit(lambda: None)
        self._worker.close()
