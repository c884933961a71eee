"""Writing a review into a game's PGN tree. Doing so twice gives the same result as once."""

import re

import chess
import chess.pgn

from common.score_conversion import convert_to_centipawns
from lab.review import GameReview, Judgement, MoveReview, ScoredMove

NAG_BY_JUDGEMENT = {
    Judgement.INACCURACY: chess.pgn.NAG_DUBIOUS_MOVE,
    Judgement.MISTAKE: chess.pgn.NAG_MISTAKE,
    Judgement.BLUNDER: chess.pgn.NAG_BLUNDER,
}
_MOVE_NAGS = frozenset(range(chess.pgn.NAG_GOOD_MOVE, chess.pgn.NAG_DUBIOUS_MOVE + 1))
_EVAL_REGEX = re.compile(r"\[%eval\b[^\][]*\] ?")
_JUDGEMENT_REGEX = re.compile(r"(Inaccuracy|Mistake|Blunder)\. (\S+) was better\.")


def annotate_game(game: chess.pgn.Game, review: GameReview) -> None:
    """Replace the main line's evaluations and our earlier judgements, and keep everything else."""
    reviews, board = {move.index: move for move in review.moves}, game.board()
    for index, node in enumerate(game.mainline()):
        if index in reviews:
            _remove_annotations(node, board, reviews[index])
            _add_annotations(node, reviews[index])
        board.push(node.move)


def _remove_annotations(node: chess.pgn.ChildNode, board: chess.Board, review: MoveReview) -> None:
    comments, node.comments = [_EVAL_REGEX.sub("", c).strip() for c in node.comments], []
    for comment in filter(None, comments):
        if not (match := _JUDGEMENT_REGEX.fullmatch(comment)):
            node.comments.append(comment)
            continue
        node.nags.discard(NAG_BY_JUDGEMENT[Judgement(match[1].lower())])
        is_outdated = not review.judgement or match[2] != review.best.san
        for variation in node.parent.variations[1:]:
            if is_outdated and board.san(variation.move) == match[2] and _is_generated(variation):
                node.parent.remove_variation(variation)


def _is_generated(variation: chess.pgn.ChildNode) -> bool:
    """Whether `variation` is one move with only an evaluation, as `_add_annotations` writes it."""
    has_additions = variation.variations or variation.nags or variation.starting_comments
    return not has_additions and bool(_EVAL_REGEX.fullmatch(" ".join(variation.comments)))


def _add_annotations(node: chess.pgn.ChildNode, review: MoveReview) -> None:
    node.comments.append(_format_eval(review.played, review.color))
    if review.judgement is None:
        return
    node.comments[-1] += f" {review.judgement.title()}. {review.best.san} was better."
    if node.nags.isdisjoint(_MOVE_NAGS):  # A move has one glyph, and a person's has precedence.
        node.nags.add(NAG_BY_JUDGEMENT[review.judgement])
    if not node.parent.has_variation(review.best.move):
        node.parent.add_variation(review.best.move, comment=_format_eval(review.best, review.color))


def _format_eval(move: ScoredMove, color: chess.Color) -> str:
    """Format the evaluation after `move`, for White. `GameNode.set_eval` would take O(ply) time."""
    sign = 1 if color == chess.WHITE else -1
    if move.mate is None:
        return f"[%eval {sign * convert_to_centipawns(move.value) / 100:.2f}]"
    return f"[%eval #{sign * (move.mate - (move.mate > 0))}]"
