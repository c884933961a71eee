"""`oneply rating`"""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from common.errors import OneplyError
from oneply.flags import ConfigFlag, JsonFlag, PlotFlag
from oneply.output import format_fractions, print_json, print_lines, print_table, print_warning

if TYPE_CHECKING:
    from bot.storage.game_record import GameRecord
    from bot.storage.rating_report import CategoryReport, ResultCounts, ResultSummary

MAX_REPORTED_LINES = 3
MAX_LISTED_OPPONENTS = 10


def show_rating(
    *,
    config: ConfigFlag = None,
    local: bool = False,
    json: JsonFlag = False,
    plot: PlotFlag = None,
) -> None:
    """Show the bot's rating and record.

    Args:
        local: Show the practice games instead.
        plot: Plot the rating over time.
    """
    from pydantic_core import to_jsonable_python

    from bot.storage.game_record import GAMES_FILE, PRACTICE_DIRECTORY, read_game_log
    from bot.storage.rating_report import RatingReport, compute_rating_histories, summarize_ratings
    from bot.storage.state import STATE_FILE, read_state
    from oneply.config import load_config
    from oneply.plots import build_rating_figure, write_plot

    directory = load_config(config).data_dir / (PRACTICE_DIRECTORY if local else "")
    site_name = "Practice" if local else "Lichess"
    game_log = read_game_log(directory)
    _warn_about_skipped_lines(game_log.errors, directory / GAMES_FILE)
    state, problem = read_state(directory)
    if problem:
        print_warning(f"{directory / STATE_FILE} is corrupt ({problem}). The bot will rebuild it.")
    reports = summarize_ratings(game_log.records, state.ratings)
    if json:
        print_json(to_jsonable_python(RatingReport(local, len(game_log.records), reports)))
    elif not reports:
        hint = "" if local else " For practice games, add --local."
        print_lines(f"There are no games in {directory / GAMES_FILE} yet.{hint}")
    else:
        for category, report in reports.items():
            _print_report(f"{site_name} {category}", report)
    if plot:
        if not (histories := compute_rating_histories(game_log.records, state.ratings)):
            raise OneplyError("There is no rated game to plot yet.")
        write_plot(plot, build_rating_figure, histories, f"{site_name} rating")


def _warn_about_skipped_lines(errors: dict[int, str], path: Path) -> None:
    if errors:
        print_warning(f"Left out {len(errors)} unreadable line(s) of {path}.")
    for line_number, cause in islice(errors.items(), MAX_REPORTED_LINES):
        print_warning(f"  line {line_number}: {cause}")


def _print_report(title: str, report: CategoryReport) -> None:
    print_lines(_format_heading(title, report))
    print_table(
        ["", "Games", "Record", "Lost on time", "Performance (95%)", "Moves by source"],
        [
            _format_summary("all", report),
            *(_format_summary(f"v {name}", group) for name, group in report.by_opponent.items()),
            *(
                _format_summary(f"network {name}", group, format_fractions(group.sources))
                for name, group in report.by_model.items()
            ),
        ],
    )
    print_lines("")
    opponents = islice(report.opponents.items(), MAX_LISTED_OPPONENTS)
    print_table(
        ["Opponent", "Games", "Record", "Lost on time"],
        ([name, *_format_results(group)] for name, group in opponents),
    )
    print_lines("")
    print_table(
        ["Recent games", "Opponent", "Color", "Result", "Change", "Game"],
        map(_format_game, report.recent_games),
    )
    print_lines("")


def _format_heading(title: str, report: CategoryReport) -> str:
    heading = f"{title}: {report.rating or 'unrated'}"
    notes = [f"deviation {report.deviation}"] if report.deviation else []
    notes += ["provisional"] if report.provisional else []
    if notes:
        heading += f" ({', '.join(notes)})"
    if report.peak:
        heading += f", peak {report.peak}"
    if report.trend_games:
        heading += f", {report.trend:+} in the last {report.trend_games} rated"
    return heading


def _format_summary(name: str, group: ResultSummary, sources: str = "") -> list[object]:
    from common.elo import format_estimate

    performance = group.performance and format_estimate(group.performance)
    return [name, *_format_results(group), performance, sources]


def _format_results(group: ResultCounts) -> list[object]:
    return [group.games, f"+{group.wins} ={group.draws} -{group.losses}", group.losses_on_time]


def _format_game(game: GameRecord) -> list[object]:
    return [
        f"{game.finished_at.astimezone():%Y-%m-%d %H:%M}",
        f"{game.opponent} ({game.opponent_rating or '?'})",
        game.color,
        f"{game.result} ({game.status})",
        None if game.rating_diff is None else f"{game.rating_diff:+}",
        game.game_id,
    ]
