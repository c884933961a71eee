"""The JSON objects of the Lichess API, as typed records. Durations are in seconds."""

import datetime
import time
from typing import Annotated, Any, Literal

import chess
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from pydantic.alias_generators import to_camel
from pydantic_core import PydanticUseDefault

from bot.lichess.conventions import CORRESPONDENCE, ID_PATTERN, STANDARD, Clock

type ColorName = Literal["white", "black"]
type PlayerType = Literal["human", "bot", "ai"]  # "ai" is Lichess's own Stockfish.

ARENA_FINISHED_STATUS = 30


def _convert_milliseconds(value: Any) -> Any:
    """berserk converts some of these fields to timedelta or datetime, and leaves others as int."""
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, datetime.datetime):
        return value.timestamp()
    return value / 1000 if isinstance(value, int | float) else None


def _make_key_extractor(key: str) -> BeforeValidator:
    """A variant or status is a string in some responses and an object in others."""
    return BeforeValidator(lambda value: value.get(key) if isinstance(value, dict) else value)


def _expand_start_position(fen: str) -> str:
    return chess.STARTING_FEN if fen in ("", "startpos") else fen


Seconds = Annotated[float, BeforeValidator(_convert_milliseconds)]
Variant = Annotated[str, Field(min_length=1), _make_key_extractor("key")]
Status = Annotated[str, _make_key_extractor("name")]
Fen = Annotated[str, AfterValidator(_expand_start_position)]
Id = Annotated[str, Field(pattern=ID_PATTERN)]
UserId = Annotated[str, AfterValidator(str.lower)]


class Schema(BaseModel):
    """Unknown keys are ignored, and an invalid value of an optional field becomes its default."""

    model_config = ConfigDict(frozen=True, alias_generator=to_camel, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _use_default_if_invalid(
        cls, value: Any, handler: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> Any:
        try:
            return handler(value)
        except ValidationError:
            if cls.model_fields[info.field_name or ""].is_required():
                raise
            raise PydanticUseDefault from None


class LichessPlayer(Schema):
    id: UserId | None = None  # None for an anonymous human and for the AI.
    name: str | None = None
    title: str | None = None
    rating: int | None = None
    rating_diff: int | None = None
    provisional: bool = False
    ai_level: int | None = Field(default=None, validation_alias=AliasChoices("aiLevel", "ai"))

    @model_validator(mode="before")
    @classmethod
    def _flatten_user(cls, data: Any) -> Any:
        """Exports nest the user, and `gameStart` prefixes the username with the title."""
        if isinstance(data, dict) and isinstance(data.get("user"), dict):
            return data | data["user"]
        if isinstance(data, dict) and data.get("id") and isinstance(data.get("username"), str):
            title, _, name = data["username"].rpartition(" ")
            return {"title": title or None, "name": name} | data
        return data

    @property
    def type(self) -> PlayerType:
        if self.ai_level is not None:
            return "ai"
        return "bot" if self.title == "BOT" else "human"

    @property
    def is_bot(self) -> bool:
        return self.type == "bot"

    @property
    def display_name(self) -> str:
        if self.type == "ai":
            return f"Stockfish level {self.ai_level}"
        return self.name or self.id or "Anonymous"


class Perf(Schema):
    rating: float | None = None
    deviation: float | None = Field(default=None, validation_alias="rd")
    provisional: bool = Field(default=False, validation_alias="prov")
    game_count: int | None = Field(default=None, validation_alias="games")


class Account(Schema):
    id: UserId
    username: str = ""
    title: str | None = None
    perfs: dict[str, Perf] = {}
    bio: str = Field(default="", validation_alias=AliasPath("profile", "bio"))
    tos_violation: bool = False

    @property
    def is_bot(self) -> bool:
        return self.title == "BOT"


class Challenge(Schema):
    id: str
    challenger: LichessPlayer = LichessPlayer()
    recipient: LichessPlayer = Field(default=LichessPlayer(), validation_alias="destUser")
    variant: Variant | None = None
    initial_fen: Fen = chess.STARTING_FEN
    rated: bool | None = None
    speed: str | None = None
    base_seconds: int | None = Field(
        default=None, validation_alias=AliasPath("timeControl", "limit")
    )
    increment_seconds: int = Field(
        default=0, validation_alias=AliasPath("timeControl", "increment")
    )
    days_per_move: int | None = Field(
        default=None, validation_alias=AliasPath("timeControl", "daysPerTurn")
    )
    decline_reason: str = Field(default="generic", validation_alias="declineReasonKey")

    @property
    def clock(self) -> Clock | None:
        if self.base_seconds is None:
            return None
        return Clock(self.base_seconds, self.increment_seconds)

    @property
    def is_correspondence(self) -> bool:
        return self.speed == CORRESPONDENCE


class GameSummary(Schema):
    """The game in `gameStart`, `gameFinish` and /api/account/playing, from the bot's side."""

    id: Id = Field(validation_alias=AliasChoices("gameId", "id"))
    color: ColorName | None = None
    opponent: LichessPlayer = LichessPlayer()
    variant: Variant = STANDARD
    speed: str = "unknown"
    rated: bool = False
    status: Status = "started"
    winner: ColorName | None = None
    rating_diff: int | None = None
    has_moved: bool = False
    is_my_turn: bool = False
    seconds_left: float | None = None
    arena_id: Id | None = Field(default=None, validation_alias="tournamentId")


class GameExport(Schema):
    id: Id
    status: Status
    created_at: Seconds
    last_move_at: Seconds | None = None
    white: LichessPlayer = Field(
        default=LichessPlayer(), validation_alias=AliasPath("players", "white")
    )
    black: LichessPlayer = Field(
        default=LichessPlayer(), validation_alias=AliasPath("players", "black")
    )
    variant: Variant = STANDARD
    initial_fen: Fen | None = None
    speed: str = "unknown"
    rated: bool = False
    winner: ColorName | None = None
    moves: str = ""  # In SAN.
    base_seconds: int | None = Field(default=None, validation_alias=AliasPath("clock", "initial"))
    increment_seconds: int = Field(default=0, validation_alias=AliasPath("clock", "increment"))
    clock_centiseconds: list[int] = Field(default=[], validation_alias="clocks")
    arena_id: Id | None = Field(
        default=None, validation_alias=AliasChoices(AliasPath("arenaTour", "id"), "tournament")
    )


class Arena(Schema):
    """An entry of a team's list, or a full response; only the latter has `bots_allowed`."""

    id: Id
    name: str = Field(default="", validation_alias="fullName")
    variant: Variant = STANDARD
    bots_allowed: bool = False
    minutes: float = 0
    starts_at: datetime.datetime | None = None
    seconds_to_start: float | None = None
    seconds_to_finish: float | None = None
    status: int | None = None
    is_finished: bool = False
    pairings_closed: bool = False
    is_withdrawn: bool = Field(default=False, validation_alias=AliasPath("me", "withdraw"))
    eligible_teams: list[str] = Field(
        default=[], validation_alias=AliasPath("teamBattle", "joinWith")
    )
    received_at: float = Field(default_factory=time.time)

    @property
    def start_time(self) -> float:
        """Seconds since the epoch. Relative times take precedence, in case of clock skew."""
        if self.seconds_to_start is not None:
            return self.received_at + self.seconds_to_start
        if self.starts_at and self.seconds_to_finish is None:
            return self.starts_at.timestamp()
        return self.received_at

    @property
    def has_ended(self) -> bool:
        """Whether Lichess has stopped pairing."""
        return self.is_finished or self.pairings_closed or self.status == ARENA_FINISHED_STATUS
