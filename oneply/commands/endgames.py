"""`oneply endgames`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oneply.flags import (
    DIRECTORY,
    NO_ENGINE_FLAGS,
    NO_UCI_ENGINE_FLAGS,
    EngineFlags,
    JsonFlag,
    PgnOutputFlag,
    UciEngineFlags,
)


def play_endgames(
    file: Path,
    /,
    *,
    stockfish: Annotated[str, Parameter(metavar="PATH", show_default="search the PATH")] = "",
    defender_syzygy: Annotated[
        Path | None, DIRECTORY, Parameter(show_default="the pulled tables, or syzygy/ beside FILE")
    ] = None,
    flatten: bool = False,
    pgn: PgnOutputFlag = None,
    json: JsonFlag = False,
    engine_flags: EngineFlags = NO_ENGINE_FLAGS,
    uci_flags: UciEngineFlags = NO_UCI_ENGINE_FLAGS,
) -> None:
    """Play won positions out against Stockfish.

    Args:
        file: An EPD file, with each position's class in c0. The side to move should win.
        stockfish: The Stockfish executable that defends.
        defender_syzygy: The defender's Syzygy tables.
        flatten: Quantize Oneply's values as coarsely as DeepMind's networks do.
    """
    from oneply.factories import build_player_config
    from oneply.handlers import endgames

    player = build_player_config(engine_flags, uci_flags)
    endgames.play_endgames(
        file,
        player,
        stockfish_path=stockfish,
        syzygy_directory=defender_syzygy,
        flatten=flatten,
        pgn_path=pgn,
        as_json=json,
    )
