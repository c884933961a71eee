"""Every timeout, retry delay, polling interval and rate limit of the bot, in seconds."""

from dataclasses import dataclass

MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR


@dataclass(frozen=True, kw_only=True)
class Timeouts:
    # Total deadlines, from the start of a request to the last byte of its response.
    request_timeout: float = 4
    move_timeout: float = 4  # Reduced to a quarter of the clock, but not below min_move_timeout.
    min_move_timeout: float = 1
    listing_timeout: float = 30  # Online bots, or a team's arenas.
    backfill_timeout: float = 10 * MINUTE  # Lichess exports about 20 games a second.

    stream_open_timeout: float = 4  # Until the headers; for a game stream, until `gameFull`.
    stream_read_timeout: float = 16  # Two keep-alives, which arrive every 7 s, and a margin.
    stream_stable_duration: float = 10  # A connection that lasts this long resets the backoff.
    stream_replay_delay: float = 0.5  # A new event stream first replays the running games.
    initial_backoff: float = 0.5  # Doubles with each consecutive failure.
    max_backoff: float = 20
    rate_limit_backoff: float = 60

    game_stream_backoff_step: float = 0.125
    game_stream_max_backoff: float = 0.5
    game_stream_max_error_backoff: float = 2  # After an error response.
    game_stream_rate_limit_backoff: float = 5
    game_resync_delay: float = 0.5  # After a rejected move or a malformed event.
    game_lookup_interval: float = 5  # Between status queries while the game stream fails.
    game_lookup_margin: float = 10  # The list of ongoing games may lag behind the streams.
    game_finish_timeout: float = 3  # For the second stream, after the first reports the end.
    ongoing_games_interval: float = 15

    move_retry_delay: float = 0.25
    move_rate_limit_delay: float = 1
    move_ack_timeout: float = 3  # For the game stream to echo a move.
    game_action_retry_delay: float = 2  # Abort, resign, claim-victory and responses to offers.
    engine_timeout_margin: float = 2  # Added to the engine's time for a move.

    accept_retry_delay: float = 1
    game_start_timeout: float = 20  # From accepting a challenge to its `gameStart`.
    unconfirmed_accept_timeout: float = 3  # The same, if the response to the accept was lost.
    challenge_timeout: float = 25
    manual_challenge_timeout: float = 2 * MINUTE  # The recipient may be a human.
    cancel_retry_delay: float = 2
    matchmaking_backoff: float = 10  # Doubles with each further challenge that starts no game.
    quota_check_interval: float = 5  # While matchmaking is blocked.

    arena_poll_interval: float = MINUTE
    arena_retry_delay: float = 2  # Doubles with each consecutive failure.
    team_poll_interval: float = 5 * MINUTE

    rating_refresh_interval: float = 15  # Lichess allows 30 account requests in 5 minutes.
    backfill_interval: float = 1
    sync_retry_delay: float = 3  # After a failed request for the backfill or the ratings.
    storage_retry_delay: float = 15  # After a disk error, or an export that is still unfinished.
    heartbeat_interval: float = 20
    shutdown_timeout: float = 8  # For the last records, chat messages and declines.

    def compute_backoff(self, failure_count: int) -> float:
        return float(min(self.initial_backoff * 2 ** min(failure_count, 20), self.max_backoff))


@dataclass(frozen=True, kw_only=True)
class RateLimits:
    """Request rates and quotas that stay within those of Lichess."""

    # A burst of 10 and then one in 32 s stays under 30 event stream connections in 10 minutes.
    event_stream_burst: int = 10
    event_stream_interval: float = 32
    # After a 429 on a move. Lichess has stated a limit of 180 requests a minute.
    throttled_move_interval: float = 0.35
    move_throttle_duration: float = 600
    challenges_per_day: int = 190  # Lichess allows 200.
    bot_games_per_day: int = 100
