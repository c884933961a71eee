"""A rating over time, with its provisional stretches."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple

from bot.storage.game_record import GameRecord
from bot.storage.state import Rating

INITIAL_BOT_RATING = 3000
# A rating is provisional from a deviation of 110. Below that, a game changes it by less than
# ln(10) / 400 * 110**2 = 70 points for each unit of score above or below expectation.
MAX_ESTABLISHED_K_FACTOR = 70
MIN_SCORE_RESIDUAL = 0.1  # A smaller one gives no usable estimate of the K-factor.
FIRST_POINT_OFFSET = datetime.timedelta(minutes=5)  # The log has no start times.


class RatingPoint(NamedTuple):
    time: datetime.datetime
    rating: int
    is_provisional: bool


def compute_rating_history(
    records: Sequence[GameRecord], account_rating: Rating | None
) -> list[RatingPoint]:
    """The rating before the first rated game of `records`, and then after each one."""
    games = [record for record in records if record.rated and record.rating_before]
    if not games:
        return []
    flags = _infer_provisional_flags(games, account_rating)
    is_account_current = (
        account_rating and account_rating.read_at >= games[-1].finished_at.timestamp()
    )
    flags.append(account_rating.provisional if account_rating and is_account_current else flags[-1])
    start_time = games[0].finished_at - FIRST_POINT_OFFSET
    history = [RatingPoint(start_time, games[0].rating_before or 0, flags[0])]
    for game, is_provisional in zip(games, flags[1:], strict=True):
        rating = (game.rating_before or 0) + (game.rating_diff or 0)
        history.append(RatingPoint(game.finished_at, rating, is_provisional))
    return history


def _infer_provisional_flags(
    games: Sequence[GameRecord], account_rating: Rating | None
) -> list[bool]:
    """Whether each `rating_before` was provisional. Lines written before 0.4.0 do not say."""
    never_established = bool(account_rating and account_rating.provisional) and not any(
        game.provisional is False for game in games
    )
    flags, is_provisional = [], games[0].rating_before == INITIAL_BOT_RATING
    for game in games:
        change = abs(game.rating_diff or 0)
        if game.provisional is not None:
            is_provisional = game.provisional
        elif never_established or change > MAX_ESTABLISHED_K_FACTOR:
            is_provisional = True
        elif is_provisional and change and game.rating_before and game.opponent_rating:
            expected_score = 1 / (1 + 10 ** ((game.opponent_rating - game.rating_before) / 400))
            residual = abs(game.score - expected_score)
            is_provisional = (
                residual < MIN_SCORE_RESIDUAL or change > MAX_ESTABLISHED_K_FACTOR * residual
            )
        flags.append(is_provisional)
    return flags
