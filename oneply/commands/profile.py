"""`oneply profile`"""

from contextlib import redirect_stdout
from dataclasses import astuple
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from oneply.flags import (
    DEFAULT_MAX_GAME_COUNT,
    NO_ENGINE_FLAGS,
    EngineFlags,
    GamesFileArgument,
    JsonFlag,
    MaxGamesFlag,
    OptionalFileFlag,
    PlayerFlag,
    PlotFlag,
    parse_output_path,
    parse_with,
)
from oneply.output import escape_unprintable, print_json, print_lines, print_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from lab.coach.profile import ProfileReport, WeightEstimate

SERIES_SPACING = 0.36  # In rows of the figure.


def profile_player(
    games_path: GamesFileArgument,
    /,
    *,
    player: PlayerFlag,
    against: OptionalFileFlag = None,
    output: Annotated[
        Path | None, parse_with(parse_output_path, "FILE"), Parameter(show_default="none")
    ] = None,
    plot: PlotFlag = None,
    games: MaxGamesFlag = DEFAULT_MAX_GAME_COUNT,
    json: JsonFlag = False,
    engine_flags: EngineFlags = NO_ENGINE_FLAGS,
) -> None:
    """Measure a player's biases and costliest habits from their games.

    Args:
        against: Compare with all the other players in this PGN file.
        output: Save the profile as JSON, for --profile and the UCI option Profile.
        plot: Plot the biases and the losses.
    """
    from common.text_files import write_text_file
    from lab.coach.profile import build_profile, check_sample_size
    from lab.coach.selection import check_output_path, select_player_games, select_reference_games
    from oneply.plots import write_plot

    settings = engine_flags.build_settings()
    check_output_path(output, games_path, against)
    name, player_games = select_player_games(games_path, player, games)
    check_sample_size(name, len(player_games))
    reference_games = []
    if against:
        reference_games = select_reference_games(against, name, games)
        check_sample_size(f"the reference group in {against}", len(reference_games))
    report = build_profile(name, player_games, reference_games, settings)
    if output:
        with write_text_file(output) as file, redirect_stdout(file):
            print_json(report)
    write_plot(plot, _build_figure, report)
    (print_json if json else _print_report)(report)


def _print_report(report: ProfileReport) -> None:
    print_lines(f"{report.player}: {report.summary.games} games, {report.summary.moves} moves")
    if reference := report.reference:
        print_lines(f"Reference group: {reference.games} games, {reference.moves} moves")
    _print_biases(report)
    _print_losses(report)
    _print_habits(report)


def _print_biases(report: ProfileReport) -> None:
    columns = {"Weight": report.summary.biases}
    if report.reference and report.differences:
        columns |= {"Reference": report.reference.biases, "Difference": report.differences}
    rows = (
        [feature, *(_format_weight(column[feature]) for column in columns.values())]
        for feature in report.summary.biases
    )
    print_lines("", "Biases, in log-odds against a move of equal value (95% interval):")
    print_table(["Feature", *columns], rows)
    print_lines("* The interval excludes 0.")


def _format_weight(estimate: WeightEstimate) -> str:
    marker = " *" if estimate.low * estimate.high > 0 else ""
    return f"{estimate.weight:+.2f} ({estimate.low:+.2f} to {estimate.high:+.2f}){marker}"


def _print_losses(report: ProfileReport) -> None:
    header, rows = ["By", "", "Moves", "Loss"], []
    for table_name, table in report.summary.losses.items():
        for index, (category, entry) in enumerate(table.items()):
            label = "" if index else table_name.replace("_", " ")
            row: list[object] = [label, category, entry.moves, f"{entry.loss:.2%}"]
            if report.reference:
                loss = report.reference.get_loss(table_name, category)
                row.append(None if loss is None else f"{loss:.2%}")
            rows.append(row)
    print_lines("", f"Win probability lost per move, by the values of {report.model}:")
    print_table([*header, "Reference"] if report.reference else header, rows)


def _print_habits(report: ProfileReport) -> None:
    from lab.coach.verification import MIN_MISTAKE_LOSS

    if not report.habits:
        print_lines("", f"No habit has a move that lost {MIN_MISTAKE_LOSS:.0%} or more.")
        return
    status = "confirmed by Stockfish" if report.judge == "stockfish" else "unconfirmed"
    print_lines("", f"Costliest habits ({status}):")
    for number, habit in enumerate(report.habits, 1):
        example = habit.example
        print_lines(
            f"{number}. {habit.description}: {habit.errors} error(s), "
            f"{habit.loss_per_game:.1%} of win probability per game.",
            f"   In {example.game}, {example.played} lost {example.loss:.0%}; "
            f"{example.best} was better.",
            f"   {example.fen}",
        )


def _build_figure(report: ProfileReport) -> Figure:
    import numpy as np

    from oneply.plots import create_figure

    title = f"{escape_unprintable(report.player)[:80]}: {report.summary.games} games"
    figure = create_figure(title, size=(11, 6.5))
    bias_axes, loss_axes = figure.subplots(1, 2)
    series = {"player": report.summary}
    if report.reference:
        series["reference group"] = report.reference
    categories = [(name, key) for name, table in report.summary.losses.items() for key in table]
    for index, (label, summary) in enumerate(series.items()):
        offset = SERIES_SPACING * (index - (len(series) - 1) / 2)
        weights, lows, highs = np.array([astuple(bias) for bias in summary.biases.values()]).T
        rows = np.arange(len(weights)) + offset
        (line,) = bias_axes.plot(weights, rows, "o", label=label)
        bias_axes.hlines(rows, lows, highs, color=line.get_color())
        losses = 100 * np.array([summary.get_loss(*category) for category in categories], float)
        loss_axes.barh(np.arange(len(losses)) + offset, losses, SERIES_SPACING * 2 / len(series))
    bias_axes.axvline(0, color="black", linewidth=0.8)
    bias_axes.set_xlabel("Bias (log-odds), with 95% intervals")
    loss_axes.set_xlabel("Win probability lost per move (%)")
    loss_labels = [f"{name}: {key}" for name, key in categories]
    for axes, labels in ((bias_axes, list(report.summary.biases)), (loss_axes, loss_labels)):
        axes.set_yticks(range(len(labels)), [label.replace("_", " ") for label in labels])
        axes.invert_yaxis()
    if report.reference:
        bias_axes.legend()
    return figure
