"""PGN output: move annotations, and appending games to a file."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import chess
import chess.engine
import chess.pgn

from common.pgn.reader import PgnEntry
from common.pgn.splitter import split_games
from common.pgn.tokenizer import TokenType
from common.score_conversion import convert_to_centipawns
from common.text_files import append_text, read_lines

RESULT_BY_WINNER = {chess.WHITE: "1-0", chess.BLACK: "0-1", None: "1/2-1/2"}
_TAIL_LINE_COUNT = 1000  # Enough to hold the last game's open comment, if it has one.


def create_game(board: chess.Board, headers: Mapping[str, str] | None = None) -> chess.pgn.Game:
    """Return a game with the moves on the stack of `board`, its start position and `headers`.

    Pass untrusted values of `headers` through `sanitize_pgn_text`.
    """
    game = chess.pgn.Game.from_board(board)
    if board.chess960:  # python-chess omits these tags for the standard arrangement.
        game.headers.update(SetUp="1", FEN=board.root().fen())
    game.headers.update(headers or {})
    return game


def annotate_move(
    node: chess.pgn.GameNode,
    mover: chess.Color,
    win_probability: float | None,
    source: str | None = None,
    clock: float | None = None,
) -> None:
    """Add `[%source]`, `[%eval]` and `[%clk]` to `node`. `win_probability` is the mover's."""
    comment_count = len(node.comments)
    if source:
        node.comments.append(f"[%source {sanitize_pgn_text(source)}]")
    if win_probability is not None:
        node.set_eval(
            chess.engine.PovScore(chess.engine.Cp(convert_to_centipawns(win_probability)), mover)
        )
    if clock is not None:
        node.set_clock(clock)
    if new_comments := node.comments[comment_count:]:  # Some readers keep only the last comment.
        node.comments[comment_count:] = [" ".join(new_comments)]


def format_entry(entry: PgnEntry) -> str:
    """Return `entry` as PGN: an invalid game verbatim, and text outside a game as `%` lines."""
    if entry.error:
        return entry.text.strip("\n") + "\n\n"
    text = "\n".join(entry.extra_lines) if entry.game is not None else entry.text
    lines = [line.rstrip() for line in text.split("\n") if line.strip()]
    escaped = "".join(f"{line}\n" if line.startswith("%") else f"% {line}\n" for line in lines)
    return escaped if entry.game is None else f"{escaped}{entry.game}\n\n"


def sanitize_pgn_text(text: str) -> str:
    """Replace every character of untrusted `text` that could end a PGN tag or comment."""
    return re.sub(r"[^\w .,:/()+=-]", "?", text)


@contextmanager
def open_pgn_appender(path: Path | None) -> Iterator[Callable[[chess.pgn.Game], None]]:
    """Yield a function that appends a game to `path`, or discards it if `path` is None."""
    if path is None:
        yield lambda _: None
        return
    append_text(path, _build_terminator(path) if path.is_file() and path.stat().st_size else "")
    yield lambda game: append_text(path, f"{game}\n\n")


def _build_terminator(path: Path) -> str:
    """Return the text that ends the last game of `path`, so that an appended game is separate."""
    lines = deque(read_lines(path), maxlen=_TAIL_LINE_COUNT)
    tail = "".join(lines)
    terminator = "" if tail.endswith("\n") else "\n"
    sections = list(split_games(read_lines(tail + terminator), str(path)))
    token_types = {token.type for section in sections for token in section.tokens}
    if TokenType.UNCLOSED_COMMENT in token_types and tail.rfind("{") > tail.rfind("}"):
        terminator += "} *\n"
    elif sections[-1].is_game and not sections[-1].has_result:
        terminator += "*\n"
    return terminator if (tail + terminator).endswith("\n\n") else terminator + "\n"
