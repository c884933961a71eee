"""`oneply match`"""

import re
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from common.errors import OneplyError
from oneply.flags import (
    FILE,
    NO_ENGINE_FLAGS,
    NO_OPPONENT_FLAGS,
    NO_UCI_ENGINE_FLAGS,
    POSITIVE_INTEGER,
    EngineFlags,
    JsonFlag,
    OpponentFlags,
    PgnOutputFlag,
    PlotFlag,
    UciEngineFlags,
    parse_integer,
    parse_with,
)

DEFAULT_GAME_COUNT = 20
MAX_GAME_COUNT = 1_000_000
MAX_SPRT_ELO = 200  # Above about 230, normalized Elo has no maximum-likelihood fit in lab/sprt.py.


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
        parse_with(lambda text: parse_integer(text, maximum=MAX_GAME_COUNT), "N"),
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
        parse_with(parse_integer, "ELO..."),
        Parameter(consume_multiple=1, show_default="1500 1800 2100 without --opponent"),
    ] = None,
    sprt: Annotated[
        tuple[float, float] | None,
        Parameter(validator=_validate_sprt, metavar="ELO0 ELO1", show_default="none"),
    ] = None,
    sprt_model: Annotated[
        Literal["normalized", "logistic"] | None, Parameter(show_default="normalized")
    ] = None,
    openings: Annotated[Path | None, FILE, Parameter(show_default="seeded openings")] = None,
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
    from lab.game_runner import TimeControl
    from lab.match_players import MatchConfig
    from lab.sprt import Sprt
    from oneply.factories import build_opponent_config, build_player_config, select_levels
    from oneply.handlers import match

    if sprt_model and not sprt:
        raise OneplyError("--sprt-model has no effect without --sprt.")
    config = MatchConfig(
        engine=build_player_config(engine_flags, uci_flags, supports_chess960=True),
        opponent=build_opponent_config(opponent_flags),
        levels=select_levels(opponent_flags, elo),
        game_count=games or (MAX_GAME_COUNT if sprt else DEFAULT_GAME_COUNT),
        concurrency=concurrency,
        chess960=engine_flags.build_settings().chess960,
    )
    match.run_match(
        config,
        time_control=TimeControl(*tc),
        sprt=Sprt(*sprt, sprt_model or "normalized") if sprt else None,
        openings_path=openings,
        pgn_path=pgn,
        plot_path=plot,
        as_json=json,
    )
