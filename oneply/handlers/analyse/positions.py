"""The report for positions: every move's value, as text, JSON or an SVG diagram."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

import chess

from common.errors import OneplyError
from common.text_files import write_text_file
from engine.engine import Engine
from lab.analysis_input import Position
from lab.position_analysis import GameOverError, PositionAnalysis, analyse_position
from oneply.handlers.analyse.diagram import draw_diagram
from oneply.handlers.analyse.outputs import JSON_DIGITS, AnalysisOutputs, check_completion
from oneply.output import format_win_bar, print_json, print_lines, print_warning
from oneply.partial_report import Measurement

BAR_WIDTH = 40


def report_positions(
    positions: Iterator[Position], engine: Engine, outputs: AnalysisOutputs, input_errors: list[str]
) -> None:
    first_positions = list(islice(positions, 2))
    if len(first_positions) + len(input_errors) > 1:
        _report_many(chain(first_positions, positions), engine, outputs, input_errors)
        return
    if not first_positions:
        raise OneplyError(input_errors[0])
    analysis = analyse_position(first_positions[0], engine)
    if outputs.svg_path:
        with write_text_file(outputs.svg_path) as file:
            file.write(draw_diagram(analysis))
    if outputs.as_json:
        print_json(build_position_json(analysis))
    else:
        print_lines(*_format_position(analysis, engine))


def build_position_json(analysis: PositionAnalysis) -> dict[str, Any]:
    decision, moves = analysis.decision, analysis.moves
    raw_values = decision.evaluation.raw_values
    return {
        "best": decision.move.uci(),
        "source": decision.source,
        "moves": {m.move.uci(): round(raw_values[m.move], JSON_DIGITS) for m in moves},
        "values": {m.move.uci(): round(m.value, JSON_DIGITS) for m in moves},
        "mates": {m.move.uci(): m.mate for m in moves if m.mate},
        "line": [move.uci() for move in analysis.line],
        "fen": analysis.board.fen(),
        "model": analysis.model_name,
        **({"id": analysis.name} if analysis.name else {}),
    }


def _report_many(
    positions: Iterator[Position], engine: Engine, outputs: AnalysisOutputs, input_errors: list[str]
) -> None:
    if outputs.svg_path:
        raise OneplyError("--svg needs one position, but the input has several.")
    reports = []
    with Measurement() as measurement:
        for position in positions:
            try:
                analysis = analyse_position(position, engine)
            except GameOverError as error:
                input_errors.append(str(error))
                continue
            if outputs.as_json:
                reports.append(build_position_json(analysis))
            else:
                title = analysis.name or analysis.board.fen()
                print_lines(title, *_format_position(analysis, engine), "")
    for message in input_errors:
        print_warning(message)
    report = {"positions": reports, "errors": input_errors, "partial": measurement.is_partial}
    measurement.print_report(report, outputs.as_json, print_text=lambda _: None)
    check_completion(measurement, input_errors, "position")


def _format_position(analysis: PositionAnalysis, engine: Engine) -> Iterator[str]:
    board, decision = analysis.board, analysis.decision
    yield from (f"{8 - index}  {row}" for index, row in enumerate(str(board).splitlines()))
    yield from ("   a b c d e f g h", "")
    side = chess.COLOR_NAMES[board.turn].title()
    details = f"source: {decision.source}; {engine.describe(board, is_analysis=True)}"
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
