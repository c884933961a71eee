"""The PGN reader and writer. python-chess parses each game, and no error passes silently."""

import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path

import chess
import chess.engine
import chess.pgn

from common.errors import OneplyError
from common.fen import parse_fen
from common.pgn.splitter import (
    DASHES,
    MAX_COMMENT_LENGTH,
    NAG_BY_GLYPH,
    RESULT_PATTERN,
    TAG_REGEX,
    Token,
    split_games,
)
from common.score_conversion import convert_to_centipawns
from common.text_files import (
    TextSource,
    append_text,
    detect_encoding,
    get_source_name,
    read_text_lines,
)

MAX_PLY_COUNT = 5000
MAX_VARIATION_DEPTH = 100
RESULT_BY_WINNER = {chess.WHITE: "1-0", chess.BLACK: "0-1", None: "1/2-1/2"}

_TAIL_LINE_COUNT = 1000  # Enough to hold the last game's open comment, if it has one.
_TAG_NAMES = {name.lower(): name for name in (*chess.pgn.TAG_ROSTER, "FEN", "SetUp", "Variant")}
_PAWN_OR_BISHOP_REGEX = re.compile(r"bx?[a-h]\d", re.IGNORECASE)  # If written in one letter case.
_NULL_MOVES = ("--", "Z0", "0000", "@@@@")
_DASH_TABLE = str.maketrans(DASHES, "-" * len(DASHES))
_BRACE_TABLE = str.maketrans("{}", "()")  # python-chess deletes braces from comments on output.
_SAN_TABLE = str.maketrans("♔♕♖♗♘♚♛♜♝♞\u00d7", "KQRBNKQRBNx", f"♙♟\ufe0e\ufe0f +#{DASHES}")


@dataclass(frozen=True)
class PgnEntry:
    """A valid game, an invalid game (`error`), or text between games (neither)."""

    text: str  # As in the source.
    location: str  # The source's name, and the game's number if it is a game.
    game: chess.pgn.Game | None = None
    error: str | None = None  # Includes the location and the line number.
    error_type: type[OneplyError] | None = None
    extra_lines: tuple[str, ...] = ()  # What a valid game's text has that `game` cannot hold.


def read_entries(source: TextSource, *, chess960: bool = False) -> Iterator[PgnEntry]:
    """Yield entries that cover all of `source`. With `chess960`, no Variant tag is needed.

    Raise OneplyError if `source` is unreadable, exceeds a size limit or contains no game.
    """
    name, game_count = get_source_name(source), 0
    for section in split_games(read_text_lines(source), name):
        if not section.is_game:
            yield PgnEntry(section.text, name)
            continue
        game_count += 1
        location = f"{name}, game {game_count}"
        builder = _StrictGameBuilder(section.tokens, chess960)
        try:
            game = builder.build_game()
        except OneplyError as error:
            message = f"{location}, line {builder.token.line_number}: {error}"
            yield PgnEntry(section.text, location, error=message, error_type=type(error))
        else:
            yield PgnEntry(section.text, location, game, extra_lines=tuple(builder.extra_lines))
    if not game_count:
        raise OneplyError(f"{name} contains no games. Expected PGN.")


def read_games(
    source: TextSource, report_error: Callable[[str], None] | None = None, *, chess960: bool = False
) -> Iterator[chess.pgn.Game]:
    """Yield the valid games. An invalid one goes to `report_error`, or else raises OneplyError."""
    for entry in read_entries(source, chess960=chess960):
        if entry.game is not None:
            yield entry.game
        elif entry.error and report_error:
            report_error(entry.error)
        elif entry.error:
            raise OneplyError(entry.error)


def read_game(source: TextSource, *, chess960: bool = False) -> chess.pgn.Game:
    """Return the only game of `source`."""
    game, *other_games = islice(read_games(source, chess960=chess960), 2)
    if other_games:
        raise OneplyError(f"{get_source_name(source)} contains several games. Expected one.")
    return game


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
    has_content = path.is_file() and path.stat().st_size
    encoding = detect_encoding(path) if has_content else "utf-8"
    append_text(path, _build_terminator(path) if has_content else "", encoding)
    yield lambda game: append_text(path, f"{game}\n\n", encoding)


def _build_terminator(path: Path) -> str:
    """Return the text that ends the last game of `path`, so that an appended game is separate."""
    tail = "".join(deque(read_text_lines(path), maxlen=_TAIL_LINE_COUNT))
    terminator = "" if tail.endswith("\n") else "\n"
    sections = list(split_games(read_text_lines(tail + terminator), str(path)))
    has_open_comment = any("unclosed_comment" in section.movetext_types for section in sections)
    if has_open_comment and tail.rfind("{") > tail.rfind("}"):
        terminator += "} *\n"
    elif sections[-1].is_game and not sections[-1].has_result:
        terminator += "*\n"
    return terminator if (tail + terminator).endswith("\n\n") else terminator + "\n"


class _StrictGameBuilder(chess.pgn.GameBuilder[chess.pgn.Game]):
    """Raises OneplyError where python-chess would skip text. `token` is then the cause."""

    def __init__(self, tokens: Sequence[Token], chess960: bool) -> None:
        super().__init__(Game=chess.pgn.Game)
        self.token = tokens[0]
        self.extra_lines: list[str] = []  # Text that a `chess.pgn.Game` cannot hold.
        self._tokens, self._is_chess960 = tokens, chess960
        self._move_tokens = (token for token in tokens if token.type == "move")
        self._tags: dict[str, Token] = {}
        self._headers = chess.pgn.Headers()

    def build_game(self) -> chess.pgn.Game:
        self._read_tags()
        self._check_start_position()
        movetext = " ".join(self._standardize_movetext())
        chess.pgn.read_game(io.StringIO(f"{movetext} *"), Visitor=lambda: self)
        return self.game

    def begin_headers(self) -> chess.pgn.Headers:
        self.game.headers = self._headers
        self._max_ply = self._headers.board().ply() + MAX_PLY_COUNT
        return self._headers

    def begin_parse_san(self, board: chess.Board, san: str) -> chess.pgn.SkipType | None:
        self.token, self._board = next(self._move_tokens), board
        if board.ply() >= self._max_ply:
            raise OneplyError(f"the game exceeds the limit of {MAX_PLY_COUNT:,} plies")
        if san in _NULL_MOVES and board.is_check():
            self.handle_error(chess.IllegalMoveError())
        del board.move_stack[:]  # python-chess copies it for each variation, in quadratic time.
        text = self.token.text
        if _PAWN_OR_BISHOP_REGEX.match(text) and (text.islower() or text.isupper()):
            for spelling in (san, san[0].swapcase() + san[1:]):
                with suppress(chess.IllegalMoveError, chess.AmbiguousMoveError):
                    self.visit_move(board, board.push_san(spelling))
                    return chess.pgn.SKIP
        return None

    def handle_error(self, error: Exception) -> None:
        problem = "ambiguous" if isinstance(error, chess.AmbiguousMoveError) else "illegal"
        raise OneplyError(f"{problem} move {self.token.text!r} in {self._board.fen()}")

    def _read_tags(self) -> None:
        for token in self._tokens:
            self.token = token
            match token.type:
                case "tag":
                    self._add_tag(token.text)
                case "escape":
                    self.extra_lines.append(token.text)
                case "malformed_tag":
                    raise OneplyError(f'malformed tag {token.text[:60]!r}: expected [Name "value"]')
                case "unclosed_comment":  # Reported first, since it causes other errors.
                    raise OneplyError(
                        "unclosed comment: no '}' matches this '{' "
                        f"within {MAX_COMMENT_LENGTH:,} characters"
                    )

    def _add_tag(self, text: str) -> None:
        match = TAG_REGEX.match(text)
        assert match
        name = _TAG_NAMES.get(match["name"].lower(), match["name"])
        value: str | None = re.sub(r'\\(["\\])', r"\1", match["value"]).replace("\r", " ")
        if name == "Result":
            value = _parse_result(match["value"].strip())
        if value is None:
            self.extra_lines.append(text)
            return
        if name in self._tags and self._headers[name] != value:
            self.extra_lines.append(self._tags[name].text)
        self._tags[name], self._headers[name] = self.token, value

    def _check_start_position(self) -> None:
        headers = self._headers
        for name in ("Variant", "FEN"):
            if not headers.get(name, "").strip():
                headers.pop(name, None)
        if not _has_supported_variant(headers):
            self.token = self._tags["Variant"]
            raise OneplyError(
                f"unsupported variant {headers['Variant'][:40]!r}: "
                "expected standard chess or Chess960"
            )
        if self._is_chess960 and not headers.is_chess960():
            headers["Variant"] = "Chess960"
        if "FEN" in headers:
            self.token = self._tags["FEN"]
            board = parse_fen(headers["FEN"], chess960=headers.is_chess960())
            with suppress(ValueError):
                if headers.board().chess960 == board.chess960:
                    return
            headers["FEN"] = board.fen()  # python-chess rejects or misreads the original spelling.

    def _standardize_movetext(self) -> Iterator[str]:
        """Yield each token of the movetext in the spelling that python-chess reads."""
        open_variations: list[Token] = []
        follows_move = False
        for token in self._tokens:
            self.token, text = token, token.text
            match token.type:
                case "move":
                    follows_move = True
                    yield _standardize_move(text)
                case "move_number" if not (self._tags or follows_move or open_variations):
                    _check_first_move_number(text)
                case "variation_start" | "variation_end":
                    _track_variation(open_variations, token, follows_move)
                    follows_move = token.type == "variation_end"
                    yield text
                case "comment":
                    content = text[1:-1] if text[0] == "{" else text[1:]
                    yield f"{{{content.strip().translate(_BRACE_TABLE)}}}"
                case "glyph":
                    yield f"${NAG_BY_GLYPH.get(text.translate(_DASH_TABLE), text[1:])}"
                case "result":
                    yield self._standardize_result(text, bool(open_variations))
                case "unknown":
                    raise OneplyError(f"unexpected text {text[:40]!r}: expected a move")
        if open_variations:
            self.token = open_variations[-1]
            raise OneplyError("unclosed variation: no ')' matches this '('")

    def _standardize_result(self, text: str, is_in_variation: bool) -> str:
        """A game holds one result, and the tag has precedence. Any other becomes a comment."""
        result = str(_parse_result(text))
        is_conflict = len({result, self._headers["Result"]} - {"*"}) > 1
        return f"{{{text}}}" if is_in_variation or is_conflict else result


def _check_first_move_number(text: str) -> None:
    """A game without tags that starts after move 1 is a fragment of another."""
    if re.match(r"(?!1\b)\d", text):
        raise OneplyError(f"the game starts at move {text!r} but has no FEN tag")


def _track_variation(open_variations: list[Token], token: Token, follows_move: bool) -> None:
    if token.type == "variation_end":
        if not open_variations:
            raise OneplyError("unexpected ')': no variation is open")
        open_variations.pop()
    elif not follows_move:
        raise OneplyError("unexpected '(': a variation must follow a move")
    elif len(open_variations) == MAX_VARIATION_DEPTH:
        raise OneplyError(f"variations exceed the nesting limit of {MAX_VARIATION_DEPTH}")
    else:
        open_variations.append(token)


@lru_cache(maxsize=10_000)
def _standardize_move(text: str) -> str:
    """Return the SAN of a move in either letter case, with figurines or in long algebraic."""
    if text in _NULL_MOVES:
        return text
    move = re.sub(r"e\.p\.?$", "", text.translate(_SAN_TABLE))
    if not move.strip("Oo0"):
        return "-".join("O" * len(move))
    # A capital before a lowercase square is a piece: "Cxd4" is a knight in French, not a pawn.
    has_piece_letter = re.match(r"[A-DF-Z].*[a-h]\d|B[Xa-hA-H]|[KQRNkqrn]", move)
    san = move.capitalize() if has_piece_letter else move.lower()
    if not chess.SAN_REGEX.match(san):
        raise OneplyError(f"illegal move {text!r}: expected English notation")
    return san


def _parse_result(text: str) -> str | None:
    """Return the standard spelling of the result `text`, or None if it is not a result."""
    if not re.fullmatch(RESULT_PATTERN, text, re.VERBOSE):
        return None
    return {"**": "*", "10": "1-0", "01": "0-1"}.get(text[0] + text[-1], "1/2-1/2")


def _has_supported_variant(headers: chess.pgn.Headers) -> bool:
    with suppress(ValueError):
        return headers.variant() is chess.Board
    return False
