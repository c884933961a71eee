"""`running/ID.jsonl`: the bot's moves in an unfinished game, kept for a restart."""

import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from bot.concurrency import Worker
from bot.lichess.conventions import ID_PATTERN
from bot.storage.files import append_line, read_json_lines

JOURNAL_DIRECTORY = "running"


class JournalEntry(BaseModel):
    model_config = ConfigDict(frozen=True, validate_by_name=True, serialize_by_alias=True)

    ply: int  # The number of moves played in this game before `move`.
    move: str
    win_probability: float | None = Field(
        validation_alias="win", serialization_alias="win", ge=0, le=1
    )
    source: str
    model: str
    uci_elo: int | None = None  # None at full strength.


class Journal:
    """Disk errors and corrupt lines are ignored: they must not affect the game."""

    def __init__(self, data_directory: Path, game_id: str, disk_worker: Worker) -> None:
        self._path = data_directory / JOURNAL_DIRECTORY / f"{game_id}.jsonl"
        self._disk_worker = disk_worker
        self.entries: dict[int, JournalEntry] = {}  # By ply; a move replaces one taken back.

    async def load(self) -> None:
        """Create the file if it is missing: it marks the game as not yet recorded."""
        self.entries = await self._disk_worker.submit(_read_entries, self._path) | self.entries

    def list_recent_evaluations(self, ply: int, count: int) -> list[JournalEntry]:
        """The latest `count` entries up to `ply` that have a win probability, newest first."""
        entries = map(self.entries.get, range(ply, -1, -1))
        evaluated = (entry for entry in entries if entry and entry.win_probability is not None)
        return list(islice(evaluated, count))

    def add_entry(self, entry: JournalEntry) -> None:
        self.entries[entry.ply] = entry
        self._disk_worker.submit(_append_entry, self._path, entry)

    def delete(self) -> None:
        self._disk_worker.submit(_delete_file, self._path)


def list_journaled_games(data_directory: Path) -> list[str]:
    paths = (data_directory / JOURNAL_DIRECTORY).glob("*.jsonl")
    return [path.stem for path in paths if re.fullmatch(ID_PATTERN, path.stem)]


def _read_entries(path: Path) -> dict[int, JournalEntry]:
    entries = {}
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        for _, line in read_json_lines(path):
            with suppress(ValidationError):
                entry = JournalEntry.model_validate(line)
                entries[entry.ply] = entry
        path.touch()
    return entries


def _append_entry(path: Path, entry: JournalEntry) -> None:
    with suppress(OSError):
        append_line(path, entry.model_dump_json(), fsync=False)


def _delete_file(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
