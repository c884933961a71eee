"""One position's analysis, with its JSON report and its SVG diagram."""

from collections import Counter
from dataclasses import dataclass, field

import chess
import chess.pgn
import chess.svg

from common.errors import OneplyError
from common.reports import OMIT_IF_NONE
from engine.decision import Decision, MoveSource
from engine.engine import Engine
from lab.analysis_input import Position
from lab.review import JSON_DIGITS, ScoredMove, get_scored_move

ARROW_COUNT = 4
ARROW_COLOR = "#15781b"
MIN_OPACITY, MAX_OPACITY = 0.15, 0.9
HALF_OPACITY_LOSS = 0.08  # The loss of win probability that halves the opacity above the minimum.
BOARD_MARGIN = 15  # `chess.svg.board` draws the coordinates in it.
LABEL_HEIGHT = 11


class GameOverError(OneplyError):
    """The position has no legal move."""


@dataclass(frozen=True)
class PositionAnalysis:
    name: str
    board: chess.Board
    model_name: str
    decision: Decision
    moves: list[ScoredMove]  # Every legal move, best first.
    line: tuple[chess.Move, ...]  # The best move and its continuation.


@dataclass(frozen=True, kw_only=True)
class PositionReport:
    """The field names are the keys of `--json`. Moves are in UCI notation, best first."""

    best: str
    source: MoveSource
    moves: dict[str, float]  # On the family's own scale.
    values: dict[str, float]
    mates: dict[str, int]
    line: list[str]
    fen: str
    model: str
    id: str | None = field(metadata=OMIT_IF_NONE)


@dataclass(frozen=True)
class PositionsReport:
    positions: list[PositionReport]
    errors: list[str]
    partial: bool


def analyse_position(position: Position, engine: Engine) -> PositionAnalysis:
    board = position.board
    if not any(board.legal_moves):
        outcome = "checkmate" if board.is_check() else "stalemate"
        raise GameOverError(f"There is no legal move in {board.fen()}: it is {outcome}.")
    decision = engine.select_move(board, is_analysis=True)
    moves = [get_scored_move(board, decision, move) for move in decision.rank_moves()]
    line = engine.build_variation(board, decision, decision.move)
    return PositionAnalysis(
        position.name, board, engine.get_model_name(board, is_analysis=True), decision, moves, line
    )


def build_position_report(analysis: PositionAnalysis) -> PositionReport:
    decision, moves = analysis.decision, analysis.moves
    raw_values = decision.evaluation.raw_values
    return PositionReport(
        best=decision.move.uci(),
        source=decision.source,
        moves={m.move.uci(): round(raw_values[m.move], JSON_DIGITS) for m in moves},
        values={m.move.uci(): round(m.value, JSON_DIGITS) for m in moves},
        mates={m.move.uci(): m.mate for m in moves if m.mate},
        line=[move.uci() for move in analysis.line],
        fen=analysis.board.fen(),
        model=analysis.model_name,
        id=analysis.name or None,
    )


def draw_diagram(analysis: PositionAnalysis) -> str:
    """An SVG board with a labelled arrow for each of the best moves."""
    board, moves = analysis.board, analysis.moves[:ARROW_COUNT]
    arrows, labels, label_counts = [], [], Counter[chess.Square]()
    for scored in moves:
        target = scored.move.to_square
        color = _compute_color(moves[0].value - scored.value)
        arrows.append(chess.pgn.Arrow(scored.move.from_square, target, color=color))
        is_target_shared = sum(other.move.to_square == target for other in moves) > 1
        text = f"{scored.value:.0%}"
        text = f"{scored.san} {text}" if is_target_shared else text
        labels.append(_draw_label(text, target, label_counts[target], board.turn))
        label_counts[target] += 1
    svg = chess.svg.board(board, arrows=arrows[::-1], orientation=board.turn, size=480)
    return f"{svg.removesuffix('</svg>')}{''.join(labels)}</svg>"


def _compute_color(loss: float) -> str:
    opacity = MIN_OPACITY + (MAX_OPACITY - MIN_OPACITY) * 0.5 ** (loss / HALF_OPACITY_LOSS)
    return f"{ARROW_COLOR}{round(255 * opacity):02x}"


def _draw_label(text: str, square: chess.Square, row_index: int, orientation: chess.Color) -> str:
    square = square if orientation == chess.WHITE else 63 - square
    x = BOARD_MARGIN + (chess.square_file(square) + 0.5) * chess.svg.SQUARE_SIZE
    y = BOARD_MARGIN + (7 - chess.square_rank(square)) * chess.svg.SQUARE_SIZE
    position = f'x="{x}" y="{y + LABEL_HEIGHT * (row_index + 1)}"'
    return (
        f'<text {position} text-anchor="middle" font-family="sans-serif" font-weight="bold" '
        f'font-size="{LABEL_HEIGHT}" stroke="white" stroke-width="3" stroke-linejoin="round" '
        f'paint-order="stroke">{text}</text>'
    )
