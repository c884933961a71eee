"""`oneply match`"""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from common.atomic_write import is_same_file
from common.elo import format_estimate
from common.errors import OneplyError
from common.pgn import open_pgn_appender
from lab.game_runner import TimeControl
from lab.match import play_match
from lab.match_players import MatchConfig, MatchPlayers
from lab.match_statistics import MatchStatistics, summarize_ladder
from lab.openings import OpeningCycle, OpeningFile, generate_openings
from lab.sprt import Sprt
from oneply.output import format_fractions, print_lines
from oneply.partial_report import Measurement, defer_stop_signals

PRELOADED_OPENING_COUNT = 200  # Read from a file before the first game, to show its errors early.


def run_match(
    config: MatchConfig,
    *,
    time_control: TimeControl,
    sprt: Sprt | None,
    openings_path: Path | None,
    pgn_path: Path | None,
    plot_path: Path | None,
    as_json: bool,
) -> None:
    if sprt and len(config.levels) > 1:
        raise OneplyError("--sprt needs one opponent. Give --opponent, or one value for --elo.")
    if is_same_file(pgn_path, openings_path):
        raise OneplyError(f"--pgn would append games to the openings in {openings_path}.")
    opening_file = openings_path and OpeningFile(openings_path, config.chess960)
    if opening_file:
        openings = OpeningCycle(opening_file.read_openings())
        openings.get_opening(min((config.game_count - 1) // 2, PRELOADED_OPENING_COUNT - 1))
    else:
        openings = OpeningCycle(generate_openings(config.chess960))

    levels: Sequence[int | None] = [*config.levels] or [None]
    matches: list[MatchStatistics] = []
    with Measurement() as measurement, ExitStack() as stack:
        players = MatchPlayers(config, stack)
        append_game = stack.enter_context(open_pgn_appender(pgn_path))
        total = config.game_count * len(levels)
        progress = stack.enter_context(tqdm(total=total, unit="game", disable=None))
        for level in levels:
            match = MatchStatistics(players.engine_name, players.select_level(level), level, sprt)
            matches.append(match)
            games = play_match(players.pairs, openings.get_opening, config.game_count, time_control)
            for game in stack.enter_context(closing(games)):
                with defer_stop_signals():
                    match.add_game(game)
                    append_game(game.result.pgn)
                progress.update()
                if match.is_sprt_finished():
                    break

    matches = [match for match in matches if match.counts["games"]]
    measurement.require_results(matches, "No game was finished.")
    report = summarize_ladder(matches) if len(config.levels) > 1 else matches[0].summarize()
    report["partial"] = measurement.is_partial
    measurement.print_report(
        report, as_json, _print_report, lambda: _write_plot(report, matches, plot_path)
    )
    if opening_file and opening_file.skipped_count:
        raise OneplyError(f"Skipped {opening_file.skipped_count} opening(s), listed above.")


def _write_plot(
    report: dict[str, Any], matches: Sequence[MatchStatistics], path: Path | None
) -> None:
    if path:
        from oneply.plots import build_match_figure, save_figure

        histories = {match.opponent_name: match.compute_score_history() for match in matches}
        save_figure(build_match_figure(report, histories), path)


def _print_report(report: dict[str, Any]) -> None:
    for match_report in report.get("ladder", [report]):
        _print_match(match_report)
    if "rating" in report:
        print_lines(f"Rating on the opponent's UCI_Elo scale: {format_estimate(report['rating'])}")


def _print_match(report: dict[str, Any]) -> None:
    lines = [
        "{engine} v {opponent}: +{wins} ={draws} -{losses}, {score:.1%}",
        "  Elo difference: {elo_text}. Pairs by points (0 to 2): {pentanomial}.",
        "  Lost on time: {losses_on_time} by {engine}, {opponent_losses_on_time} by {opponent}.",
        "  Won, then not won: {won_then_not_won} of {won_positions}.",
        "  Moves by source: {source_text}",
    ]
    if report["draws_on_time"]:
        lines.insert(3, "  Drawn on time, for lack of mating material: {draws_on_time}.")
    if report["repeated_games"]:
        lines.append(
            "  Repeated games: {repeated_games}. The estimates count only {counted_games} of the "
            "{games} games; use more openings."
        )
    texts = {
        "elo_text": format_estimate(report["elo"]),
        "source_text": format_fractions(report["sources"]),
    }
    print_lines(*(line.format(**report, **texts) for line in lines))
    if sprt := report.get("sprt"):
        verdict = f"{sprt['accepted']} accepted" if sprt["accepted"] else "inconclusive"
        print_lines(
            "  SPRT [{elo0:g}, {elo1:g}], {model} Elo: LLR {llr:.2f} "
            "({bounds[0]:.2f}, {bounds[1]:.2f}), {}.".format(verdict, **sprt)
        )
