"""`state.json`: what the bot keeps between runs, and rebuilding it from the game log."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import structlog
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from bot.concurrency import Worker
from bot.storage.files import write_durably
from bot.storage.game_record import GameRecord
from bot.timeouts import DAY
from common.errors import OneplyError, format_validation_error

log = structlog.get_logger()

STATE_FILE = "state.json"


class _StoredModel(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, allow_inf_nan=False)


class Rating(_StoredModel):
    rating: int
    deviation: int | None
    provisional: bool
    read_at: float


class StartedGame(_StoredModel):
    game_id: str
    opponent_id: str
    started_at: float


class BotState(_StoredModel):
    """Times are in seconds since the epoch."""

    account: str = ""
    first_started: float = Field(default_factory=time.time)
    # Every game that had ended by then is in the log.
    backfilled_until: float = Field(default=0, alias="filled_until")
    ratings: dict[str, Rating] = {}  # By speed.
    challenged_at: list[float] = []
    bot_games_at: list[float] = []
    no_challenges_until: float = 0
    # By opponent id. Matchmaking skips the opponent until then.
    cooldown_until: dict[str, float] = Field(default={}, alias="resting_until")
    started_games: list[StartedGame] = []  # In order, for the limits on games with one opponent.
    joined_arenas: list[str] = []  # Lichess pairs the bot in these until it withdraws.

    def prune_expired_entries(self) -> None:
        now = time.time()
        self.challenged_at = [at for at in self.challenged_at if at > now - DAY]
        self.bot_games_at = [at for at in self.bot_games_at if at > now - DAY]
        self.cooldown_until = {user: at for user, at in self.cooldown_until.items() if at > now}
        self.started_games = [game for game in self.started_games if game.started_at > now - DAY]


class BotStateStore:
    def __init__(self, data_directory: Path, state: BotState, disk_worker: Worker) -> None:
        self.state = state
        self._path, self._disk_worker = data_directory / STATE_FILE, disk_worker

    @contextmanager
    def update_state(self) -> Iterator[BotState]:
        """If the write fails, the changes stay in memory and the next update saves them."""
        yield self.state
        self.state.prune_expired_entries()
        self._disk_worker.submit(_write_state, self._path, self.state.model_dump_json())


def read_state(data_directory: Path) -> tuple[BotState, str | None]:
    """Return the valid keys of the file, and what is wrong with the rest, if anything."""
    try:
        data = from_json((data_directory / STATE_FILE).read_text("utf-8-sig"))
    except FileNotFoundError:
        return BotState(), None
    except ValueError as error:
        return BotState(), f"invalid JSON: {error}"
    if not isinstance(data, dict):
        return BotState(), "not a JSON object"
    try:
        state = BotState.model_validate(data)
    except ValidationError as error:
        invalid_keys = {details["loc"][0] for details in error.errors()}
        valid_data = {key: value for key, value in data.items() if key not in invalid_keys}
        return BotState.model_validate(valid_data), format_validation_error(error)
    is_complete = state.account and "first_started" in data
    return state, None if is_complete else "account or first_started is missing"


def _write_state(path: Path, text: str) -> None:
    try:
        write_durably(path, text)
    except OSError as error:
        log.error("state not saved", cause=str(error))


def load_state(data_directory: Path, records: Sequence[GameRecord], account_id: str) -> BotState:
    """Raise OneplyError if `data_directory` belongs to an account other than `account_id`."""
    path = data_directory / STATE_FILE
    state, problem = read_state(data_directory)
    if problem:
        with suppress(OSError):
            shutil.copyfile(path, path.with_name(f"{STATE_FILE}.corrupt"))
        if "first_started" not in state.model_fields_set:  # The bot was running at the last write.
            state.first_started = min(state.first_started, path.stat().st_mtime)
    elif records and not path.exists():
        problem = "the file is missing"
    if problem:
        log.warning(f"recovering {STATE_FILE} from the game log", cause=problem, path=str(path))
        _recover_state(state, records)
    if state.account not in ("", account_id):
        raise OneplyError(
            f"{data_directory} holds the games of {state.account}. "
            f"Give {account_id} its own data_dir."
        )
    state.account = account_id
    return state


def _recover_state(state: BotState, records: Sequence[GameRecord]) -> None:
    if not records:
        return
    state.account = state.account or records[-1].account or ""
    # A game that started before this time and is not in the log has a journal.
    state.first_started = min(state.first_started, records[0].finished_at.timestamp())
    state.bot_games_at = state.bot_games_at or [
        record.finished_at.timestamp()
        for record in records
        if record.opponent_is_bot and record.opponent_type != "ai"
    ]
    state.challenged_at = state.challenged_at or list(state.bot_games_at)  # An estimate.
    state.started_games = state.started_games or [
        StartedGame(
            game_id=record.game_id,
            opponent_id=(record.opponent or "").lower(),
            started_at=record.finished_at.timestamp(),
        )
        for record in records
        if not record.arena_id
    ]
    state.prune_expired_entries()
