"""`oneply puzzles`"""

import dataclasses
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from tqdm import tqdm

from common.elo import format_estimate
from common.errors import OneplyError
from engine.settings import EngineSettings
from lab.players import PlayerConfig, open_player
from lab.puzzle_reader import read_puzzles
from lab.puzzles import solve_puzzle, summarize_failures, summarize_puzzles
from models.options import count_available_cores
from oneply.output import format_fractions, format_percent, print_lines, print_table, print_warning
from oneply.partial_report import Measurement

MAX_COUNTED_BYTES = 20_000_000  # A larger file gets a progress bar without a total.


def solve_puzzles(
    path: Path,
    config: PlayerConfig,
    *,
    limit: int | None,
    list_failures: bool,
    plot_path: Path | None,
    as_json: bool,
) -> None:
    if isinstance(config, EngineSettings) and not config.threads:
        config = dataclasses.replace(config, threads=count_available_cores())
    bad_row_count = 0

    def report_bad_row(message: str) -> None:
        nonlocal bad_row_count
        bad_row_count += 1
        print_warning(message)

    puzzles = islice(read_puzzles(path, report_bad_row), limit)
    results = []
    with (
        Measurement() as measurement,
        closing(open_player(config)) as player,
        tqdm(puzzles, total=limit or _count_rows(path), unit="puzzle", disable=None) as progress,
    ):
        for puzzle in progress:
            results.append(solve_puzzle(player, puzzle))
    measurement.require_results(results, f"No puzzle of {path} was attempted.")
    report = {
        "engine": player.name,
        **summarize_puzzles(results),
        "bad_rows": bad_row_count,
        "partial": measurement.is_partial,
    }
    if list_failures:
        report["failures"] = summarize_failures(results)
    measurement.print_report(report, as_json, _print_report, lambda: _write_plot(report, plot_path))
    if bad_row_count:
        raise OneplyError(f"The figures omit {bad_row_count} bad row(s), listed above.")


def _count_rows(path: Path) -> int | None:
    is_plain_file = path.is_file() and path.suffix.lower() != ".zst"
    if is_plain_file and path.stat().st_size < MAX_COUNTED_BYTES:
        return len(path.read_bytes().splitlines()[1:])
    return None


def _write_plot(report: dict[str, Any], path: Path | None) -> None:
    if path:
        from oneply.plots import build_puzzle_figure, save_figure

        save_figure(build_puzzle_figure(report), path)


def _print_report(report: dict[str, Any]) -> None:
    if failures := report.get("failures"):
        print_table(
            ["Puzzle", "Rating", "Expected", "Played", "FEN"],
            (
                [
                    row["id"] or row["number"],
                    row["rating"] and round(row["rating"]),
                    row["expected"],
                    row["played"],
                    row["fen"],
                ]
                for row in failures
            ),
        )
        print_lines("")
    print_lines(f"{report['engine']} solved {_format_accuracy(report)}")
    if report["elo"]:
        print_lines(f"Puzzle Elo: {format_estimate(report['elo'])}")
    print_lines(f"Moves by source: {format_fractions(report['sources'])}")
    if rows := report["by_rating"]:
        print_lines("")
        print_table(
            ["Rating", "Solved"],
            ([f"{row['from']}-{row['to']}", _format_accuracy(row)] for row in rows),
        )
    _print_mate_table(report["mates_by_depth"], "mate_in", "Mate in")
    _print_mate_table(report["mates_by_material"], "material", "Mates in 2+, material")


def _print_mate_table(rows: list[dict[str, Any]], key: str, title: str) -> None:
    if rows:
        print_lines("")
        print_table(
            [title, "Solved", "Win at first move: solved", "unsolved"],
            (
                [
                    row[key],
                    _format_accuracy(row),
                    format_percent(row["first_win_solved"]),
                    format_percent(row["first_win_unsolved"]),
                ]
                for row in rows
            ),
        )


def _format_accuracy(row: dict[str, Any]) -> str:
    low, high = row["interval"]
    return f"{row['solved']} of {row['total']}: {row['accuracy']:.1%} ({low:.1%} to {high:.1%})"
