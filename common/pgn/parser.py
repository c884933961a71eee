"""Building a python-chess game from one game's tokens. Every token is used or reported."""

import re
from collections.abc import Sequence
from contextlib import suppress

import chess
import chess.pgn

from common.errors import OneplyError
from common.fen import parse_fen
from common.pgn.notation import parse_glyph, parse_move, parse_result
from common.pgn.tokenizer import MAX_COMMENT_LENGTH, TAG_REGEX, Token, TokenType

MAX_PLY_COUNT = 5000
MAX_VARIATION_DEPTH = 100

_TAG_NAMES = {name.lower(): name for name in (*chess.pgn.TAG_ROSTER, "FEN", "SetUp", "Variant")}
_BRACE_TABLE = str.maketrans("{}", "()")  # python-chess deletes braces from comments on output.


class GameParser:
    """Parses one game. After an error, `line_number` is the line that caused it."""

    def __init__(self, chess960: bool) -> None:
        self.line_number = 0
        self.extra_lines: list[str] = []  # Text that a `chess.pgn.Game` cannot hold.
        self._is_chess960 = chess960
        self._builder = chess.pgn.GameBuilder()
        self._builder.begin_game()
        self._headers = self._builder.begin_headers()
        self._tags: dict[str, Token] = {}
        self._boards: list[chess.Board] = []  # The main line, then each open variation.
        self._variation_starts: list[Token] = []

    def parse_game(self, tokens: Sequence[Token]) -> chess.pgn.Game:
        # Lexical errors come first: an unclosed comment also makes the moves after it illegal.
        for token in tokens:
            self.line_number = token.line_number
            if token.type is TokenType.UNCLOSED_COMMENT:
                raise OneplyError(
                    f"unclosed comment: no '}}' matches this '{{' "
                    f"within {MAX_COMMENT_LENGTH:,} characters"
                )
            if token.type is TokenType.MALFORMED_TAG:
                raise OneplyError(f'malformed tag {token.text[:60]!r}: expected [Name "value"]')
            if token.type is TokenType.TAG:
                self._add_tag(token)
        self._boards.append(self._create_board())
        for token in tokens:
            self.line_number = token.line_number
            self._add_movetext(token)
        if self._variation_starts:
            self.line_number = self._variation_starts[-1].line_number
            raise OneplyError("unclosed variation: no ')' matches this '('")
        return self._builder.result()

    def _add_tag(self, token: Token) -> None:
        match = TAG_REGEX.match(token.text)
        assert match
        name = _TAG_NAMES.get(match["name"].lower(), match["name"])
        value: str | None = re.sub(r'\\(["\\])', r"\1", match["value"]).replace("\r", " ")
        if name == "Result":
            value = parse_result(match["value"].strip())
        if value is None:
            self.extra_lines.append(token.text)
            return
        if name in self._tags and self._headers[name] != value:
            self.extra_lines.append(self._tags[name].text)
        self._tags[name], self._headers[name] = token, value

    def _create_board(self) -> chess.Board:
        headers = self._headers
        if "Variant" in headers:
            self.line_number = self._tags["Variant"].line_number
            if not headers["Variant"].strip():
                del headers["Variant"]
            elif not _has_supported_variant(headers):
                raise OneplyError(
                    f"unsupported variant {headers['Variant'][:40]!r}: "
                    "expected standard chess or Chess960"
                )
        if self._is_chess960 and not headers.is_chess960():
            headers["Variant"] = "Chess960"
        if not headers.get("FEN", "").strip():
            headers.pop("FEN", None)
            return headers.board()
        self.line_number = self._tags["FEN"].line_number
        board = parse_fen(headers["FEN"], chess960=headers.is_chess960())
        with suppress(ValueError):
            if headers.board().chess960 == board.chess960:
                return headers.board()
        headers["FEN"] = board.fen()  # python-chess rejects or misreads the original spelling.
        return board

    def _add_movetext(self, token: Token) -> None:
        match token.type:
            case TokenType.MOVE:
                self._add_move(token.text)
            case TokenType.MOVE_NUMBER:
                self._check_move_number(token.text)
            case TokenType.COMMENT:
                self._add_comment(token.text[1:-1])
            case TokenType.LINE_COMMENT:
                self._add_comment(token.text[1:])
            case TokenType.GLYPH:
                self._builder.visit_nag(parse_glyph(token.text))
            case TokenType.VARIATION_START | TokenType.VARIATION_END:
                self._change_variation(token)
            case TokenType.RESULT:
                self._add_result(token.text)
            case TokenType.ESCAPE:
                self.extra_lines.append(token.text)
            case TokenType.UNKNOWN:
                raise OneplyError(f"unexpected text {token.text[:40]!r}: expected a move")

    def _add_move(self, text: str) -> None:
        board = self._boards[-1]
        if len(board.move_stack) >= MAX_PLY_COUNT:
            raise OneplyError(f"the game exceeds the limit of {MAX_PLY_COUNT:,} plies")
        move = parse_move(board, text)
        self._builder.visit_move(board, move)
        board.push(move)

    def _check_move_number(self, text: str) -> None:
        """Reject a game without tags that starts after move 1: it is a fragment of another."""
        if self._tags or self._variation_starts or self._boards[0].move_stack:
            return
        if text[0].isdigit() and not re.match(r"1(?!\d)", text):
            raise OneplyError(f"the game starts at move {text!r} but has no FEN tag")

    def _add_comment(self, text: str) -> None:
        self._builder.visit_comment(text.strip().translate(_BRACE_TABLE))

    def _change_variation(self, token: Token) -> None:
        if token.type is TokenType.VARIATION_END:
            if not self._variation_starts:
                raise OneplyError("unexpected ')': no variation is open")
            self._variation_starts.pop()
            self._boards.pop()
            self._builder.end_variation()
            return
        if not self._boards[-1].move_stack:
            raise OneplyError("unexpected '(': a variation must follow a move")
        if len(self._variation_starts) >= MAX_VARIATION_DEPTH:
            raise OneplyError(f"variations exceed the nesting limit of {MAX_VARIATION_DEPTH}")
        board = self._boards[-1].copy(stack=2)
        board.pop()
        self._variation_starts.append(token)
        self._boards.append(board)
        self._builder.begin_variation()

    def _add_result(self, text: str) -> None:
        result = str(parse_result(text))
        is_conflict = result != "*" and self._headers["Result"] not in ("*", result)
        if self._variation_starts or is_conflict:
            self._add_comment(text)  # A game holds one result, and the tag has precedence.
        else:
            self._builder.visit_result(result)


def _has_supported_variant(headers: chess.pgn.Headers) -> bool:
    with suppress(ValueError):
        return headers.variant() is chess.Board
    return False
