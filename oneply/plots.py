"""The figures that `--plot` draws. matplotlib is imported only when one is created."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from common.elo import EloEstimate, format_estimate
from common.files import write_atomically

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.typing import ColorType

    from bot.storage.rating_history import RatingPoint
    from lab.legality import LegalityReport
    from lab.match_statistics import MatchReport, MatchStatistics, OpponentReport
    from lab.puzzles import PuzzleReport, SolveRate


def write_plot[*Ts](path: Path | None, build_figure: Callable[[*Ts], Figure], *args: *Ts) -> None:
    """Write `build_figure(*args)` in the format of the suffix of `path`, unless that is None."""
    if path:
        with write_atomically(path) as temporary_path:
            build_figure(*args).savefig(temporary_path, format=path.suffix[1:].lower())


def create_figure(
    title: str, is_partial: bool = False, size: tuple[float, float] = (10, 4.5)
) -> Figure:
    """An empty figure in the common style. `size` is in inches."""
    from matplotlib import rcParams
    from matplotlib.figure import Figure

    rcParams.update({"axes.grid": True, "grid.alpha": 0.3, "date.converter": "concise"})
    rcParams["text.parse_math"] = False  # A name may contain `$`.
    figure = Figure(figsize=size, layout="constrained")
    figure.suptitle(f"{title} (partial)" if is_partial else title)
    return figure


def build_rating_figure(histories: Mapping[str, Sequence[RatingPoint]], title: str) -> Figure:
    """Provisional stretches are dashed, with hollow markers."""
    figure = create_figure(title)
    axes = figure.subplots()
    for index, (category, history) in enumerate(histories.items()):
        times = np.array([point.time.timestamp() for point in history]).astype("datetime64[s]")
        ratings = np.array([point.rating for point in history])
        is_provisional = np.array([point.is_provisional for point in history])
        style: dict[str, Any] = {"color": f"C{index}", "marker": "o" if len(history) < 50 else ""}
        if is_provisional.any():  # Extended by one point on each side, to join the solid line.
            is_dashed = np.convolve(is_provisional, np.ones(3))[1:-1] > 0
            values, label = np.where(is_dashed, ratings, np.nan), f"{category} (provisional)"
            axes.plot(times, values, label=label, linestyle="--", markerfacecolor="white", **style)
        if not is_provisional.all():
            axes.plot(times, np.where(is_provisional, np.nan, ratings), label=category, **style)
    axes.set_ylabel("Rating")
    axes.legend(loc="upper right")
    return figure


def build_puzzle_figure(report: PuzzleReport) -> Figure:
    title = f"{report.engine}: {report.rate.solved} of {report.rate.total} puzzles"
    figure = create_figure(title, report.partial)
    rating_axes, depth_axes = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    by_rating = {str(bucket.from_): bucket.rate for bucket in report.by_rating}
    by_depth = {str(group.mate_in): group.rate for group in report.mates_by_depth}
    _draw_accuracy_bars(rating_axes, by_rating, "Puzzle rating, from")
    _draw_accuracy_bars(depth_axes, by_depth, "Mate in")
    rating_axes.set_ylabel("Solved (%), with 95% intervals")
    return figure


def build_match_figure(report: MatchReport, matches: Sequence[MatchStatistics]) -> Figure:
    histories = {match.opponent_name: match.compute_score_history() for match in matches}
    figure = create_figure(report.summary.engine, report.partial)
    axes = figure.subplots(1, 2 if report.summary.rating else 1, squeeze=False)[0]
    for opponent, history in histories.items():
        game_counts = [game_count for game_count, _ in history]
        scores, lows, highs = 100 * np.array([estimate for _, estimate in history]).T
        (line,) = axes[0].plot(game_counts, scores, label=opponent)
        axes[0].fill_between(game_counts, lows, highs, color=line.get_color(), alpha=0.15)
        _draw_interval(axes[0], game_counts[-1], scores[-1], lows[-1], highs[-1], line.get_color())
    axes[0].set(xlabel="Games", ylabel="Score (%), with 95% intervals", ylim=(-2, 102))
    axes[0].locator_params("x", integer=True, min_n_ticks=1)
    axes[0].legend(axes[0].get_lines()[::2], histories)
    if report.summary.rating:
        _draw_ladder_ratings(axes[1], report.opponents, report.summary.rating)
    return figure


def build_legality_figure(report: LegalityReport) -> Figure:
    figure = create_figure(report.model, report.partial)
    axes = figure.subplots()
    for start, summary in report.starts.items():
        # Later plies are reached by too few games for a useful interval.
        rows = [row for row in summary.by_ply if row.legality.moves >= summary.games / 10]
        plies = [row.ply for row in rows]
        percentages = [100 * row.legality.legal_moves / row.legality.moves for row in rows]
        lows, highs = 100 * np.array([row.legality.interval for row in rows]).reshape(-1, 2).T
        (line,) = axes.plot(plies, percentages, marker="o", markersize=3, label=start)
        axes.fill_between(plies, lows, highs, color=line.get_color(), alpha=0.15)
    axes.set(xlabel="Ply after the start", ylabel="Legal (%), with 95% intervals", ylim=(-2, 102))
    axes.locator_params("x", integer=True, min_n_ticks=1)
    axes.legend(title="Start")
    return figure


def _draw_ladder_ratings(
    axes: Axes, levels: Sequence[OpponentReport], combined_rating: EloEstimate
) -> None:
    """An unbounded side of an interval extends to the edge of the axes."""
    ratings = {f"v {level.level}": level.rating for level in levels if level.rating}
    ratings["combined"] = combined_rating
    values = [value for r in ratings.values() for value in (r["low"], r["value"], r["high"])]
    finite = [value for value in values if value is not None]
    bottom, top = min(finite) - 100, max(finite) + 100
    for index, rating in enumerate(ratings.values()):
        low = bottom if rating["low"] is None else rating["low"]
        high = top if rating["high"] is None else rating["high"]
        color = f"C{index}" if index < len(levels) else "black"
        _draw_interval(axes, index, rating["value"], low, high, color)
    axes.set_xticks(range(len(ratings)), ratings)
    axes.set(
        title=f"Rating {format_estimate(combined_rating)}", ylabel="UCI_Elo, with 95% intervals"
    )
    axes.set(xlim=(-0.5, len(ratings) - 0.5), ylim=(bottom, top))


def _draw_interval(
    axes: Axes, x: float, value: float | None, low: float, high: float, color: ColorType
) -> None:
    axes.vlines(x, low, high, color=color)
    axes.plot([x], [np.nan if value is None else value], marker="o", color=color)


def _draw_accuracy_bars(axes: Axes, rates: Mapping[str, SolveRate], label: str) -> None:
    accuracies = 100 * np.array([rate.accuracy for rate in rates.values()])
    bounds = 100 * np.array([rate.interval for rate in rates.values()]).reshape(-1, 2).T
    axes.bar(list(rates), accuracies, yerr=np.abs(bounds - accuracies))
    axes.set_xlabel(label)
    axes.tick_params(axis="x", labelsize=8)
