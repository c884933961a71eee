"""The rating report, computed from the game log and the account's last known ratings."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bot.storage.game_record import GameRecord
from bot.storage.rating_history import RatingPoint, compute_rating_history
from bot.storage.state import Rating
from common.elo import EloEstimate, compute_performance_rating, normalize_counts
from common.reports import group_by

TREND_GAME_COUNT = 20
RECENT_GAME_COUNT = 10

type Records = Sequence[GameRecord]


@dataclass(frozen=True)
class ResultCounts:
    games: int
    wins: int
    draws: int
    losses: int
    losses_on_time: int


@dataclass(frozen=True)
class ResultSummary(ResultCounts):
    rated_games: int
    performance: EloEstimate | None  # None without rated games.


@dataclass(frozen=True)
class ModelSummary(ResultSummary):
    sources: dict[str, float]  # The fraction of the moves from each source.


@dataclass(frozen=True)
class RatingSummary:
    rating: int | None
    deviation: int | None
    provisional: bool | None
    peak: int | None  # Of the ratings that were not provisional.
    trend: int  # The change over the last `trend_games` rated games.
    trend_games: int


@dataclass(frozen=True)
class CategoryReport(ResultSummary, RatingSummary):
    by_opponent: dict[str, ResultSummary]  # For "bots" and "humans".
    by_model: dict[str, ModelSummary]
    opponents: dict[str, ResultCounts]  # The most frequent first.
    recent_games: list[GameRecord]  # The newest first.


@dataclass(frozen=True)
class RatingReport:
    practice: bool
    games: int
    speeds: dict[str, CategoryReport]


def summarize_ratings(records: Records, ratings: Mapping[str, Rating]) -> dict[str, CategoryReport]:
    """A report for each speed, each variant other than standard chess, and each strength limit."""
    ratings = _assign_account_ratings(records, ratings)
    groups = group_by(records, lambda record: record.category)
    return {name: _summarize_category(group, ratings.get(name)) for name, group in groups.items()}


def compute_rating_histories(
    records: Records, ratings: Mapping[str, Rating]
) -> dict[str, list[RatingPoint]]:
    ratings = _assign_account_ratings(records, ratings)
    return {
        name: history
        for name, group in group_by(records, lambda record: record.category).items()
        if (history := compute_rating_history(group, ratings.get(name)))
    }


def _assign_account_ratings(records: Records, ratings: Mapping[str, Rating]) -> dict[str, Rating]:
    """Lichess has one rating for all limits. It belongs to the category that last changed it."""
    rated_last = sorted(records, key=lambda record: record.rated)
    categories = {record.perf_key: record.category for record in rated_last}
    return {categories.get(perf_key, perf_key): rating for perf_key, rating in ratings.items()}


def _summarize_category(records: Records, account_rating: Rating | None) -> CategoryReport:
    history = compute_rating_history(records, account_rating)
    rating, is_provisional = history[-1][1:] if history else (None, None)
    established_ratings = [point.rating for point in history if not point.is_provisional]
    # When games overlap, only the account has the current rating.
    if account_rating and (not history or account_rating.read_at >= history[-1].time.timestamp()):
        rating, is_provisional = account_rating.rating, account_rating.provisional
        if history and not is_provisional:
            established_ratings.append(rating)
    trend_games = [record for record in records if record.rated][-TREND_GAME_COUNT:]
    by_type = group_by(records, lambda record: "bots" if record.opponent_is_bot else "humans")
    by_model = group_by(records, lambda record: record.model or "unknown")
    return CategoryReport(
        rating=rating,
        deviation=account_rating.deviation if account_rating else None,
        provisional=is_provisional,
        peak=max(established_ratings, default=None),
        trend=sum(record.rating_diff or 0 for record in trend_games),
        trend_games=len(trend_games),
        **vars(_summarize_results(records)),
        by_opponent={name: _summarize_results(group) for name, group in by_type.items()},
        by_model={name: _summarize_model(group) for name, group in by_model.items()},
        opponents=_count_results_by_opponent(records),
        recent_games=list(reversed(records[-RECENT_GAME_COUNT:])),
    )


def _count_results(records: Records) -> ResultCounts:
    results = Counter([record.result for record in records])
    return ResultCounts(
        games=len(records),
        wins=results["win"],
        draws=results["draw"],
        losses=results["loss"],
        losses_on_time=sum(
            record.result == "loss" and record.status == "outoftime" for record in records
        ),
    )


def _summarize_results(records: Records) -> ResultSummary:
    rated_games = [record for record in records if record.rated and record.opponent_rating]
    opponent_ratings = [record.opponent_rating or 0 for record in rated_games]
    scores = [record.score for record in rated_games]
    return ResultSummary(
        **vars(_count_results(records)),
        rated_games=len(rated_games),
        performance=compute_performance_rating(opponent_ratings, scores) if scores else None,
    )


def _count_results_by_opponent(records: Records) -> dict[str, ResultCounts]:
    """Lichess usernames are case-insensitive."""
    groups = group_by(records, lambda record: (record.opponent or "").lower()).values()
    return {
        group[-1].opponent or "unknown": _count_results(group)
        for group in sorted(groups, key=len, reverse=True)
    }


def _summarize_model(records: Records) -> ModelSummary:
    totals: Counter[str] = Counter()
    for record in records:
        totals.update(record.sources)
    return ModelSummary(**vars(_summarize_results(records)), sources=normalize_counts(+totals))
