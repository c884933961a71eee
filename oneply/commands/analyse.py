"""`oneply analyse`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oneply.flags import FILE, NO_ENGINE_FLAGS, EngineFlags, JsonFlag, PlotFlag


def analyse(
    *position: Annotated[str, Parameter(show_default="the starting position")],
    svg: Annotated[Path | None, FILE, Parameter(show_default="none")] = None,
    output: Annotated[Path | None, FILE, Parameter(show_default="stdout")] = None,
    json: JsonFlag = False,
    plot: PlotFlag = None,
    engine_flags: EngineFlags = NO_ENGINE_FLAGS,
) -> None:
    """Rank every legal move of a position, or review games.

    Args:
        position: A FEN, moves, a PGN or EPD file, or - for stdin.
        svg: Draw the best moves of a position as arrows.
        output: Write the annotated games to this file.
        plot: Plot the evaluation after each move of the games.
    """
    from oneply.handlers.analyse import AnalysisOutputs, run_analysis

    outputs = AnalysisOutputs(pgn_path=output, svg_path=svg, plot_path=plot, as_json=json)
    run_analysis(" ".join(position), engine_flags.build_settings(), outputs)
