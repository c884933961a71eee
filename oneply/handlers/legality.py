"""`oneply legality`"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from common.errors import OneplyError
from lab.legality import (
    generate_opening_starts,
    generate_random_starts,
    summarize_games,
    write_game,
)
from models.loader import load_network
from models.move_text.network import MoveTextNetwork
from models.move_text.text import read_san_games
from models.options import NetworkOptions
from oneply.output import format_percent, print_table, print_warning
from oneply.partial_report import Measurement


def measure_legality(
    options: NetworkOptions,
    *,
    pgn_path: Path | None,
    start_move_count: int,
    game_count: int,
    seed: int,
    plot_path: Path | None,
    as_json: bool,
) -> None:
    network = load_network(options)
    if not isinstance(network, MoveTextNetwork):
        raise OneplyError(
            f"{network.model_name} reads the board and scores only legal moves, so it has no "
            "legality to measure. Give the directory of a move-text model."
        )
    ply_count, errors = 2 * start_move_count, list[str]()
    starts: dict[str, Iterator[list[str]]] = {"openings": generate_opening_starts()}
    if pgn_path:
        starts["unseen"] = iter(_read_starts(pgn_path, ply_count, game_count, errors))
    starts["random"] = generate_random_starts(ply_count, np.random.default_rng(seed))
    results = defaultdict(list)
    with Measurement() as measurement:
        for name, games in starts.items():
            rng = np.random.default_rng([seed, *name.encode()])
            for start in tqdm(islice(games, game_count), name, game_count, disable=None):
                game = write_game(network, start, rng)
                results[name].append(game)
    measurement.require_results(results, "No game was written.")
    report = {
        "model": network.model_name,
        "start_moves": start_move_count,
        "starts": {name: summarize_games(games) for name, games in results.items()},
        "partial": measurement.is_partial,
    }
    measurement.print_report(report, as_json, _print_report, lambda: _save_plot(report, plot_path))
    if errors:
        raise OneplyError(f"Skipped {len(errors)} game(s) of --pgn, listed above.")


def _read_starts(path: Path, ply_count: int, game_count: int, errors: list[str]) -> list[list[str]]:
    games = (words for words in read_san_games(path, errors.append) if len(words) > ply_count)
    starts = [words[:ply_count] for words in islice(games, game_count)]
    for error in errors:
        print_warning(error)
    if not starts:
        raise OneplyError(f"{path} has no game of more than {ply_count // 2} moves. Lower --moves.")
    return starts


def _save_plot(report: dict[str, Any], path: Path | None) -> None:
    if path:
        from oneply.plots import build_legality_figure, save_figure

        save_figure(build_legality_figure(report), path)


def _print_report(report: dict[str, Any]) -> None:
    labels = {
        "openings": "Common openings after 2 moves",
        "unseen": f"Unseen games after {report['start_moves']} moves",
        "random": f"Random play after {report['start_moves']} moves",
    }
    print_table(
        ["Start", "Games", "Legal moves", "Plies before an illegal move", "Games without one"],
        (
            [
                labels[name],
                row["games"],
                "{} ({:.1%} to {:.1%})".format(
                    format_percent(row["legal_fraction"]), *row["interval"]
                ),
                "{:.1f} ({:.1f} to {:.1f})".format(row["mean_plies"], *row["mean_plies_interval"]),
                row["games_without_illegal_move"],
            ]
            for name, row in report["starts"].items()
        ),
    )
