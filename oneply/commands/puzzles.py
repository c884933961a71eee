"""`oneply puzzles`"""

import dataclasses
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from common.errors import OneplyError
from engine.settings import EngineSettings
from models.options import count_available_cores
from oneply.flags import (
    NO_UCI_ENGINE_FLAGS,
    POSITIVE_INTEGER,
    SETTING_PARAMETERS,
    EngineFlags,
    JsonFlag,
    PlotFlag,
    UciEngineFlags,
    build_player_config,
)
from oneply.output import ErrorCounter, format_fractions, format_percent, print_lines, print_table
from oneply.partial_report import PartialRunContext

if TYPE_CHECKING:
    from lab.puzzles import MateGroup, PuzzleReport, SolveRate

MAX_COUNTED_BYTES = 20_000_000  # A larger file gets a progress bar without a total.


@dataclasses.dataclass(frozen=True)
class PuzzleEngineFlags(EngineFlags):
    defaults = EngineSettings(safeguards=False)

    safeguards: Annotated[
        bool | None, SETTING_PARAMETERS["safeguards"], Parameter(show_default="off")
    ] = None


NO_ENGINE_FLAGS = PuzzleEngineFlags()


def solve_puzzles(
    file: Path,
    /,
    *,
    limit: Annotated[int | None, POSITIVE_INTEGER, Parameter(show_default="all")] = None,
    failures: bool = False,
    json: JsonFlag = False,
    plot: PlotFlag = None,
    engine_flags: PuzzleEngineFlags = NO_ENGINE_FLAGS,
    uci_flags: UciEngineFlags = NO_UCI_ENGINE_FLAGS,
) -> None:
    """Count the puzzles that an engine solves.

    Args:
        file: A CSV file, plain or .zst, with the columns Moves, and FEN or PGN.
        limit: Use only the first N puzzles.
        failures: List each unsolved puzzle, with the expected and the played move.
        plot: Plot the accuracy by rating and by mate depth.
    """
    from tqdm import tqdm

    from lab.players import open_player
    from lab.puzzle_reader import read_puzzles
    from lab.puzzles import solve_puzzle, summarize_puzzles
    from oneply.plots import build_puzzle_figure, write_plot

    config = build_player_config(engine_flags, uci_flags)
    if isinstance(config, EngineSettings) and not config.threads:
        config = dataclasses.replace(config, threads=count_available_cores())
    bad_rows = ErrorCounter()
    puzzles, results = islice(read_puzzles(file, bad_rows.report), limit), []
    with PartialRunContext() as run:
        with (
            run.defer_failure(),
            closing(open_player(config)) as player,
            tqdm(
                puzzles, total=limit or _count_rows(file), unit="puzzle", disable=None
            ) as progress,
        ):
            for puzzle in progress:
                results.append(solve_puzzle(player, puzzle))
        run.require_results(results, f"No puzzle of {file} was attempted.")
        report = summarize_puzzles(
            results,
            player.name,
            bad_row_count=bad_rows.count,
            is_partial=run.is_partial,
            lists_failures=failures,
        )
        run.print_report(
            report, json, _print_report, lambda: write_plot(plot, build_puzzle_figure, report)
        )
    if bad_rows.count:
        raise OneplyError(f"The figures omit {bad_rows.count} bad row(s), listed above.")


def _count_rows(path: Path) -> int | None:
    is_plain_file = path.is_file() and path.suffix.lower() != ".zst"
    if is_plain_file and path.stat().st_size < MAX_COUNTED_BYTES:
        return len(path.read_bytes().splitlines()[1:])
    return None


def _print_report(report: PuzzleReport) -> None:
    from common.elo import format_estimate

    if report.failures:
        print_table(
            ["Puzzle", "Rating", "Expected", "Played", "FEN"],
            (
                [
                    failure.id or failure.number,
                    failure.rating and round(failure.rating),
                    failure.wrong_move.expected,
                    failure.wrong_move.played,
                    failure.wrong_move.fen,
                ]
                for failure in report.failures
            ),
        )
        print_lines("")
    print_lines(f"{report.engine} solved {_format_rate(report.rate)}")
    if report.elo:
        print_lines(f"Puzzle Elo: {format_estimate(report.elo)}")
    print_lines(f"Moves by source: {format_fractions(report.sources)}")
    if rows := [(f"{row.from_}-{row.to}", _format_rate(row.rate)) for row in report.by_rating]:
        print_lines("")
        print_table(["Rating", "Solved"], rows)
    _print_mate_table("Mate in", report.mates_by_depth)
    _print_mate_table("Mates in 2+, material", report.mates_by_material)


def _print_mate_table(title: str, groups: list[MateGroup]) -> None:
    if groups:
        print_lines("")
        print_table(
            [title, "Solved", "Win at first move: solved", "unsolved"],
            (
                [
                    group.mate_in or group.material,
                    _format_rate(group.rate),
                    format_percent(group.first_win_solved),
                    format_percent(group.first_win_unsolved),
                ]
                for group in groups
            ),
        )


def _format_rate(rate: SolveRate) -> str:
    low, high = rate.interval
    return f"{rate.solved} of {rate.total}: {rate.accuracy:.1%} ({low:.1%} to {high:.1%})"
