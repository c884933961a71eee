"""Writing reviews into PGN. Doing so twice gives the same result as once."""

import logging
import re
import shutil
from itertools import count
from pathlib import Path
from typing import TextIO

import chess
import chess.pgn

from common.errors import OneplyError
from common.pgn import PgnEntry, format_entry
from common.score_conversion import convert_to_centipawns
from common.text_files import has_8_bit_encoding, write_text_file
from engine.engine import Engine
from lab.review import GameReview, Judgement, MoveReview, ScoredMove, review_game

logger = logging.getLogger(__name__)

PARTIAL_FILE_COMMENT = "% This file is partial: the analysis stopped before the end of its input.\n"
NAG_BY_JUDGEMENT = {
    Judgement.INACCURACY: chess.pgn.NAG_DUBIOUS_MOVE,
    Judgement.MISTAKE: chess.pgn.NAG_MISTAKE,
    Judgement.BLUNDER: chess.pgn.NAG_BLUNDER,
}
_MOVE_NAGS = frozenset(range(chess.pgn.NAG_GOOD_MOVE, chess.pgn.NAG_DUBIOUS_MOVE + 1))
_EVAL_REGEX = re.compile(r"\[%eval\b[^\][]*\] ?")
_JUDGEMENT_REGEX = re.compile(r"(Inaccuracy|Mistake|Blunder)\. (\S+) was better\.")


def annotate_entry(entry: PgnEntry, engine: Engine) -> tuple[str, GameReview | None]:
    """Return `entry` as PGN. If it is a valid game, that is annotated, and it has a review."""
    review = None
    if entry.game:
        review = review_game(entry.game, engine)
        annotate_game(entry.game, review)
    return format_entry(entry), review


def annotate_game(game: chess.pgn.Game, review: GameReview) -> None:
    """Replace the main line's evaluations and our earlier judgements, and keep everything else."""
    reviews, board = {move.index: move for move in review.moves}, game.board()
    for index, node in enumerate(game.mainline()):
        if index in reviews:
            _remove_annotations(node, board, reviews[index])
            _add_annotations(node, reviews[index])
        board.push(node.move)


def check_lossless_overwrite(input_path: Path, output_path: Path) -> None:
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


def save_pgn(pgn: TextIO, path: Path, is_partial: bool) -> None:
    """Copy `pgn` to `path`. A partial result never replaces a file, which may be the input."""
    if is_partial:
        names = (f"partial-{number}-{path.name}" for number in count(1))
        while path.is_file():
            path = path.with_name(next(names))
    with write_text_file(path) as file:
        shutil.copyfileobj(pgn, file)
        if is_partial:
            file.write(PARTIAL_FILE_COMMENT)
    if is_partial:
        logger.warning(f"The finished games are in {path}.")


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
