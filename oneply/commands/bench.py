"""`oneply bench`"""

import itertools
from contextlib import closing
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from oneply.flags import (
    NO_UCI_ENGINE_FLAGS,
    SETTING_PARAMETERS,
    EngineFlags,
    JsonFlag,
    UciEngineFlags,
    build_player_config,
    limit_integer,
)
from oneply.output import print_table
from oneply.partial_report import PartialRunContext

if TYPE_CHECKING:
    from lab.bench import BenchmarkReport

MAX_POSITION_COUNT = 100_000
MULTIPLE_VALUES = Parameter(consume_multiple=1)
COLUMN_TITLES = (
    *("Network", "Device", "Precision", "Threads"),
    *("Load s", "Median ms", "p99 ms", "Peak MB", "Positions"),
)


@dataclass(frozen=True)
class BenchEngineFlags(EngineFlags):
    model: Annotated[list[str] | None, SETTING_PARAMETERS["model"], MULTIPLE_VALUES] = None
    device: Annotated[list[str] | None, SETTING_PARAMETERS["device"], MULTIPLE_VALUES] = None
    precision: Annotated[list[str] | None, SETTING_PARAMETERS["precision"], MULTIPLE_VALUES] = None

    def list_combinations(self) -> list[EngineFlags]:
        given = self.get_given_values()
        axes = [value if isinstance(value, list) else [value] for value in given.values()]
        return [
            EngineFlags(**dict(zip(given, values, strict=True)))
            for values in itertools.product(*axes)
        ]


NO_ENGINE_FLAGS = BenchEngineFlags()


def run_benchmarks(
    *,
    positions: Annotated[int, limit_integer(1, MAX_POSITION_COUNT)] = 100,
    json: JsonFlag = False,
    engine_flags: BenchEngineFlags = NO_ENGINE_FLAGS,
    uci_flags: UciEngineFlags = NO_UCI_ENGINE_FLAGS,
) -> None:
    """Time networks through UCI: loading, each move, and memory.

    --model, --device and --precision take several values, and each combination is timed.

    Args:
        positions: The number of positions to time, up to 100,000.
    """
    from tqdm import tqdm

    from lab.bench import Benchmark
    from models.sample_positions import sample_positions

    configs = [build_player_config(flags, uci_flags) for flags in engine_flags.list_combinations()]
    boards, benchmarks = sample_positions(positions), []
    with PartialRunContext() as run:
        with run.defer_failure():
            for config in configs:
                with closing(Benchmark(config)) as benchmark:
                    benchmarks.append(benchmark)
                    for board in tqdm(boards, unit="move", leave=False, disable=None):
                        benchmark.time_move(board)
        reports = [b.summarize(run.is_partial) for b in benchmarks if b.move_results]
        run.require_results(reports, "No position was timed.")
        run.print_report(reports, json, _print_reports)


def _print_reports(reports: list[BenchmarkReport]) -> None:
    print_table(
        COLUMN_TITLES,
        (
            [
                report.model,
                *(astuple(report.runtime) if report.runtime else [None] * 3),
                report.load_seconds,
                report.median_ms,
                report.p99_ms,
                report.peak_memory_mb,
                report.positions,
            ]
            for report in reports
        ),
    )
