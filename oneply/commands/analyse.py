"""`oneply analyse`"""

import io
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, redirect_stdout
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from common.errors import OneplyError
from oneply.flags import (
    FILE_PARAMETER,
    NO_ENGINE_FLAGS,
    EngineFlags,
    JsonFlag,
    OptionalFileFlag,
    PlotFlag,
)
from oneply.output import escape_unprintable, format_win_bar, print_json, print_lines, print_warning
from oneply.partial_report import PartialRunContext

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from common.pgn import PgnEntry
    from engine.engine import Engine
    from lab.analysis_input import Position
    from lab.position_analysis import PositionAnalysis
    from lab.review import GameReview, GamesReport, MoveReview

BAR_WIDTH = 40
MAX_PLOTTED_GAME_COUNT = 12
COLOR_BY_JUDGMENT = {"inaccuracy": "tab:blue", "mistake": "tab:orange", "blunder": "tab:red"}
_KNOWN_SUFFIXES = {".pgn", ".zst", ".svg", ".png", ".jpg", ".jpeg", ".gif", ".pdf", ".html"}
_KNOWN_SUFFIXES |= {".json", ".csv", ".epd", ".gz", ".bz2", ".xz", ".zip", ".7z"}


def analyse_input(
    *position: Annotated[str, Parameter(show_default="the starting position")],
    svg: OptionalFileFlag = None,
    output: Annotated[Path | None, FILE_PARAMETER, Parameter(show_default="stdout")] = None,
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
    from engine.engine import Engine
    from lab.analysis_input import GameInput, parse_analysis_input, select_source
    from lab.annotation import check_lossless_overwrite

    _check_suffix("--output", output, (".pgn", ".zst"))
    _check_suffix("--svg", svg, (".svg",))
    settings, source = engine_flags.build_settings(), select_source(" ".join(position))
    errors: list[str] = []  # Each affects only one game or position.
    content = parse_analysis_input(
        source, errors.append, chess960=settings.chess960, prefer_game=bool(output or plot)
    )
    if isinstance(content, GameInput) and svg:
        raise OneplyError("--svg needs a position, but the input is a game. Use --plot.")
    if not isinstance(content, GameInput) and (output or plot):
        raise OneplyError("--output and --plot need a game, but the input is a position.")
    if isinstance(source, Path) and output:
        check_lossless_overwrite(source, output)
    with closing(Engine.load(settings)) as engine:
        if isinstance(content, GameInput):
            _report_games(content.entries, engine, errors, output, plot, as_json=json)
            return
        first_positions = list(islice(content.positions, 2))
        if len(first_positions) + len(errors) > 1:
            if svg:
                raise OneplyError("--svg needs one position, but the input has several.")
            _report_positions(
                chain(first_positions, content.positions), engine, errors, as_json=json
            )
        elif errors:
            raise OneplyError(errors[0])
        else:
            _report_position(first_positions[0], engine, svg, as_json=json)


def _check_suffix(flag: str, path: Path | None, expected_suffixes: tuple[str, ...]) -> None:
    if path and path.suffix.lower() in _KNOWN_SUFFIXES.difference(expected_suffixes):
        raise OneplyError(f"{flag} writes {' or '.join(expected_suffixes)}, not {path.suffix}.")


def _check_completion(run: PartialRunContext, errors: Sequence[str], noun: str) -> None:
    """Raise the exception that sets the exit status. On its exit, `run` has raised any error."""
    if run.is_partial:
        raise KeyboardInterrupt
    if errors:
        raise OneplyError(f"{len(errors)} invalid {noun}(s) not analysed: {errors[0]}")


def _report_position(
    position: Position, engine: Engine, svg_path: Path | None, *, as_json: bool
) -> None:
    from common.text_files import write_text_file
    from lab.position_analysis import analyse_position, build_position_report, draw_diagram

    analysis = analyse_position(position, engine)
    if svg_path:
        with write_text_file(svg_path) as file:
            file.write(draw_diagram(analysis))
    if as_json:
        print_json(build_position_report(analysis))
    else:
        print_lines(*_format_position(analysis, engine))


def _report_positions(
    positions: Iterable[Position], engine: Engine, errors: list[str], *, as_json: bool
) -> None:
    from lab.position_analysis import (
        GameOverError,
        PositionsReport,
        analyse_position,
        build_position_report,
    )

    reports = []
    with PartialRunContext() as run:
        with run.defer_failure():
            for position in positions:
                try:
                    analysis = analyse_position(position, engine)
                except GameOverError as error:
                    errors.append(str(error))
                    continue
                if as_json:
                    reports.append(build_position_report(analysis))
                else:
                    title = analysis.name or analysis.board.fen()
                    print_lines(title, *_format_position(analysis, engine), "")
        for message in errors:
            print_warning(message)
        run.print_report(PositionsReport(reports, errors, run.is_partial), as_json, lambda _: None)
    _check_completion(run, errors, "position")


def _format_position(analysis: PositionAnalysis, engine: Engine) -> Iterator[str]:
    board, decision = analysis.board, analysis.decision
    yield from (f"{8 - index}  {row}" for index, row in enumerate(str(board).splitlines()))
    yield from ("   a b c d e f g h", "")
    side = "White" if board.turn else "Black"
    details = f"source: {decision.source}; {engine.describe_player(board, is_analysis=True)}"
    yield f"{side} plays {board.san(decision.move)} ({details})"
    yield from (f"Line: {board.variation_san(analysis.line)}", "")
    for move in analysis.moves:
        network_value = decision.evaluation.values[move.move]
        row = f"{move.san:8}{move.value:6.1%}  {format_win_bar(move.value, BAR_WIDTH)}"
        if move.mate:
            row += f"  {'mate' if move.mate > 0 else 'mated'} in {abs(move.mate)}"
        if abs(network_value - move.value) >= 0.001:
            row += f"  (network: {network_value:.1%})"
        yield row


def _report_games(
    entries: Iterable[PgnEntry],
    engine: Engine,
    errors: list[str],
    pgn_path: Path | None,
    plot_path: Path | None,
    *,
    as_json: bool,
) -> None:
    """Write every file before printing. Without files, print each game as it is finished."""
    from tempfile import TemporaryFile

    from tqdm import tqdm

    from common.files import check_writable
    from lab.annotation import annotate_entry, save_pgn
    from lab.review import GamesReport, build_game_report
    from oneply.plots import write_plot

    for path in filter(None, (pgn_path, plot_path)):
        check_writable(path)
    prints_pgn = not (pgn_path or as_json)
    is_streaming = prints_pgn and not plot_path
    hides_progress = True if is_streaming and sys.stdout.isatty() else None
    reviews: list[GameReview] = []
    with TemporaryFile("w+", encoding="utf-8") as spool, PartialRunContext() as run:
        with run.defer_failure(), tqdm(unit="game", disable=hides_progress) as progress:
            for entry in entries:
                pgn, review = annotate_entry(entry, engine)
                if entry.error:
                    errors.append(entry.error)
                (_print_pgn if is_streaming else spool.write)(pgn)
                if review:
                    reviews.append(review)
                    progress.update()
        run.require_results(reviews or errors, "No game was analysed.")
        spool.seek(0)
        if pgn_path:
            save_pgn(spool, pgn_path, run.is_partial)
        if reviews:
            write_plot(plot_path, _build_figure, reviews, run.is_partial)
        for line in spool if prints_pgn else ():
            _print_pgn(line)
        for message in errors:
            print_warning(message)
        report = GamesReport(list(map(build_game_report, reviews)), errors, run.is_partial)
        with redirect_stdout(sys.stderr if prints_pgn else sys.stdout):
            run.print_report(report, as_json, _print_totals)
    _check_completion(run, errors, "game")


def _print_pgn(text: str) -> None:
    if sys.stdout.isatty():
        text = "\n".join(map(escape_unprintable, text.split("\n")))
    elif isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(encoding="utf-8")  # The locale's encoding could lose characters.
    print(text, end="", flush=True)


def _print_totals(report: GamesReport) -> None:
    for game in report.games:
        print_lines("{White} - {Black}  {Result}".format_map(game.tags))
        for name, side in (("White", game.white), ("Black", game.black)):
            accuracy = "-" if side.accuracy is None else f"{side.accuracy:.1f}%"
            counts = "inaccuracies {inaccuracy}, mistakes {mistake}, blunders {blunder}"
            print_lines(f"  {name}: accuracy {accuracy}, {counts.format(**side.counts)}")
        print_lines(f"  Network: {game.model}")


def _build_figure(reviews: Sequence[GameReview], is_partial: bool) -> Figure:
    """One panel of evaluations for each of the first MAX_PLOTTED_GAME_COUNT games."""
    from oneply.plots import create_figure

    panel_count = min(len(reviews), MAX_PLOTTED_GAME_COUNT)
    count = f", first {panel_count} of {len(reviews)} games" if panel_count < len(reviews) else ""
    figure = create_figure(f"Evaluation{count}", is_partial, size=(10, 0.5 + 3 * panel_count))
    for index, review in enumerate(reviews[:panel_count], 1):
        axes = figure.add_subplot(panel_count, 1, index)
        move_numbers, percentages = _compute_coordinates(review.moves)
        axes.plot(move_numbers, percentages, color="black", linewidth=1)
        axes.fill_between(move_numbers, percentages, 50, color="gray", alpha=0.25)
        for judgment, color in COLOR_BY_JUDGMENT.items():
            if moves := [move for move in review.moves if move.judgement == judgment]:
                axes.plot(*_compute_coordinates(moves), "o", color=color, label=judgment.title())
                axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
        title = "{White:.40} - {Black:.40}  {Result}".format_map(review.tags)
        axes.set_title(escape_unprintable(title))
        axes.set(xlabel="Move", ylabel="White's win probability (%)", ylim=(-3, 103))
        axes.locator_params("x", integer=True)
    return figure


def _compute_coordinates(moves: Sequence[MoveReview]) -> tuple[list[float], list[float]]:
    move_numbers = [move.move_number + (0 if move.color else 0.5) for move in moves]
    return move_numbers, [100 * move.white_value for move in moves]
