"""A game's review as plain records: a value and a judgement per move, and totals per side."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

import chess
import chess.pgn

from common.score_conversion import convert_to_white_value
from engine.decision import DRAW_VALUE, Decision, Mate, MoveSource
from engine.engine import Engine
from lab.accuracy import compute_game_accuracy, compute_move_accuracy, compute_volatility_weights


class Judgement(StrEnum):
    INACCURACY = auto()
    MISTAKE = auto()
    BLUNDER = auto()


# The least loss of win probability for each judgement, as on Lichess.
MIN_LOSSES = {Judgement.BLUNDER: 0.15, Judgement.MISTAKE: 0.10, Judgement.INACCURACY: 0.05}


@dataclass(frozen=True, slots=True)
class ScoredMove:
    move: chess.Move
    san: str
    value: float  # The mover's game-theoretic win probability.
    mate: int | None  # As `Mate.move_count`: 1 gives checkmate, and -1 allows it at once.


@dataclass(frozen=True, slots=True)
class MoveReview:
    index: int  # In the main line, from 0.
    move_number: int
    color: chess.Color
    played: ScoredMove
    best: ScoredMove
    loss: float  # The win probability that the move gives up; see `_compute_loss`.

    @property
    def judgement(self) -> Judgement | None:
        return next((name for name, loss in MIN_LOSSES.items() if self.loss >= loss), None)

    @property
    def white_value(self) -> float:
        return convert_to_white_value(self.played.value, self.color)


@dataclass(frozen=True, slots=True)
class SideSummary:
    accuracy: float | None  # In percent; None if the side made no move.
    judgement_counts: dict[Judgement, int]


@dataclass(frozen=True, slots=True)
class GameReview:
    tags: dict[str, str]
    moves: list[MoveReview]  # Null moves are omitted.
    sides: dict[chess.Color, SideSummary]
    model_name: str


def review_game(game: chess.pgn.Game, engine: Engine) -> GameReview:
    return build_review(game, list(analyse_positions(game, engine)), engine)


def analyse_positions(game: chess.pgn.Game, engine: Engine) -> Iterator[Decision]:
    """Lazily yield one decision for each position of the main line that has a legal move."""
    board = game.board()
    for move in game.mainline_moves():
        if not any(board.legal_moves):  # Only a null move can follow a stalemate.
            return
        yield engine.decide(board, is_analysis=True)
        board.push(move)
    if board.move_stack and any(board.legal_moves):
        yield engine.decide(board, is_analysis=True)


def build_review(game: chess.pgn.Game, decisions: Sequence[Decision], engine: Engine) -> GameReview:
    """Review the moves that `decisions` covers: all of `analyse_positions`, or any prefix."""
    moves, corrected = list(game.mainline_moves()), list(decisions)
    for index in reversed(range(len(corrected) - 1)):
        if moves[index]:
            corrected[index] = _apply_proof(corrected[index], moves[index], corrected[index + 1])
    board, reviews = game.board(), []
    steps = zip(moves, corrected, [*corrected[1:], None], strict=False)
    for index, (move, decision, next_decision) in enumerate(steps):
        if move:
            played = score_move(board, decision, move)
            best = score_move(board, decision, decision.rank_moves()[0])
            if (played.value, played.mate) == (best.value, best.mate):
                best = played
            loss = _compute_loss(played, best, next_decision)
            reviews.append(MoveReview(index, board.fullmove_number, board.turn, played, best, loss))
        board.push(move)
    sides = {color: _summarize_side(reviews, color) for color in (chess.WHITE, chess.BLACK)}
    model_name = engine.get_model_name(board, is_analysis=True)
    return GameReview(dict(game.headers), reviews, sides, model_name)


def score_move(board: chess.Board, decision: Decision, move: chess.Move) -> ScoredMove:
    mate = decision.mates.get(move)
    return ScoredMove(
        move, board.san(move), decision.values[move], mate.move_count if mate else None
    )


def _apply_proof(decision: Decision, move: chess.Move, next_decision: Decision) -> Decision:
    """Give `move` the mate or the exact value that is proven in the position after it."""
    reply = next_decision.rank_moves()[0]
    if reply_mate := next_decision.mates.get(reply):
        # If the best reply gets mated, so does every other: an unproven move would rank higher.
        move_count = -reply_mate.move_count + (reply_mate.move_count < 0)
        known_mate = decision.mates.get(move)
        if known_mate and abs(known_mate.move_count) <= abs(move_count):
            return decision
        mate = Mate(move_count, (move, *reply_mate.line))
        return decision.correct_values({move: float(move_count > 0)}, {move: mate})
    is_forced_draw = all(value == DRAW_VALUE for value in next_decision.values.values())
    is_exact = is_forced_draw or next_decision.source == MoveSource.TABLEBASE
    if is_exact and move not in decision.mates and decision.source != MoveSource.TABLEBASE:
        return decision.correct_values({move: 1 - next_decision.values[reply]})
    return decision


def _compute_loss(played: ScoredMove, best: ScoredMove, next_decision: Decision | None) -> float:
    """Return the part of the loss that the next position confirms, which omits many false marks."""
    value = played.value
    if next_decision and played.mate is None and value != DRAW_VALUE:
        value = max(value, 1 - max(next_decision.values.values()))
    return max(best.value - value, 0)


def _summarize_side(reviews: Sequence[MoveReview], color: chess.Color) -> SideSummary:
    judgements = [review.judgement for review in reviews if review.color == color]
    counts = {judgement: judgements.count(judgement) for judgement in Judgement}
    if not judgements:
        return SideSummary(None, counts)
    start_value = convert_to_white_value(reviews[0].best.value, reviews[0].color)
    weights = compute_volatility_weights([start_value, *(r.white_value for r in reviews)])
    accuracy = compute_game_accuracy(
        [compute_move_accuracy(review.loss) for review in reviews if review.color == color],
        [weight for review, weight in zip(reviews, weights, strict=True) if review.color == color],
    )
    return SideSummary(accuracy, counts)
