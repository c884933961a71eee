"""Lichess's clocks, speeds, game statuses, variants and ids."""

import ipaddress
import re
from typing import NamedTuple
from urllib.parse import urlsplit

import chess

from common.errors import OneplyError
from common.fen import parse_fen

CORRESPONDENCE = "correspondence"
SPEEDS = ("ultraBullet", "bullet", "blitz", "rapid", "classical", CORRESPONDENCE)
MAX_BASE_SECONDS = 10_800
MAX_INCREMENT_SECONDS = 180
_MAX_DURATION_BY_SPEED = {"ultraBullet": 29, "bullet": 179, "blitz": 479, "rapid": 1499}

RUNNING_STATUSES = frozenset({"created", "started"})
# Without a winner, only these are a draw. `noStart`, `unknownFinish` and the rest have no result.
DRAW_STATUSES = frozenset(
    {"draw", "stalemate", "timeout", "outoftime", "insufficientMaterialClaim", "variantEnd"}
)
UNPLAYED_STATUSES = frozenset({"aborted", "noStart"})
FINAL_STATUSES = DRAW_STATUSES | UNPLAYED_STATUSES | {"mate", "resign", "cheat", "unknownFinish"}

STANDARD = "standard"
FROM_POSITION = "fromPosition"
CHESS960 = "chess960"
STANDARD_VARIANTS = (STANDARD, FROM_POSITION)
KNOWN_VARIANTS = (
    *STANDARD_VARIANTS,
    *(CHESS960, "crazyhouse", "antichess", "atomic", "horde"),
    *("kingOfTheHill", "racingKings", "threeCheck"),
)

ID_PATTERN = r"^[A-Za-z0-9_-]{1,64}$"  # Game ids are also file names.


class Clock(NamedTuple):
    base_seconds: int
    increment_seconds: int

    def __str__(self) -> str:
        return f"{self.base_seconds / 60:g}+{self.increment_seconds}"

    @property
    def speed(self) -> str:
        duration = self.base_seconds + 40 * self.increment_seconds
        speeds = (speed for speed, limit in _MAX_DURATION_BY_SPEED.items() if duration <= limit)
        return next(speeds, "classical")


def parse_clock(text: str) -> Clock:
    """Parse a clock such as "3+2". Raise ValueError if a bot cannot challenge with it."""
    if match := re.fullmatch(r"(\d{0,4}\.?\d{1,4}) *\+ *(\d{1,4})", text):
        clock = Clock(round(60 * float(match[1])), int(match[2]))
        is_whole_minutes = clock.base_seconds % 60 == 0 and clock.base_seconds <= MAX_BASE_SECONDS
        is_valid_base = is_whole_minutes or clock.base_seconds in (15, 30, 45, 90)
        if is_valid_base and clock.increment_seconds <= 60 and clock.speed != "ultraBullet":
            return clock
    raise ValueError("should be minutes+seconds as Lichess offers them to bots, such as 3+2")


def has_result(status: str, winner: str | None) -> bool:
    if status in RUNNING_STATUSES or status == "aborted":
        return False
    return winner is not None or status in DRAW_STATUSES


def parse_start_position(variant: str, fen: str, *, allow_chess960: bool) -> chess.Board | None:
    """None if it cannot be played. FROM_POSITION may have Chess960 castling rights too."""
    if variant not in (*STANDARD_VARIANTS, CHESS960):
        return None
    try:
        board = parse_fen(fen, chess960=True)
    except OneplyError:
        return None
    board.chess960 = variant == CHESS960 or board.has_chess960_castling_rights()
    return board if allow_chess960 or not board.chess960 else None


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def parse_username(text: str) -> str:
    """Return the user id in `Anna`, `@Anna` or a profile URL."""
    return _parse_id(text.removeprefix("@"), "@", "a Lichess username").lower()


def parse_arena_id(text: str) -> str:
    return _parse_id(text, "tournament", "an arena's id or URL")


def parse_team_id(text: str) -> str:
    return _parse_id(text, "team", "a team's id or URL").lower()


def _parse_id(text: str, path_prefix: str, description: str) -> str:
    if match := re.search(rf"/{path_prefix}/([^/?#]+)", text):
        text = match[1]
    if not re.fullmatch(ID_PATTERN, text):
        raise ValueError(f"should be {description}")
    return text
