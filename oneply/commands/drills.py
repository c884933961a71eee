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
from oneply.output import print_json, print_lines, print_table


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
    from lab.coach import drills
    from lab.coach.selection import check_output_path, select_player_games

    settings = engine_flags.build_settings()
    check_output_path(output, games_path)
    name, player_games = select_player_games(games_path, player, games)
    report, mistake_count = drills.write_drills(output, name, player_games, settings)
    if json:
        print_json(report)
        return
    status = "confirmed by Stockfish" if report.judge == "stockfish" else "unconfirmed"
    print_lines(f"{name}: {mistake_count} errors from {report.games} games, {status}")
    print_lines(f"Network: {report.model}", "")
    print_table(["Concept", "Study", "Test"], ([g.name, g.study, g.test] for g in report.groups))
    print_lines("", f"Wrote {output}. Import it as a Lichess study, or run `oneply play --drills`.")
