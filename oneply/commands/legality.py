"""`oneply legality`"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from common.errors import OneplyError
from models.options import NetworkOptions
from oneply.flags import (
    NON_NEGATIVE_INTEGER,
    POSITIVE_INTEGER,
    JsonFlag,
    OptionalFileFlag,
    PlotFlag,
    limit_integer,
)
from oneply.output import ErrorCounter, format_percent, print_table
from oneply.partial_report import PartialRunContext

if TYPE_CHECKING:
    from lab.legality import LegalityReport

MAX_START_MOVES = 200  # Few random games last much longer.


def measure_legality(
    *,
    model: Annotated[str, Parameter(metavar="DIR")],
    pgn: OptionalFileFlag = None,
    moves: Annotated[int, limit_integer(1, MAX_START_MOVES)] = 10,
    games: Annotated[int, POSITIVE_INTEGER] = 100,
    seed: Annotated[int, NON_NEGATIVE_INTEGER] = 0,
    threads: Annotated[int | None, POSITIVE_INTEGER, Parameter(show_default="all cores")] = None,
    plot: PlotFlag = None,
    json: JsonFlag = False,
) -> None:
    """Let a move-text model write freely, and count its legal moves.

    Args:
        model: The directory of a move-text model.
        pgn: Also start from these games, which the model should not have trained on.
        moves: The number of moves, by each side, before the model continues --pgn or random play.
        games: The number of games from each type of start.
        seed: The seed for the random starts and the sampling.
        threads: The number of CPU threads.
        plot: Draw the legality by ply in this file.
    """
    import numpy as np
    from tqdm import tqdm

    from lab import legality
    from oneply.plots import build_legality_figure, write_plot

    options = NetworkOptions(model=model, device="cpu", threads=threads or 0)
    network, skipped = legality.load_move_text_network(options), ErrorCounter()
    starts: dict[str, Iterable[list[str]]] = {"openings": legality.generate_opening_starts()}
    if pgn:
        starts["unseen"] = legality.read_starts(pgn, 2 * moves, games, skipped.report)
    starts["random"] = legality.generate_random_starts(2 * moves, np.random.default_rng(seed))
    results = defaultdict(list)
    with PartialRunContext() as run:
        with run.defer_failure():
            for name, move_lists in starts.items():
                rng = np.random.default_rng([seed, *name.encode()])
                for start in tqdm(islice(move_lists, games), name, games, disable=None):
                    game = legality.sample_game(network, start, rng)
                    results[name].append(game)
        run.require_results(results, "No game was sampled.")
        report = legality.LegalityReport(
            model=network.model_name,
            start_moves=moves,
            starts={name: legality.summarize_games(group) for name, group in results.items()},
            partial=run.is_partial,
        )
        run.print_report(
            report, json, _print_report, lambda: write_plot(plot, build_legality_figure, report)
        )
    if skipped.count:
        raise OneplyError(f"Skipped {skipped.count} game(s) of --pgn, listed above.")


def _print_report(report: LegalityReport) -> None:
    labels = {
        "openings": "Common openings after 2 moves",
        "unseen": f"Unseen games after {report.start_moves} moves",
        "random": f"Random play after {report.start_moves} moves",
    }
    print_table(
        ["Start", "Games", "Legal moves", "Plies before an illegal move", "Games without one"],
        (
            [
                labels[name],
                row.games,
                "{} ({:.1%} to {:.1%})".format(
                    format_percent(row.legality.legal_fraction), *row.legality.interval
                ),
                "{:.1f} ({:.1f} to {:.1f})".format(row.mean_plies, *row.mean_plies_interval),
                row.games_without_illegal_move,
            ]
            for name, row in report.starts.items()
        ),
    )
