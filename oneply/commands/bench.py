"""`oneply bench`"""

from typing import Annotated

from engine.settings import EngineSettings
from oneply.flags import (
    NO_UCI_ENGINE_FLAGS,
    JsonFlag,
    SettingFlags,
    UciEngineFlags,
    add_setting_flags,
    parse_integer,
    parse_with,
)

MAX_POSITION_COUNT = 100_000


@add_setting_flags(EngineSettings(), list_names=("model", "device", "precision"))
class BenchEngineFlags(SettingFlags):
    pass


NO_ENGINE_FLAGS = BenchEngineFlags()


def run_benchmarks(
    *,
    positions: Annotated[
        int, parse_with(lambda text: parse_integer(text, maximum=MAX_POSITION_COUNT), "N")
    ] = 100,
    json: JsonFlag = False,
    engine_flags: BenchEngineFlags = NO_ENGINE_FLAGS,
    uci_flags: UciEngineFlags = NO_UCI_ENGINE_FLAGS,
) -> None:
    """Time networks through UCI: loading, each move, and memory.

    --model, --device and --precision take several values, and each combination is timed.

    Args:
        positions: The number of positions to time, up to 100,000.
    """
    from oneply.factories import build_player_config
    from oneply.handlers import bench

    players = [build_player_config(flags, uci_flags) for flags in engine_flags.list_combinations()]
    bench.run_benchmarks(players, positions, json)
