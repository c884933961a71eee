"""Game boundaries, found from tags, results and move numbers. Blank lines are not boundaries."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from common.errors import OneplyError
from common.pgn.notation import MOVE_PATTERN, RESULT_PATTERN
from common.pgn.tokenizer import TAG_REGEX, Token, Tokenizer, TokenType

MAX_GAME_LENGTH = 1_000_000  # Characters.

_TAG_TYPES = {TokenType.TAG, TokenType.MALFORMED_TAG}
_COMMENT_TYPES = {TokenType.COMMENT, TokenType.LINE_COMMENT}
_NEUTRAL_TYPES = {TokenType.SPACE, TokenType.ESCAPE, *_COMMENT_TYPES}
_ERROR_TYPES = {TokenType.UNKNOWN, TokenType.UNCLOSED_COMMENT}
_PGN_LINE_REGEX = re.compile(
    rf"""[{{;%] | \[.*["“”] | \d+\.\s*$ | 1\..*(?:{RESULT_PATTERN})\s*$
    | \d*[\s.…]*+(?:{MOVE_PATTERN})""",
    re.VERBOSE,
)
_MOVE_REGEX = re.compile(rf"(?<!\w)(?:{MOVE_PATTERN})", re.VERBOSE)
_FIRST_MOVE_REGEX = re.compile(r"\s*1\s*\.(?!\s*[.…])")


@dataclass
class Section:
    """The tokens of one game, or of the text between games."""

    tokens: list[Token] = field(default_factory=list)
    length: int = 0
    tag_names: set[str] = field(default_factory=set)
    has_blank_line_after_tags: bool = False
    has_movetext: bool = False
    has_move: bool = False
    has_error: bool = False
    has_result: bool = False
    variation_depth: int = 0

    @property
    def is_game(self) -> bool:
        return self.has_movetext or bool(self.tag_names)

    def add_token(self, token: Token) -> None:
        if token.type is TokenType.SPACE and token.text.endswith("\n") and self.tokens:
            self.has_blank_line_after_tags |= self.tokens[-1].text.endswith("\n")
        self.tokens.append(token)
        self.length += len(token.text)
        if token.type in _NEUTRAL_TYPES:
            return
        if token.type is TokenType.TAG or (token.type in _TAG_TYPES and not self.has_movetext):
            self.tag_names.add(_get_tag_name(token))
            self.has_blank_line_after_tags = False
            return
        self.has_movetext = True
        self.has_move |= token.type is TokenType.MOVE
        self.has_error |= token.type in _ERROR_TYPES
        self.variation_depth += token.type is TokenType.VARIATION_START
        self.variation_depth -= token.type is TokenType.VARIATION_END
        self.has_result = token.type is TokenType.RESULT and self.variation_depth <= 0

    def ends_before_token(self, token: Token, is_line_start: bool) -> bool:
        if token.type is TokenType.TAG or (token.type in _TAG_TYPES and is_line_start):
            if self.has_movetext:
                return token.type is TokenType.TAG or self.has_result or '"' in token.text
            if not self.tag_names:  # Comments above the tags are not part of the game.
                return bool(self.tokens)
            name = _get_tag_name(token)
            return name in self.tag_names and (self.has_blank_line_after_tags or name == "event")
        # A second game on the line of the result. In an invalid game, that result may be prose.
        is_movetext = token.type in (TokenType.MOVE, TokenType.MOVE_NUMBER)
        return self.has_result and is_movetext and not self.has_error

    def ends_before_line(self, line: str) -> bool:
        if self.has_result:
            return not line.isspace()
        is_main_line = self.variation_depth <= 0
        return self.has_move and is_main_line and bool(_FIRST_MOVE_REGEX.match(line))


def split_games(lines: Iterator[str], source_name: str) -> Iterator[Section]:
    """Yield consecutive sections, which together hold every character of `lines`."""
    tokenizer, section = Tokenizer(lines), Section()
    is_line_start = True
    while True:
        line = tokenizer.peek_line() if is_line_start else ""
        if line and section.ends_before_line(line):
            yield section
            section = Section()
        if line and not section.is_game and _is_plain_text(line):
            section.add_token(tokenizer.consume(TokenType.ESCAPE, len(line)))
            yield section
            section = Section()
            continue
        if (token := tokenizer.read_token()) is None:
            break
        if section.ends_before_token(token, is_line_start):
            yield section
            section = Section()
        section.add_token(token)
        is_line_start = token.type is TokenType.SPACE and "\n" in token.text
        if section.length > MAX_GAME_LENGTH:
            raise OneplyError(
                f"{source_name}, line {section.tokens[0].line_number}: "
                f"the game exceeds the limit of {MAX_GAME_LENGTH:,} characters."
            )
    if section.tokens:
        yield section


def _is_plain_text(line: str) -> bool:
    """Whether `line`, which is outside any game, is prose such as a title."""
    line = line.strip()
    return bool(line) and not (
        _PGN_LINE_REGEX.match(line) or TAG_REGEX.search(line) or len(_MOVE_REGEX.findall(line)) > 1
    )


def _get_tag_name(token: Token) -> str:
    match = TAG_REGEX.match(token.text)
    return match["name"].lower() if match else ""
