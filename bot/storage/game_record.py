"""The lines of `games.jsonl`, and reading them."""

import datetime
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field, PlainSerializer, ValidationError

from bot.lichess.conventions import DRAW_STATUSES, STANDARD, STANDARD_VARIANTS
from bot.storage.files import read_json_lines
from common.errors import format_validation_error

GAMES_FILE = "games.jsonl"
PGN_DIRECTORY = "pgn"
PRACTICE_DIRECTORY = "practice"  # Inside the data directory, with the same layout.
FORMAT_VERSION = 1
SCORE_BY_RESULT = {"win": 1.0, "draw": 0.5, "loss": 0.0}

type BotResult = Literal["win", "draw", "loss"]


def _validate_timestamp(value: datetime.datetime) -> datetime.datetime:
    if not 2000 < value.year < 3000:
        raise ValueError("the year is out of range")
    return value if value.tzinfo else value.replace(tzinfo=datetime.UTC)


_Timestamp = Annotated[
    datetime.datetime,
    AfterValidator(_validate_timestamp),
    PlainSerializer(lambda value: value.isoformat(timespec="milliseconds"), when_used="json"),
]
_Rating = Annotated[int, Field(ge=-10_000, le=10_000)]


class GameRecord(BaseModel):
    format: Literal[1] = 1
    game_id: str
    finished_at: _Timestamp
    rated: bool
    speed: str
    color: str | None = None
    result: BotResult
    status: str | None = None
    opponent: str | None = None
    opponent_rating: _Rating | None
    opponent_is_bot: bool  # True for a BOT account and for Lichess's AI.
    rating_before: _Rating | None
    rating_diff: _Rating | None
    plies: int | None = None
    model: str | None = None
    sources: dict[str, Annotated[int, Field(ge=0, le=1_000_000)]] | None = None
    # Lines written before 0.4.0 lack the rest.
    account: str | None = None
    variant: str = STANDARD
    opponent_type: str | None = None
    provisional: bool | None = None  # Whether `rating_before` was provisional.
    arena_id: str | None = None
    uci_elo: _Rating | None = None  # The lowest strength limit in the game; None at full strength.

    @property
    def score(self) -> float:
        return SCORE_BY_RESULT[self.result]

    @property
    def perf_key(self) -> str:
        """The rating that the game belongs to. Lichess keeps one for each speed and variant."""
        return self.speed if self.variant in STANDARD_VARIANTS else self.variant

    @property
    def category(self) -> str:
        """The section of the report. Each strength limit has its own."""
        return f"{self.perf_key} at UCI_Elo {self.uci_elo}" if self.uci_elo else self.perf_key

    @property
    def has_result(self) -> bool:
        """Releases before 0.4.0 logged `noStart` and `unknownFinish` without a winner as draws."""
        return self.result != "draw" or self.status is None or self.status in DRAW_STATUSES


@dataclass
class GameLogContents:
    records: list[GameRecord] = field(default_factory=list)  # In the order of `finished_at`.
    game_ids: set[str] = field(default_factory=set)  # Including those of skipped lines.
    errors: dict[int, str] = field(default_factory=dict)  # Why a line was skipped, by its number.


def read_game_log(data_directory: Path) -> GameLogContents:
    contents, records = GameLogContents(), {}
    for line_number, line in read_json_lines(data_directory / GAMES_FILE):
        if line is None:
            contents.errors[line_number] = "not a JSON object"
            continue
        contents.game_ids.add(str(line.get("game_id")))
        if (version := line.get("format", FORMAT_VERSION)) != FORMAT_VERSION:
            contents.errors[line_number] = f"format {version!r} needs a later release of Oneply"
            continue
        try:
            record = GameRecord.model_validate(line)
        except ValidationError as error:
            contents.errors[line_number] = format_validation_error(error)
            continue
        if record.has_result:
            records[record.game_id] = record
    contents.records = sorted(records.values(), key=lambda record: record.finished_at)
    return contents
