"""Selecting the input of `oneply analyse`."""

import select
import sys
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from common.errors import OneplyError
from common.text_files import DecodedLines, TextSource, has_8_bit_encoding, read_lines
from engine.engine import Engine
from engine.settings import EngineSettings
from lab.analysis_input import GameInput, parse_analysis_input
from oneply.handlers.analyse.games import report_games
from oneply.handlers.analyse.outputs import AnalysisOutputs
from oneply.handlers.analyse.positions import report_positions

STDIN_TIMEOUT_SECONDS = 1
_INPUT_SUFFIXES = (".pgn", ".epd", ".fen", ".txt", ".zst")


def run_analysis(argument: str, settings: EngineSettings, outputs: AnalysisOutputs) -> None:
    input_errors: list[str] = []  # Each affects only one game or position.
    has_game_flags = bool(outputs.pgn_path or outputs.plot_path)
    source = _select_source(argument)
    content = parse_analysis_input(
        source,
        input_errors.append,
        chess960=settings.chess960,
        prefer_game=has_game_flags,
    )
    if isinstance(content, GameInput) and outputs.svg_path:
        raise OneplyError("--svg needs a position, but the input is a game. Use --plot.")
    if not isinstance(content, GameInput) and has_game_flags:
        raise OneplyError("--output and --plot need a game, but the input is a position.")
    if isinstance(source, Path) and outputs.pgn_path:
        _check_lossless_overwrite(source, outputs.pgn_path)
    with closing(Engine.load(settings)) as engine:
        if isinstance(content, GameInput):
            report_games(content.entries, engine, outputs, input_errors)
        else:
            report_positions(content.positions, engine, outputs, input_errors)


def _check_lossless_overwrite(input_path: Path, output_path: Path) -> None:
    if not (output_path.is_file() and output_path.samefile(input_path)):
        return
    try:
        is_lossy = has_8_bit_encoding(input_path)
    except OneplyError:  # The reader reports it, and a partial result never replaces a file.
        return
    if is_lossy:
        raise OneplyError(
            f"{input_path} is not UTF-8, so rewriting it could corrupt its names. "
            "Give --output another file."
        )


def _select_source(argument: str) -> TextSource:
    if argument == "-":
        if not (source := _read_stdin()):
            raise OneplyError("stdin is empty. Expected a FEN, moves, EPD or PGN.")
        return source
    if not argument:
        return _read_stdin() if _is_stdin_ready() else ""
    is_path = argument.lower().endswith(_INPUT_SUFFIXES) or Path(argument).exists()
    return Path(argument) if is_path else argument


def _is_stdin_ready() -> bool:
    """Whether stdin has data. A parent process may pass down a pipe that it never writes to."""
    if sys.platform == "win32" or sys.stdin is None or sys.stdin.isatty():
        return False
    return bool(select.select([sys.stdin], [], [], STDIN_TIMEOUT_SECONDS)[0])


def _read_stdin() -> TextSource:
    """Return a single line as a str, so that it means the same as an argument."""
    lines = read_lines(sys.stdin.buffer)
    first_lines = list(islice(lines, 2))
    if len(first_lines) < 2:
        return "".join(first_lines).strip()
    return DecodedLines("stdin", chain(first_lines, lines))
