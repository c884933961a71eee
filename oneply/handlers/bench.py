"""`oneply bench`"""

from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from lab.bench import Benchmark
from lab.players import PlayerConfig
from models.bundled.sample_positions import sample_positions
from oneply.output import print_table
from oneply.partial_report import Measurement

COLUMNS = {
    "model": "Network",
    "device": "Device",
    "precision": "Precision",
    "threads": "Threads",
    "load_seconds": "Load s",
    "median_ms": "Median ms",
    "p99_ms": "p99 ms",
    "peak_memory_mb": "Peak MB",
    "positions": "Positions",
}


def run_benchmarks(configs: Sequence[PlayerConfig], position_count: int, as_json: bool) -> None:
    positions = sample_positions(position_count)
    benchmarks = []
    with Measurement() as measurement:
        for config in configs:
            benchmarks.append(Benchmark(config))
            with tqdm(positions, unit="move", leave=False, disable=None) as progress:
                benchmarks[-1].run(progress)
    rows = [
        benchmark.summarize() | {"partial": measurement.is_partial}
        for benchmark in benchmarks
        if benchmark.move_results
    ]
    measurement.require_results(rows, "No position was timed.")
    measurement.print_report(rows, as_json, _print_report)


def _print_report(rows: list[dict[str, Any]]) -> None:
    print_table(list(COLUMNS.values()), ([row.get(key) for key in COLUMNS] for row in rows))
