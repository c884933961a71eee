"""`oneply profile`: a player's biases, losses and habits."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from common.text_files import write_text_file
from engine.settings import EngineSettings
from lab.coach.judges import MIN_ERROR_LOSS
from lab.coach.profile import build_report, check_sample_size
from lab.coach.selection import select_player_games, select_reference_games
from oneply.handlers.coach.games import (
    check_output_path,
    evaluate_games,
    find_errors,
    open_evaluators,
)
from oneply.output import print_json, print_lines, print_table


def run_profile(
    games_path: Path,
    typed_name: str,
    settings: EngineSettings,
    *,
    max_game_count: int,
    reference_path: Path | None,
    output_path: Path | None,
    plot_path: Path | None,
    as_json: bool,
) -> None:
    check_output_path(output_path, games_path, reference_path)
    player, games = select_player_games(games_path, typed_name, max_game_count)
    check_sample_size(player, len(games))
    others = []
    if reference_path:
        others = select_reference_games(reference_path, player, max_game_count)
        check_sample_size(f"the reference group in {reference_path}", len(others))
    with open_evaluators(settings) as (evaluator, judge):
        choices, errors = find_errors(evaluator, judge, games)
        reference_choices = list(evaluate_games(evaluator, others, "Reference")) or None
    report = build_report(player, choices, errors, reference_choices)
    report |= {"judge": judge.name, "model": evaluator.model_name}
    if output_path:
        with write_text_file(output_path) as file:
            print(json.dumps(report, indent=2), file=file)
    if plot_path:
        from oneply.handlers.coach.plot import plot_profile

        plot_profile(report, plot_path)
    (print_json if as_json else _print_report)(report)


def _print_report(report: Mapping[str, Any]) -> None:
    print_lines(f"{report['player']}: {report['games']} games, {report['moves']} moves")
    if reference := report.get("reference"):
        print_lines(f"Reference group: {reference['games']} games, {reference['moves']} moves")
    print_lines("", "Biases, in log-odds against a move of equal value (95% interval):")
    _print_biases(report)
    print_lines("", f"Win probability lost per move, by the values of {report['model']}:")
    _print_losses(report)
    _print_habits(report)


def _print_biases(report: Mapping[str, Any]) -> None:
    columns = {"Weight": report["biases"]}
    if "reference" in report:
        columns |= {"Reference": report["reference"]["biases"], "Difference": report["differences"]}
    rows = (
        [name, *(_format_weight(**column[name]) for column in columns.values())]
        for name in report["biases"]
    )
    print_table(["Feature", *columns], rows)
    print_lines("* The interval excludes 0.")


def _format_weight(weight: float, low: float, high: float) -> str:
    return f"{weight:+.2f} ({low:+.2f} to {high:+.2f}){' *' if low * high > 0 else ''}"


def _print_losses(report: Mapping[str, Any]) -> None:
    header, rows = ["By", "", "Moves", "Loss"], []
    reference = report.get("reference")
    for table_name, table in report["losses"].items():
        for index, (category, entry) in enumerate(table.items()):
            label = "" if index else table_name.replace("_", " ")
            rows.append([label, category, entry["moves"], f"{entry['loss']:.2%}"])
            if reference:
                other = reference["losses"].get(table_name, {}).get(category)
                rows[-1].append(other and f"{other['loss']:.2%}")
    print_table([*header, "Reference"] if reference else header, rows)


def _print_habits(report: Mapping[str, Any]) -> None:
    if not report["habits"]:
        print_lines("", f"No habit has a move that lost {MIN_ERROR_LOSS:.0%} or more.")
        return
    is_confirmed = report["judge"] == "stockfish"
    print_lines(
        "", f"Costliest habits ({'confirmed by Stockfish' if is_confirmed else 'unconfirmed'}):"
    )
    for number, habit in enumerate(report["habits"], 1):
        example = habit["example"]
        print_lines(
            f"{number}. {habit['description']}: {habit['errors']} error(s), "
            f"{habit['loss_per_game']:.1%} of win probability per game.",
            f"   In {example['game']}, {example['played']} lost {example['loss']:.0%}; "
            f"{example['best']} was better.",
            f"   {example['fen']}",
        )
