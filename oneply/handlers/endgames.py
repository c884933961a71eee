"""`oneply endgames`"""

from contextlib import closing
from pathlib import Path
from typing import Any

import chess.engine
from tqdm import tqdm

from common.atomic_write import is_same_file
from common.cache import get_syzygy_directory
from common.errors import OneplyError
from common.pgn import open_pgn_appender
from common.uci_process import find_stockfish
from engine.engine import Engine
from engine.evaluator import MoveEvaluator
from lab.endgames import (
    DEFENDER_NODES,
    BucketedValueNetwork,
    play_endgame,
    read_endgames,
    summarize_endgames,
)
from lab.players import OneplyPlayer, Player, PlayerConfig, UciEngineConfig, UciPlayer, open_player
from models.loader import load_network
from oneply.output import format_fractions, print_lines, print_table, print_warning
from oneply.partial_report import Measurement, defer_stop_signals


def play_endgames(
    path: Path,
    attacker_config: PlayerConfig,
    *,
    stockfish_path: str,
    syzygy_directory: Path | None,
    flatten: bool,
    pgn_path: Path | None,
    as_json: bool,
) -> None:
    endgames = read_endgames(path)
    if is_same_file(pgn_path, path):
        raise OneplyError(f"--pgn would append games to the positions in {path}.")
    syzygy_directory = _find_syzygy_directory(syzygy_directory, path)
    defender_config = UciEngineConfig(
        find_stockfish(stockfish_path),
        {"SyzygyPath": str(syzygy_directory)} if syzygy_directory else {},
        chess.engine.Limit(nodes=DEFENDER_NODES),
    )
    results = []
    with (
        Measurement() as measurement,
        closing(_open_attacker(attacker_config, flatten)) as attacker,
        closing(UciPlayer(defender_config)) as defender,
        open_pgn_appender(pgn_path) as append_game,
        tqdm(endgames, unit="position", disable=None) as progress,
    ):
        for endgame in progress:
            result = play_endgame(endgame, attacker, defender)
            with defer_stop_signals():
                results.append(result)
                append_game(result.game.pgn)
    measurement.require_results(results, "No position was played out.")
    report = {
        "engine": attacker.name,
        "defender_has_syzygy": bool(syzygy_directory),
        **summarize_endgames(results),
        "partial": measurement.is_partial,
    }
    measurement.print_report(report, as_json, _print_report)


def _open_attacker(config: PlayerConfig, flatten: bool) -> Player:
    if not flatten:
        return open_player(config)
    if isinstance(config, UciEngineConfig):
        raise OneplyError("--flatten changes Oneply's values, so it cannot be used with --engine.")
    network = BucketedValueNetwork(load_network(config.network_options))
    evaluator = MoveEvaluator(network)
    return OneplyPlayer(Engine(config, evaluator))


def _find_syzygy_directory(requested: Path | None, epd_path: Path) -> Path | None:
    candidates = [requested] if requested else [get_syzygy_directory(), epd_path.parent / "syzygy"]
    for directory in candidates:
        if any(directory.glob("*.rtbw")):
            return directory
    if requested:
        raise OneplyError(f"--defender-syzygy: there are no Syzygy tables in {requested}.")
    print_warning("The defender has no Syzygy tables, so it is weaker. Give --defender-syzygy DIR.")
    return None


def _print_report(report: dict[str, Any]) -> None:
    print_table(
        ["Class", "Converted", "Median moves", "Most", "p99 ms", "Moves by source"],
        (
            [
                name,
                "{converted} of {total} ({:.0%} to {:.0%})".format(*row["interval"], **row),
                *(row[key] for key in ("median_moves", "most_moves", "p99_ms")),
                format_fractions(row["sources"]),
            ]
            for name, row in report["classes"].items()
        ),
    )
    if report["missed"]:
        print_lines(f"Not converted: {', '.join(report['missed'])}")
