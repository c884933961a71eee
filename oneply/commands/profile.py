"""`oneply profile`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oneply.flags import (
    DEFAULT_MAX_GAME_COUNT,
    FILE,
    NO_ENGINE_FLAGS,
    EngineFlags,
    GamesFileArgument,
    JsonFlag,
    MaxGamesFlag,
    PlayerFlag,
    PlotFlag,
    parse_output_path,
    parse_with,
)


def profile_player(
    games_path: GamesFileArgument,
    /,
    *,
    player: PlayerFlag,
    against: Annotated[Path | None, FILE, Parameter(show_default="none")] = None,
    output: Annotated[
        Path | None, parse_with(parse_output_path, "FILE"), Parameter(show_default="none")
    ] = None,
    plot: PlotFlag = None,
    games: MaxGamesFlag = DEFAULT_MAX_GAME_COUNT,
    json: JsonFlag = False,
    engine_flags: EngineFlags = NO_ENGINE_FLAGS,
) -> None:
    """Measure a player's biases and costliest habits from their games.

    Args:
        against: Compare with all the other players in this PGN file.
        output: Save the profile as JSON, for --profile and the UCI option Profile.
        plot: Plot the biases and the losses.
    """
    from oneply.handlers.coach import profile

    profile.run_profile(
        games_path,
        player,
        engine_flags.build_settings(),
        max_game_count=games,
        reference_path=against,
        output_path=output,
        plot_path=plot,
        as_json=json,
    )
