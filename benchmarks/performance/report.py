"""The table and the chart: python -m benchmarks.performance.report RESULTS CHART.png

RESULTS is a directory with pool.jsonl, timing.json, and puzzles/NAME.json for the players.
"""

import json
import random
import sys
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import ScalarFormatter

from benchmarks.performance.pool import fit_ratings, read_pairs

BOOTSTRAP_COUNT = 200
MIN_GAME_COUNT = 20  # With fewer, a player gets no rating.
PEER_PREFIXES = ("Lc0", "DeepMind")


class Row(NamedTuple):
    name: str
    milliseconds: float
    puzzles: dict | None
    rating: float
    rating_margin: float
    game_count: int
    network_fraction: float


def build_rows(directory):
    pairs = read_pairs(directory / "pool.jsonl")
    timings = json.loads((directory / "timing.json").read_text())
    (ratings, slope), rng = fit_ratings(pairs), random.Random(0)
    resamples = [fit_ratings(rng.choices(pairs, k=len(pairs)))[0] for _ in range(BOOTSTRAP_COUNT)]
    print(f"{2 * len(pairs)} games; one point of Stockfish's scale is {slope:.2f} Elo of results.")
    for name in sorted(timings.keys() & ratings.keys(), key=lambda name: timings[name]["median"]):
        counters = [p["sources"][p["names"].index(name)] for p in pairs if name in p["names"]]
        sources = sum(map(Counter, counters), Counter())
        path = directory / f"puzzles/{name}.json"
        yield Row(
            name=name,
            milliseconds=timings[name]["median"],
            puzzles=json.loads(path.read_text()) if path.exists() else None,
            rating=ratings[name],
            rating_margin=1.96
            * np.std([resample[name] for resample in resamples if name in resample]),
            game_count=2 * len(counters),
            network_fraction=(sources["network"] + sources["engine"]) / sources.total(),
        )


def get_accuracy(puzzles):
    """In percent, with half of its interval."""
    low, high = puzzles["interval"]
    return 100 * puzzles["accuracy"], 50 * (high - low)


def format_row(row):
    puzzles = row.puzzles and "{:.1f}% ± {:.1f}".format(*get_accuracy(row.puzzles))
    rating = f"{round(row.rating, -1):.0f} ± {round(row.rating_margin, -1):.0f}"
    cells = (
        row.name,
        f"{row.milliseconds:.{row.milliseconds < 20:d}f}",
        f"{puzzles} of {row.puzzles['total']:,}" if puzzles else "not measured",
        rating if row.game_count >= MIN_GAME_COUNT else "too few games",
        str(row.game_count),
        f"{row.network_fraction:.0%}",
    )
    return f"| {' | '.join(cells)} |"


def write_chart(rows, path):
    figure = Figure(figsize=(12, 5.5), layout="constrained")
    puzzle_axes, rating_axes = figure.subplots(1, 2)
    for row in rows:
        color = "tab:orange" if row.name.startswith(PEER_PREFIXES) else "tab:blue"
        points = [(puzzle_axes, *get_accuracy(row.puzzles))] if row.puzzles else []
        if row.game_count >= MIN_GAME_COUNT:
            points.append((rating_axes, row.rating, row.rating_margin))
        for axes, value, margin in points:
            axes.errorbar(row.milliseconds, value, margin, fmt="o", color=color, elinewidth=0.6)
            point = row.milliseconds, value
            axes.annotate(row.name, point, (5, 4), textcoords="offset points", fontsize=8)
    for axes, label in ((puzzle_axes, "Puzzles solved, %"), (rating_axes, "Elo")):
        axes.set(xscale="log", xlabel="Median milliseconds a move, on one core", ylabel=label)
        axes.set_xlim(right=4 * max(row.milliseconds for row in rows))
        axes.xaxis.set_major_formatter(ScalarFormatter())
        axes.grid(alpha=0.3)
    figure.suptitle("Oneply (blue) and other programs (orange), with 95% intervals")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    rows = list(build_rows(Path(sys.argv[1])))
    print(*map(format_row, rows), sep="\n")
    write_chart(rows, Path(sys.argv[2]))
