"""A snapshot of the running bot. Times are in seconds since the epoch."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GameStatus:
    id: str
    url: str
    opponent: str
    opponent_rating: int | None
    opponent_type: str
    color: str
    rated: bool
    speed: str
    clock: str | None  # Such as "3+2".
    arena_id: str | None
    fen: str | None  # None until the game stream has delivered the game.
    last_move: str | None  # In UCI notation.
    ply_count: int
    white_seconds: float | None  # At the time of the snapshot.
    black_seconds: float | None
    win_probability: float | None  # The bot's, at its latest move.
    source: str | None


@dataclass(frozen=True, kw_only=True)
class ChallengeStatus:
    id: str | None
    opponent: str
    is_bot: bool
    clock: str | None


@dataclass(frozen=True, kw_only=True)
class ArenaStatus:
    id: str
    url: str
    name: str
    joined: bool
    reserves_slot: bool
    starts_at: float | None
    error: str | None


@dataclass(frozen=True, kw_only=True)
class Quota:
    """Over the last 24 hours."""

    used: int
    limit: int


@dataclass(frozen=True, kw_only=True)
class Quotas:
    challenges: Quota
    bot_games: Quota


@dataclass(frozen=True, kw_only=True)
class DailyResults:
    """Since local midnight."""

    wins: int
    draws: int
    losses: int
    rating_diff: int


@dataclass(frozen=True, kw_only=True)
class RatingStatus:
    rating: int
    provisional: bool


@dataclass(frozen=True, kw_only=True)
class BotStatus:
    account: str
    online: bool  # Whether the event stream is connected.
    paused: bool
    stopping: bool
    engine: str
    started_at: float
    taken_at: float
    concurrency: int
    matchmaking: str  # "on", or why it sends no challenges.
    games: list[GameStatus]
    queue: list[ChallengeStatus]  # Incoming challenges, in the order of acceptance.
    outgoing_challenges: list[ChallengeStatus]
    arenas: list[ArenaStatus]
    quotas: Quotas
    today: DailyResults
    ratings: dict[str, RatingStatus]  # By speed.
