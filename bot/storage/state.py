"""`state.json`: what the bot keeps between runs, besides its games."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import structlog
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from bot.concurrency import Worker
from bot.storage.durable_write import write_durably
from bot.timeouts import DAY
from common.errors import format_validation_error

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
