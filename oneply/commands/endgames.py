"""`oneply endgames`"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from common.errors import OneplyError
from engine.settings import EngineSettings
from oneply.flags import (
    DIRECTORY_PARAMETER,
    NO_ENGINE_FLAGS,
    NO_UCI_ENGINE_FLAGS,
    EngineFlags,
    JsonFlag,
    PgnOutputFlag,
    StockfishFlag,
    UciEngineFlags,
    build_player_config,
)
from oneply.output import format_fractions, print_lines, print_table, print_warning
from oneply.partial_report import PartialRunContext, defer_stop_signals

if TYPE_CHECKING:
    from lab.endgames import EndgameReport
    from lab.players import Player, PlayerConfig


def play_endgames(
    file: Path,
    /,
    *,
    stockfish: StockfishFlag = "",
    defender_syzygy: Annotated[
        Path | None,
        DIRECTORY_PARAMETER,
        Parameter(show_default="the pulled tables, or syzygy/ beside FILE"),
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
    from tqdm import tqdm

    from common.files import is_same_file
    from common.pgn import open_pgn_appender
    from lab.endgames import open_defender, play_endgame, read_endgames, summarize_endgames

    config = build_player_config(engine_flags, uci_flags)
    endgames, results = read_endgames(file), []
    if is_same_file(pgn, file):
        raise OneplyError(f"--pgn would append games to the positions in {file}.")
    syzygy_directory = _find_syzygy_directory(defender_syzygy, file)
    with PartialRunContext() as run:
        with (
            run.defer_failure(),
            closing(_open_attacker(config, flatten)) as attacker,
            closing(open_defender(stockfish, syzygy_directory)) as defender,
            open_pgn_appender(pgn) as append_game,
            tqdm(endgames, unit="position", disable=None) as progress,
        ):
            for endgame in progress:
                result = play_endgame(endgame, attacker, defender)
                with defer_stop_signals():
                    results.append(result)
                    append_game(result.game.build_pgn(endgame.name))
        run.require_results(results, "No position was played out.")
        report = summarize_endgames(
            results,
            attacker.name,
            defender_has_syzygy=bool(syzygy_directory),
            is_partial=run.is_partial,
        )
        run.print_report(report, json, _print_report)


def _open_attacker(config: PlayerConfig, flatten: bool) -> Player:
    from lab.endgames import open_bucketed_player
    from lab.players import open_player

    if not flatten:
        return open_player(config)
    if not isinstance(config, EngineSettings):
        raise OneplyError("--flatten changes Oneply's values, so it cannot be used with --engine.")
    return open_bucketed_player(config)


def _find_syzygy_directory(requested: Path | None, epd_path: Path) -> Path | None:
    from common.files import get_syzygy_directory

    candidates = [requested] if requested else [get_syzygy_directory(), epd_path.parent / "syzygy"]
    for directory in candidates:
        if any(directory.glob("*.rtbw")):
            return directory
    if requested:
        raise OneplyError(f"--defender-syzygy: there are no Syzygy tables in {requested}.")
    print_warning("The defender has no Syzygy tables, so it is weaker. Give --defender-syzygy DIR.")
    return None


def _print_report(report: EndgameReport) -> None:
    print_table(
        ["Class", "Converted", "Median moves", "Most", "p99 ms", "Moves by source"],
        (
            [
                name,
                "{} of {} ({:.0%} to {:.0%})".format(row.converted, row.total, *row.interval),
                row.median_moves,
                row.most_moves,
                row.p99_ms,
                format_fractions(row.sources),
            ]
            for name, row in report.classes.items()
        ),
    )
    if report.overall.missed:
        print_lines(f"Not converted: {', '.join(report.overall.missed)}")
