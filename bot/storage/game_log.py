"""Writing `games.jsonl` and the PGN files, exactly once for each game."""

import asyncio
import datetime
import json
from collections import deque
from collections.abc import Callable
from pathlib import Path

import structlog

from bot.concurrency import Worker
from bot.storage.durable_write import write_durably
from bot.storage.finished_game import FinishedGame, JournalEntries
from bot.storage.game_record import GAMES_FILE, PGN_DIRECTORY, GameLogContents, GameRecord
from bot.storage.journal import Journal
from bot.storage.jsonl import append_line

log = structlog.get_logger()

MAX_RECENT_RECORDS = 5000
_LOGGED_FIELDS = {"result", "status", "opponent", "color", "rating_before", "rating_diff"}


class GameLog:
    def __init__(
        self,
        data_directory: Path,
        contents: GameLogContents,
        *,
        account_id: str,
        site_url: str,
        disk_worker: Worker,
        on_record: Callable[[GameRecord], None],
    ) -> None:
        self._data_directory, self._account_id, self._site_url = (
            data_directory,
            account_id,
            site_url,
        )
        self._disk_worker, self._on_record = disk_worker, on_record
        self._game_ids = contents.game_ids
        self._recent_records = deque(contents.records, maxlen=MAX_RECENT_RECORDS)
        self._unwritten: deque[tuple[FinishedGame, GameRecord, Journal]] = deque()
        self._flush_lock = asyncio.Lock()

    def __contains__(self, game_id: str) -> bool:
        return game_id in self._game_ids

    def list_records_since(self, start: datetime.datetime) -> list[GameRecord]:
        return [record for record in self._recent_records if record.finished_at >= start]

    async def add_game(self, game: FinishedGame, journal: Journal) -> None:
        """Record `game` unless it is already recorded. Delete `journal` once it is on disk."""
        if game.id not in self._game_ids:
            record = game.build_record(journal.entries, self._account_id)
            self._game_ids.add(game.id)
            self._recent_records.append(record)
            self._unwritten.append((game, record, journal))
            fields = record.model_dump(include=_LOGGED_FIELDS)
            log.info("game finished", game=game.id, **fields, url=f"{self._site_url}/{game.id}")
            self._on_record(record)
        if await self.flush():
            journal.delete()

    async def flush(self) -> bool:
        """Return whether every record is on disk. Unwritten records wait for the next call."""
        async with self._flush_lock:
            while self._unwritten:
                game, record, journal = self._unwritten[0]
                try:
                    await self._disk_worker.submit(self._write_game, game, record, journal.entries)
                except OSError as error:
                    log.error("game not saved yet", game=game.id, cause=str(error))
                    return False
                self._unwritten.popleft()
                journal.delete()
            return True

    def _write_game(self, game: FinishedGame, record: GameRecord, entries: JournalEntries) -> None:
        """Runs on the disk worker."""
        pgn_path = self._data_directory / PGN_DIRECTORY / f"{game.id}.pgn"
        try:
            pgn = game.format_pgn(entries, self._site_url)
        except Exception:  # Otherwise this game would block every later record.
            log.exception("PGN not written", game=game.id)
        else:
            write_durably(pgn_path, pgn)
        line = json.dumps(record.model_dump(mode="json"))
        append_line(self._data_directory / GAMES_FILE, line, fsync=True)
