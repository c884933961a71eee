"""`oneply legality`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oneply.flags import (
    FILE,
    NON_NEGATIVE_INTEGER,
    POSITIVE_INTEGER,
    JsonFlag,
    PlotFlag,
    parse_integer,
    parse_with,
)

MAX_START_MOVES = 200  # Few random games last much longer.


def measure_legality(
    *,
    model: Annotated[str, Parameter(metavar="DIR")],
    pgn: Annotated[Path | None, FILE, Parameter(show_default="none")] = None,
    moves: Annotated[int, parse_with(lambda t: parse_integer(t, 1, MAX_START_MOVES), "N")] = 10,
    games: Annotated[int, POSITIVE_INTEGER] = 100,
    seed: Annotated[int, NON_NEGATIVE_INTEGER] = 0,
    threads: Annotated[int | None, POSITIVE_INTEGER, Parameter(show_default="all cores")] = None,
    plot: PlotFlag = None,
    json: JsonFlag = False,
) -> None:
    """Let a move-text model write freely, and count its legal moves.

    Args:
        model: The directory of a move-text model.
        pgn: Also start from these games, which the model should not have trained on.
        moves: The number of moves, by each side, before the model continues --pgn or random play.
        games: The number of games from each type of start.
        seed: The seed for the random starts and the sampling.
        threads: The number of CPU threads.
        plot: Draw the legality by ply in this file.
    """
    from models.options import NetworkOptions
    from oneply.handlers import legality

    legality.measure_legality(
        NetworkOptions(model=model, device="cpu", threads=threads or 0),
        pgn_path=pgn,
        start_move_count=moves,
        game_count=games,
        seed=seed,
        plot_path=plot,
        as_json=json,
    )
