"""The schema of config.yaml, which documents each key."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    create_model,
    model_validator,
)
from pydantic_core import PydanticCustomError

from bot.lichess.conventions import (
    MAX_BASE_SECONDS,
    MAX_INCREMENT_SECONDS,
    is_loopback,
    parse_arena_id,
    parse_clock,
    parse_team_id,
    parse_username,
)
from common.settings import Setting, SettingValue, SettingValueError, list_settings
from engine.settings import EngineSettings

MAX_CHAT_LENGTH = 140
DEFAULT_VARIETY = 20  # Lichess does not rate a game that repeats one of the pair's last two.
_ENGINE_DEFAULTS = EngineSettings(variety=DEFAULT_VARIETY)


def _validate_clock(text: str) -> str:
    parse_clock(text)
    return text


def _validate_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("should be a URL such as https://lichess.org")
    if parts.scheme == "http" and not is_loopback(url):
        raise ValueError("should begin with https://, or the token would be sent unencrypted")
    return url.rstrip("/")


def _split_items(value: Any) -> Any:
    """Accept `a b`, `a, b`, `a; b` and `[a b]` for `[a, b]`. A clock may be written `3 + 2`."""
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return value
    return re.findall(r"[^\s,;]+", re.sub(r" *\+ *", "+", ",".join(items)))


_List = BeforeValidator(_split_items)
_Lowercase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
_Speed = Annotated[Literal["bullet", "blitz", "rapid", "classical", "correspondence"], _Lowercase]
_Mode = Annotated[Literal["rated", "casual"], _Lowercase]
_OpponentType = Annotated[Literal["human", "bot"], _Lowercase]
_Usernames = Annotated[list[Annotated[str, AfterValidator(parse_username)]], _List]
_Probability = Annotated[float, Field(ge=0, le=1)]
_Count = Annotated[int, Field(ge=0)]
_Seconds = Annotated[float, Field(ge=0, le=86_400)]
_Message = Annotated[str, Field(max_length=MAX_CHAT_LENGTH)]


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class LichessSettings(_Section):
    url: Annotated[str, AfterValidator(_validate_url)] = "https://lichess.org"
    concurrency: Annotated[int, Field(ge=1, le=50)] = 1


class OpponentSettings(_Section):
    min_base_seconds: _Count = 0
    max_base_seconds: _Count = MAX_BASE_SECONDS
    min_increment_seconds: _Count = 0
    max_increment_seconds: _Count = MAX_INCREMENT_SECONDS
    max_games_in_a_row: _Count = 5
    max_games_per_day: _Count = 20


class BotOpponentSettings(OpponentSettings):
    max_games_in_a_row: _Count = 3
    max_games_per_day: _Count = 10


class ChallengeSettings(_Section):
    speeds: Annotated[list[_Speed], _List] = ["blitz"]
    modes: Annotated[list[_Mode], _List] = ["rated", "casual"]
    opponents: Annotated[list[_OpponentType], _List] = ["human", "bot"]
    from_position: bool = True
    min_rating: _Count = 0
    max_rating: _Count = 4000
    allow: _Usernames = []
    block: _Usernames = []
    slots_for_humans: _Count = 0
    queue_size: _Count = 5
    queue_timeout_seconds: _Seconds = 900
    max_correspondence_games: Annotated[int, Field(ge=0, le=40)] = 10
    humans: OpponentSettings = OpponentSettings()
    bots: BotOpponentSettings = BotOpponentSettings()

    def get_opponent_settings(self, *, is_bot: bool) -> OpponentSettings:
        return self.bots if is_bot else self.humans


class MatchmakingSettings(_Section):
    enabled: bool = True
    rated: bool = True
    clocks: Annotated[
        list[Annotated[str, AfterValidator(_validate_clock)]], _List, Field(min_length=1)
    ] = ["3+0", "3+2", "5+0"]
    rating_range: _Count = 300
    expected_rating: _Count = 0
    pause_seconds: _Seconds = 10


class ArenaSettings(_Section):
    join: Annotated[list[Annotated[str, AfterValidator(parse_arena_id)]], _List] = []
    teams: Annotated[list[Annotated[str, AfterValidator(parse_team_id)]], _List] = []
    lead_seconds: _Seconds = 600


class GameSettings(_Section):
    greeting: _Message = (
        "Good luck! I'm Oneply, and I play without search. Type !help for commands."
    )
    goodbye: _Message = "Good game, {opponent}!"
    spectator_greeting: _Message = "I'm {me}, and I play without search. Type !help for commands."
    spectator_goodbye: _Message = "Thanks for watching."
    accept_draw_below: _Probability = 0.3
    offer_draw_after: _Count = 0
    resign_below: _Probability = 0
    takebacks: Annotated[Literal["never", "casual", "always"], _Lowercase] = "never"
    abort_after: Annotated[float, Field(gt=0, le=3600)] = 30
    move_overhead_ms: _Count = 300

    @model_validator(mode="before")
    @classmethod
    def _disable_messages_without_greeting(cls, data: Any) -> Any:
        if isinstance(data, dict) and data.get("greeting") == "":
            return dict.fromkeys(("goodbye", "spectator_greeting", "spectator_goodbye"), "") | data
        return data


def _declare_engine_field(setting: Setting) -> Any:
    """pydantic converts the YAML scalar, as in other sections, and `setting` validates it."""

    def validate_value(value: SettingValue) -> SettingValue:
        try:
            return setting.parse_unclamped_value(str(value))
        except SettingValueError as error:
            context = {"expected": error.expected}
            raise PydanticCustomError("setting", "should be {expected}", context) from None

    return Annotated[type(setting.default), AfterValidator(validate_value)], setting.default


_EngineSection = create_model(
    "_EngineSection",
    __base__=_Section,
    **{setting.name: _declare_engine_field(setting) for setting in list_settings(_ENGINE_DEFAULTS)},
)


def _parse_engine_section(section: Any) -> EngineSettings:
    if isinstance(section, EngineSettings):
        return section
    return EngineSettings(**dict(_EngineSection.model_validate(section)))


class Config(_Section):
    data_dir: Path = Path("data")
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _Lowercase] = "info"
    lichess: LichessSettings = LichessSettings()
    challenges: ChallengeSettings = ChallengeSettings()
    matchmaking: MatchmakingSettings = MatchmakingSettings()
    arenas: ArenaSettings = ArenaSettings()
    game: GameSettings = GameSettings()
    engine: Annotated[EngineSettings, BeforeValidator(_parse_engine_section)] = _ENGINE_DEFAULTS

    @property
    def bot_slot_count(self) -> int:
        return self.lichess.concurrency - self.challenges.slots_for_humans

    def list_warnings(self) -> list[str]:
        """Valid settings that would otherwise have a silent effect."""
        warnings = []
        if self.matchmaking.enabled and self.bot_slot_count == 0:
            warnings.append(
                "Matchmaking is disabled, because challenges.slots_for_humans equals "
                f"lichess.concurrency ({self.lichess.concurrency}) and leaves no slot for bots. "
                "Raise lichess.concurrency, or set matchmaking.enabled to false."
            )
        if self.game.takebacks != "never":
            warnings.append(
                f"game.takebacks is {self.game.takebacks}, which also needs the account's takeback "
                "preference. Lichess sets that to never for a new bot: change it at "
                f"{self.lichess.url}/account/preferences/game-behavior."
            )
        return warnings

    @model_validator(mode="after")
    def _validate_ranges(self) -> Self:
        if self.bot_slot_count < 0:
            raise ValueError("challenges.slots_for_humans is more than lichess.concurrency")
        ranges: list[tuple[str, BaseModel, str]] = [("challenges", self.challenges, "rating")]
        for name, limits in (("humans", self.challenges.humans), ("bots", self.challenges.bots)):
            ranges.append((f"challenges.{name}", limits, "base_seconds"))
            ranges.append((f"challenges.{name}", limits, "increment_seconds"))
        for prefix, section, key in ranges:
            if getattr(section, f"min_{key}") > getattr(section, f"max_{key}"):
                raise ValueError(f"{prefix}.min_{key} is more than {prefix}.max_{key}")
        return self
