"""A game's review as plain records: a value and a judgement per move, and totals per side."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum, auto
from statistics import fmean, harmonic_mean, pstdev

import chess
import chess.pgn

from common.reports import INLINE
from common.score_conversion import convert_to_white_value
from engine.decision import DRAW_VALUE, Decision, Mate, MoveSource
from engine.engine import Engine
from lab.scoring import map_concurrently, score_turn


class Judgement(StrEnum):
    INACCURACY = auto()
    MISTAKE = auto()
    BLUNDER = auto()


# The least loss of win probability for each judgement, as on Lichess.
MIN_LOSSES = {Judgement.BLUNDER: 0.15, Judgement.MISTAKE: 0.10, Judgement.INACCURACY: 0.05}
# Of Lichess's accuracy metric: https://lichess.org/page/accuracy
MIN_WINDOW_SIZE, MAX_WINDOW_SIZE = 2, 8
MIN_WEIGHT, MAX_WEIGHT = 0.5, 12.0
JSON_DIGITS = 9  # The last bits of a value vary from run to run.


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
    accuracy: float | None  # In percent, to one decimal; None if the side made no move.
    counts: dict[Judgement, int]


@dataclass(frozen=True, slots=True)
class GameReview:
    tags: dict[str, str]
    moves: list[MoveReview]  # Null moves are omitted.
    sides: dict[chess.Color, SideSummary]
    model_name: str


@dataclass(frozen=True)
class ScoredMoveReport:
    uci: str
    san: str
    value: float
    mate: int | None


@dataclass(frozen=True, kw_only=True)
class MoveReport:
    number: int
    color: str
    played: ScoredMoveReport = field(metadata=INLINE)
    loss: float
    judgement: Judgement | None
    best: ScoredMoveReport


@dataclass(frozen=True, kw_only=True)
class GameReport:
    """A `GameReview` with the keys and the rounding of `--json`."""

    tags: dict[str, str]
    model: str
    white: SideSummary
    black: SideSummary
    moves: list[MoveReport]


@dataclass(frozen=True)
class GamesReport:
    games: list[GameReport]
    errors: list[str]
    partial: bool


def review_game(game: chess.pgn.Game, engine: Engine) -> GameReview:
    return build_review(game, list(analyse_positions(game, engine)), engine)


def analyse_positions(game: chess.pgn.Game, engine: Engine) -> Iterator[Decision]:
    """Lazily yield one decision for each position of the main line that has a legal move."""
    return map_concurrently(lambda turn: score_turn(engine, *turn), _iterate_turns(game), engine)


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
            played = get_scored_move(board, decision, move)
            best = get_scored_move(board, decision, decision.rank_moves()[0])
            if (played.value, played.mate) == (best.value, best.mate):
                best = played
            loss = _compute_loss(played, best, next_decision)
            reviews.append(MoveReview(index, board.fullmove_number, board.turn, played, best, loss))
        board.push(move)
    sides = {color: summarize_side(reviews, color) for color in (chess.WHITE, chess.BLACK)}
    model_name = engine.get_model_name(board, is_analysis=True)
    return GameReview(dict(game.headers), reviews, sides, model_name)


def build_game_report(review: GameReview) -> GameReport:
    def report_move(move: ScoredMove) -> ScoredMoveReport:
        return ScoredMoveReport(
            move.move.uci(), move.san, round(move.value, JSON_DIGITS), move.mate
        )

    moves = [
        MoveReport(
            number=move.move_number,
            color=chess.COLOR_NAMES[move.color],
            played=report_move(move.played),
            loss=round(move.loss, JSON_DIGITS),
            judgement=move.judgement,
            best=report_move(move.best),
        )
        for move in review.moves
    ]
    white, black = review.sides[chess.WHITE], review.sides[chess.BLACK]
    return GameReport(
        tags=review.tags, model=review.model_name, white=white, black=black, moves=moves
    )


def get_scored_move(board: chess.Board, decision: Decision, move: chess.Move) -> ScoredMove:
    mate = decision.mates.get(move)
    return ScoredMove(
        move, board.san(move), decision.values[move], mate.move_count if mate else None
    )


def summarize_side(reviews: Sequence[MoveReview], color: chess.Color) -> SideSummary:
    judgements = [review.judgement for review in reviews if review.color == color]
    counts = {judgement: judgements.count(judgement) for judgement in Judgement}
    if not judgements:
        return SideSummary(None, counts)
    start_value = convert_to_white_value(reviews[0].best.value, reviews[0].color)
    weights = _compute_volatility_weights([start_value, *(r.white_value for r in reviews)])
    accuracy = _compute_game_accuracy(
        [_compute_move_accuracy(review.loss) for review in reviews if review.color == color],
        [weight for review, weight in zip(reviews, weights, strict=True) if review.color == color],
    )
    return SideSummary(round(accuracy, 1), counts)


def _iterate_turns(game: chess.pgn.Game) -> Iterator[tuple[chess.Board, chess.Move | None]]:
    """Each position with the move played in it, which is None in the last."""
    board = game.board()
    for move in game.mainline_moves():
        if not any(board.legal_moves):  # Only a null move can follow a stalemate.
            return
        yield board.copy(), move
        board.push(move)
    if board.move_stack and any(board.legal_moves):
        yield board, None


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


def _compute_move_accuracy(win_probability_loss: float) -> float:
    """In percent."""
    accuracy = 103.1668 * math.exp(-0.04354 * 100 * win_probability_loss) - 3.1669
    return min(max(accuracy + 1, 0), 100)  # Lichess adds 1 for the uncertainty of the analysis.


def _compute_volatility_weights(win_probabilities: Sequence[float]) -> list[float]:
    """Return one weight per move. `win_probabilities` has White's, one per position."""
    move_count = len(win_probabilities) - 1
    window_size = min(max(move_count // 10, MIN_WINDOW_SIZE), MAX_WINDOW_SIZE)
    starts = (max(0, index + 2 - window_size) for index in range(move_count))
    deviations = (pstdev(win_probabilities[start : start + window_size]) for start in starts)
    return [min(max(100 * deviation, MIN_WEIGHT), MAX_WEIGHT) for deviation in deviations]


def _compute_game_accuracy(move_accuracies: Sequence[float], weights: Sequence[float]) -> float:
    """Return the mean of the volatility-weighted mean and the harmonic mean."""
    harmonic = harmonic_mean([max(accuracy, 1) for accuracy in move_accuracies])
    return (fmean(move_accuracies, weights) + harmonic) / 2
