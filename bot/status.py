"""A snapshot of the running bot. Times are in seconds since the epoch."""

from pydantic import BaseModel, ConfigDict


class _Snapshot(BaseModel):
    model_config = ConfigDict(frozen=True)


class GameStatus(_Snapshot):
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


class ChallengeStatus(_Snapshot):
    id: str | None
    opponent: str
    is_bot: bool
    clock: str | None


class ArenaStatus(_Snapshot):
    id: str
    url: str
    name: str
    joined: bool
    reserves_slot: bool
    starts_at: float | None
    error: str | None


class Quota(_Snapshot):
    """Over the last 24 hours."""

    used: int
    limit: int


class Quotas(_Snapshot):
    challenges: Quota
    bot_games: Quota


class DailyResults(_Snapshot):
    """Since local midnight."""

    wins: int
    draws: int
    losses: int
    rating_diff: int


class RatingStatus(_Snapshot):
    rating: int
    provisional: bool


class BotStatus(_Snapshot):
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
