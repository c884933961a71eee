"""The events of the event stream and of a game stream."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import chess
from pydantic import AliasPath, Field, ValidationError

from bot.lichess.schemas import (
    Challenge,
    ColorName,
    Fen,
    GameSummary,
    Id,
    LichessPlayer,
    Schema,
    Seconds,
    Status,
    Variant,
)
from common.errors import format_validation_error


class ChallengeCreated(Schema):
    challenge: Challenge


class ChallengeCanceled(Schema):
    challenge: Challenge


class ChallengeDeclined(Schema):
    challenge: Challenge


class GameStarted(Schema):
    game: GameSummary


class GameFinished(Schema):
    game: GameSummary


class GameUpdate(Schema):
    """`gameState`"""

    moves: str
    status: Status = "started"
    winner: ColorName | None = None
    white_seconds: Seconds | None = Field(default=None, validation_alias="wtime")
    black_seconds: Seconds | None = Field(default=None, validation_alias="btime")
    white_offers_draw: bool = Field(default=False, validation_alias="wdraw")
    black_offers_draw: bool = Field(default=False, validation_alias="bdraw")
    white_offers_takeback: bool = Field(default=False, validation_alias="wtakeback")
    black_offers_takeback: bool = Field(default=False, validation_alias="btakeback")


class GameFull(Schema):
    """A field that is None is taken from the game's `GameSummary`."""

    state: GameUpdate
    white: LichessPlayer = LichessPlayer()
    black: LichessPlayer = LichessPlayer()
    variant: Variant | None = None
    initial_fen: Fen = chess.STARTING_FEN
    speed: str | None = None
    rated: bool | None = None
    base_seconds: Seconds | None = Field(
        default=None, validation_alias=AliasPath("clock", "initial")
    )
    increment_seconds: Seconds = Field(default=0, validation_alias=AliasPath("clock", "increment"))
    arena_id: Id | None = Field(default=None, validation_alias="tournamentId")


class ChatLine(Schema):
    username: str
    text: str
    room: Literal["player", "spectator"]


class OpponentGone(Schema):
    gone: bool = False
    claim_win_in_seconds: float | None = None


@dataclass(frozen=True)
class StreamOpened:
    """The response headers have arrived."""


@dataclass(frozen=True)
class MalformedEvent:
    """An event of a known type that lacks a required field."""

    type: str
    cause: str


type Event = Schema | StreamOpened | MalformedEvent

ACCOUNT_EVENTS: Mapping[str, type[Schema]] = {
    "challenge": ChallengeCreated,
    "challengeCanceled": ChallengeCanceled,
    "challengeDeclined": ChallengeDeclined,
    "gameStart": GameStarted,
    "gameFinish": GameFinished,
}
GAME_EVENTS: Mapping[str, type[Schema]] = {
    "gameFull": GameFull,
    "gameState": GameUpdate,
    "chatLine": ChatLine,
    "opponentGone": OpponentGone,
}


def parse_event(data: object, schemas: Mapping[str, type[Schema]]) -> Event | None:
    """Return None if the type of `data` is not in `schemas`."""
    event_type = str(data.get("type")) if isinstance(data, dict) else ""
    if event_type not in schemas:
        return None
    try:
        return schemas[event_type].model_validate(data)
    except ValidationError as error:
        return MalformedEvent(event_type, format_validation_error(error))
