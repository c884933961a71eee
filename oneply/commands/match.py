"""`oneply match`"""

import re
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from common.errors import OneplyError
from oneply.flags import (
    COMMAND_PARAMETER,
    FILE_PARAMETER,
    NO_ENGINE_FLAGS,
    NO_UCI_ENGINE_FLAGS,
    POSITIVE_INTEGER,
    EngineFlags,
    JsonFlag,
    LimitFlag,
    OptionFlag,
    PgnOutputFlag,
    PlotFlag,
    UciEngineFlags,
    build_player_config,
    build_uci_config,
    limit_integer,
    parse_with,
)
from oneply.output import ErrorCounter, format_fractions, print_lines
from oneply.partial_report import PartialRunContext, defer_stop_signals

if TYPE_CHECKING:
    from lab.match_statistics import MatchReport, MatchStatistics, OpponentReport

DEFAULT_LEVELS = (1500, 1800, 2100)
DEFAULT_GAME_COUNT = 20
MAX_GAME_COUNT = 1_000_000
MAX_SPRT_ELO = 200  # Above about 230, normalized Elo has no maximum-likelihood fit in lab/sprt.py.


@Parameter(name="*", group="Opponent")
@dataclass(frozen=True, kw_only=True)
class OpponentFlags:
    opponent: Annotated[str | None, COMMAND_PARAMETER, Parameter(show_default="stockfish")] = None
    "The UCI engine to play against."
    opponent_option: OptionFlag = None
    opponent_limit: LimitFlag = None


NO_OPPONENT_FLAGS = OpponentFlags()


def _parse_time_control(text: str) -> tuple[float, float]:
    match = re.fullmatch(r"(\d{0,9}\.?\d{1,9})(?:\+(\d{0,9}\.?\d{1,9}))?", text)
    if not match or not float(match[1]):
        raise ValueError(f"takes SECONDS+INCREMENT, such as 10+0.1, not {text!r}")
    return float(match[1]), float(match[2] or 0)


def _validate_sprt(_: object, bounds: tuple[float, float] | None) -> None:
    if bounds and not -MAX_SPRT_ELO <= bounds[0] < bounds[1] <= MAX_SPRT_ELO:
        raise ValueError(f"ELO0 must be below ELO1, and both within {MAX_SPRT_ELO} of 0.")


def run_match(
    *,
    games: Annotated[
        int | None,
        limit_integer(1, MAX_GAME_COUNT),
        Parameter(
            show_default=f"{DEFAULT_GAME_COUNT}; with --sprt, the maximum, {MAX_GAME_COUNT:,}"
        ),
    ] = None,
    tc: Annotated[
        tuple[float, float],
        parse_with(_parse_time_control, "SECONDS+INCREMENT"),
        Parameter(show_default="10+0.1"),
    ] = (10, 0.1),
    elo: Annotated[
        list[int] | None,
        limit_integer(1, metavar="ELO..."),
        Parameter(consume_multiple=1, show_default="1500 1800 2100 without --opponent"),
    ] = None,
    sprt: Annotated[
        tuple[float, float] | None,
        Parameter(validator=_validate_sprt, metavar="ELO0 ELO1", show_default="none"),
    ] = None,
    sprt_model: Annotated[
        Literal["normalized", "logistic"] | None, Parameter(show_default="normalized")
    ] = None,
    openings: Annotated[
        Path | None, FILE_PARAMETER, Parameter(show_default="seeded openings")
    ] = None,
    concurrency: Annotated[
        int | None, POSITIVE_INTEGER, Parameter(show_default="as many as fit the cores")
    ] = None,
    pgn: PgnOutputFlag = None,
    json: JsonFlag = False,
    plot: PlotFlag = None,
    engine_flags: EngineFlags = NO_ENGINE_FLAGS,
    uci_flags: UciEngineFlags = NO_UCI_ENGINE_FLAGS,
    opponent_flags: OpponentFlags = NO_OPPONENT_FLAGS,
) -> None:
    """Play an engine against another, or against levels of Stockfish.

    Args:
        games: The number of games against each opponent.
        tc: The time control.
        elo: Play a ladder of these values of the opponent's UCI_Elo.
        sprt: Stop when a sequential test accepts one of these two Elo differences.
        sprt_model: The Elo scale of --sprt.
        openings: A PGN or EPD file of openings.
        concurrency: The number of simultaneous games.
        plot: Plot the score, and a ladder's rating, with their intervals.
    """
    from tqdm import tqdm

    from common.files import is_same_file
    from common.pgn import open_pgn_appender
    from lab.game_runner import TimeControl
    from lab.match import MatchConfig, MatchPlayers, play_match
    from lab.match_statistics import MatchStatistics
    from lab.openings import load_openings
    from lab.sprt import Sprt

    config = MatchConfig(
        engine=build_player_config(engine_flags, uci_flags, supports_chess960=True),
        opponent=build_uci_config(
            opponent_flags.opponent or "stockfish",
            opponent_flags.opponent_option,
            opponent_flags.opponent_limit,
        ),
        levels=_select_levels(opponent_flags, elo),
        game_count=games or (MAX_GAME_COUNT if sprt else DEFAULT_GAME_COUNT),
        concurrency=concurrency,
        chess960=engine_flags.build_settings().chess960,
    )
    is_ladder = len(config.levels) > 1
    if sprt_model and not sprt:
        raise OneplyError("--sprt-model has no effect without --sprt.")
    if sprt and is_ladder:
        raise OneplyError("--sprt needs one opponent. Give --opponent, or one value for --elo.")
    if is_same_file(pgn, openings):
        raise OneplyError(f"--pgn would append games to the openings in {openings}.")
    test = Sprt(*sprt, sprt_model or "normalized") if sprt else None
    skipped = ErrorCounter()
    get_opening = load_openings(openings, config.chess960, config.game_count, skipped.report)

    levels: list[int | None] = [*config.levels] or [None]
    matches: list[MatchStatistics] = []
    with PartialRunContext() as run:
        with run.defer_failure(), ExitStack() as stack:
            players = MatchPlayers(config, stack)
            append_game = stack.enter_context(open_pgn_appender(pgn))
            total = config.game_count * len(levels)
            progress = stack.enter_context(tqdm(total=total, unit="game", disable=None))
            for level in levels:
                opponent_name = players.select_level(level)
                match = MatchStatistics(players.engine_name, opponent_name, level, test)
                matches.append(match)
                played = play_match(players.pairs, get_opening, config.game_count, TimeControl(*tc))
                for game in stack.enter_context(closing(played)):
                    with defer_stop_signals():
                        match.add_game(game)
                        append_game(game.record.build_pgn("Oneply match", game.number + 1))
                    progress.update()
                    if match.is_sprt_finished():
                        break
        _report_matches(run, [m for m in matches if m.counts.games], is_ladder, json, plot)
    if skipped.count:
        raise OneplyError(f"Skipped {skipped.count} opening(s), listed above.")


def _select_levels(flags: OpponentFlags, levels: list[int] | None) -> tuple[int, ...]:
    """The values of UCI_Elo to play. The default ladder is for Stockfish without options."""
    if not levels:
        return () if flags.opponent or flags.opponent_option else DEFAULT_LEVELS
    for name, _ in flags.opponent_option or ():
        if name.lower() == "uci_elo":
            raise OneplyError(f"--elo sets {name}, so --opponent-option cannot set it too.")
    return tuple(dict.fromkeys(levels))


def _report_matches(
    run: PartialRunContext,
    matches: list[MatchStatistics],
    is_ladder: bool,
    as_json: bool,
    plot_path: Path | None,
) -> None:
    from lab.match_statistics import MatchReport, summarize_ladder
    from oneply.plots import build_match_figure, write_plot

    run.require_results(matches, "No game was finished.")
    summary = summarize_ladder(matches) if is_ladder else matches[0].summarize()
    report = MatchReport(summary, run.is_partial)
    run.print_report(
        report,
        as_json,
        _print_report,
        lambda: write_plot(plot_path, build_match_figure, report, matches),
    )


def _print_report(report: MatchReport) -> None:
    from common.elo import format_estimate

    for opponent_report in report.opponents:
        _print_opponent_report(opponent_report)
    if rating := report.summary.rating:
        print_lines(f"Rating on the opponent's UCI_Elo scale: {format_estimate(rating)}")


def _print_opponent_report(report: OpponentReport) -> None:
    from common.elo import format_estimate

    engine, opponent, counts = report.engine, report.opponent, report.counts
    print_lines(
        f"{engine} v {opponent}: +{counts.wins} ={counts.draws} -{counts.losses}, "
        f"{report.score:.1%}",
        f"  Elo difference: {format_estimate(report.elo)}. "
        f"Pairs by points (0 to 2): {list(report.pentanomial)}.",
        f"  Lost on time: {counts.losses_on_time} by {engine}, "
        f"{counts.opponent_losses_on_time} by {opponent}.",
    )
    if counts.draws_on_time:
        print_lines(f"  Drawn on time, for lack of mating material: {counts.draws_on_time}.")
    print_lines(
        f"  Won, then not won: {counts.won_then_not_won} of {counts.won_positions}.",
        f"  Moves by source: {format_fractions(report.sources)}",
    )
    if counts.repeated_games:
        print_lines(
            f"  Repeated games: {counts.repeated_games}. The estimates count only "
            f"{report.counted_games} of the {counts.games} games; use more openings."
        )
    if sprt := report.sprt:
        conclusion = f"{sprt.accepted} accepted" if sprt.accepted else "inconclusive"
        print_lines(
            f"  SPRT [{sprt.test.elo0:g}, {sprt.test.elo1:g}], {sprt.test.model} Elo: "
            f"LLR {sprt.llr:.2f} ({sprt.bounds[0]:.2f}, {sprt.bounds[1]:.2f}), {conclusion}."
        )
