"""The report for games: annotated PGN, each side's totals, JSON and the evaluation graph."""

import io
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import redirect_stdout
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

import chess
from tqdm import tqdm

from common.atomic_write import check_writable
from common.pgn import PgnEntry, format_entry
from common.text_files import write_text_file
from engine.engine import Engine
from lab.annotation import annotate_game
from lab.review import GameReview, MoveReview, review_game
from oneply.handlers.analyse.outputs import JSON_DIGITS, AnalysisOutputs, check_completion
from oneply.output import escape_unprintable, print_lines, print_warning
from oneply.partial_report import Measurement


def report_games(
    entries: Iterator[PgnEntry], engine: Engine, outputs: AnalysisOutputs, input_errors: list[str]
) -> None:
    """Write every file before printing. Without files, print each game as it is finished."""
    for path in filter(None, (outputs.pgn_path, outputs.plot_path)):
        check_writable(path)
    prints_pgn = not (outputs.pgn_path or outputs.as_json)
    is_streaming = prints_pgn and not outputs.plot_path
    hides_progress = True if is_streaming and sys.stdout.isatty() else None
    reviews: list[GameReview] = []
    with TemporaryFile("w+", encoding="utf-8") as spool:
        write_pgn = _print_pgn if is_streaming else spool.write
        with Measurement() as measurement, tqdm(unit="game", disable=hides_progress) as progress:
            for review in _annotate_entries(entries, engine, write_pgn, input_errors):
                reviews.append(review)
                progress.update()
        measurement.require_results(reviews or input_errors, "No game was analysed.")
        spool.seek(0)
        if outputs.pgn_path:
            _save_pgn(spool, outputs.pgn_path, measurement.is_partial)
        if outputs.plot_path and reviews:
            from oneply.handlers.analyse.graph import plot_evaluations

            plot_evaluations(reviews, outputs.plot_path, measurement.is_partial)
        for line in spool if prints_pgn else ():
            _print_pgn(line)
    for message in input_errors:
        print_warning(message)
    games = [build_review_json(review) for review in reviews if outputs.as_json]
    report = {"games": games, "errors": input_errors, "partial": measurement.is_partial}
    with redirect_stdout(sys.stderr if prints_pgn else sys.stdout):
        measurement.print_report(report, outputs.as_json, lambda _: _print_totals(reviews))
    check_completion(measurement, input_errors, "game")


def build_review_json(review: GameReview) -> dict[str, Any]:
    sides: dict[str, Any] = {
        chess.COLOR_NAMES[color]: {
            "accuracy": None if side.accuracy is None else round(side.accuracy, 1),
            "counts": side.judgement_counts,
        }
        for color, side in review.sides.items()
    }
    moves = [_build_move_json(move) for move in review.moves]
    return {"tags": review.tags, "model": review.model_name, **sides, "moves": moves}


def _build_move_json(review: MoveReview) -> dict[str, Any]:
    played, best = (
        {
            "uci": move.move.uci(),
            "san": move.san,
            "value": round(move.value, JSON_DIGITS),
            "mate": move.mate,
        }
        for move in (review.played, review.best)
    )
    return {
        "number": review.move_number,
        "color": chess.COLOR_NAMES[review.color],
        **played,
        "loss": round(review.loss, JSON_DIGITS),
        "judgement": review.judgement,
        "best": best,
    }


def _annotate_entries(
    entries: Iterable[PgnEntry],
    engine: Engine,
    write_pgn: Callable[[str], object],
    input_errors: list[str],
) -> Iterator[GameReview]:
    for entry in entries:
        review = review_game(entry.game, engine) if entry.game else None
        if entry.game and review:
            annotate_game(entry.game, review)
        if entry.error:
            input_errors.append(entry.error)
        write_pgn(format_entry(entry))
        if review:
            yield review


def _save_pgn(spool: TextIO, path: Path, is_partial: bool) -> None:
    """Save the games. A partial result never replaces a file, which may be the input."""
    if is_partial:
        names = (f"partial-{number}-{path.name}" for number in count(1))
        while path.is_file():
            path = path.with_name(next(names))
    with write_text_file(path) as file:
        shutil.copyfileobj(spool, file)
        if is_partial:
            file.write(
                "% This file is partial: the analysis stopped before the end of its input.\n"
            )
    if is_partial:
        print_warning(f"The finished games are in {path}.")


def _print_pgn(text: str) -> None:
    if sys.stdout.isatty():
        text = "\n".join(map(escape_unprintable, text.split("\n")))
    elif isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.encoding != "utf-8":
        sys.stdout.reconfigure(encoding="utf-8")  # The locale's encoding could lose characters.
    print(text, end="", flush=True)


def _print_totals(reviews: Iterable[GameReview]) -> None:
    for review in reviews:
        print_lines("{White} - {Black}  {Result}".format_map(review.tags))
        for color, side in review.sides.items():
            accuracy = "-" if side.accuracy is None else f"{side.accuracy:.1f}%"
            counts = "inaccuracies {inaccuracy}, mistakes {mistake}, blunders {blunder}".format(
                **side.judgement_counts
            )
            print_lines(f"  {chess.COLOR_NAMES[color].title()}: accuracy {accuracy}, {counts}")
        print_lines(f"  Network: {review.model_name}")
