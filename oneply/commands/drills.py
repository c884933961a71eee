"""`oneply drills`"""

from pathlib import Path
from typing import Annotated

from oneply.flags import (
    DEFAULT_MAX_GAME_COUNT,
    NO_ENGINE_FLAGS,
    EngineFlags,
    GamesFileArgument,
    JsonFlag,
    MaxGamesFlag,
    PlayerFlag,
    parse_output_path,
    parse_with,
)


def write_drills(
    games_path: GamesFileArgument,
    /,
    *,
    player: PlayerFlag,
    output: Annotated[Path, parse_with(parse_output_path, "FILE")],
    games: MaxGamesFlag = DEFAULT_MAX_GAME_COUNT,
    json: JsonFlag = False,
    engine_flags: EngineFlags = NO_ENGINE_FLAGS,
) -> None:
    """Turn a player's errors into training positions, grouped by concept.

    Args:
        output: Write the positions to this PGN file, for Lichess or `oneply play --drills`.
    """
    from oneply.handlers.coach import drills

    drills.run_drills(
        games_path,
        player,
        engine_flags.build_settings(),
        max_game_count=games,
        output_path=output,
        as_json=json,
    )
