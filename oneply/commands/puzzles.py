"""`oneply puzzles`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from engine.settings import EngineSettings
from oneply.flags import (
    NO_UCI_ENGINE_FLAGS,
    POSITIVE_INTEGER,
    JsonFlag,
    PlotFlag,
    SettingFlags,
    UciEngineFlags,
    add_setting_flags,
)

DEFAULT_SETTINGS = EngineSettings(safeguards=False)


@add_setting_flags(DEFAULT_SETTINGS)
class PuzzleEngineFlags(SettingFlags):
    pass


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
    from oneply.factories import build_player_config
    from oneply.handlers import puzzles

    player = build_player_config(engine_flags, uci_flags, DEFAULT_SETTINGS)
    puzzles.solve_puzzles(
        file, player, limit=limit, list_failures=failures, plot_path=plot, as_json=json
    )
