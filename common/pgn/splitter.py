"""Splits PGN into games, at tags, results and move numbers. Blank lines are not boundaries.

python-chess ends a game at a blank line, and skips text that it does not know. Here every character
belongs to one token, so that such text can be reported.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from common.errors import OneplyError

MAX_GAME_LENGTH = 1_000_000  # Characters.
MAX_COMMENT_LENGTH = 100_000
DASHES = "-\u2010\u2011\u2012\u2013\u2014\u2212"
_GLYPHS_BY_NAG = {
    1: "!",
    2: "?",
    3: "!! ‼",
    4: "?? ⁇",
    5: "!? ⁉",
    6: "?! ⁈",
    7: "□",
    10: "=",
    13: "∞",
    14: "+= +/= ⩲",
    15: "=+ =/+ ⩱",
    16: "+/- ±",
    17: "-/+ ∓",
    18: "+-",
    19: "-+",
    22: "⨀",
    32: "⟳",
    36: "↑",
    40: "→",
    44: "=/∞",
    132: "⇆",
    140: "∆",
    142: "⌓",
    146: "N",
}
NAG_BY_GLYPH = {glyph: nag for nag, glyphs in _GLYPHS_BY_NAG.items() for glyph in glyphs.split()}

_FIGURINE = "[♔-♟][\ufe0e\ufe0f]?"
_QUOTE = '["“”„]'
_SPACE = r"(?:[^\S\n]|[,\u200b-\u200f\ufeff\x1a])*+"
_GLYPH = "|".join(map(re.escape, sorted(NAG_BY_GLYPH, key=len, reverse=True)))

# Any letter matches as a piece, so that a move in another language is an error and not a title.
MOVE_PATTERN = rf"""
    (?: --|Z0|0000|@@@@
      | [Oo0] (?:[{DASHES}]?[Oo0]){{1,2}}
      | (?:[^\W\d_]|{_FIGURINE}\ ?)? [a-hA-H]? [1-8]? [{DASHES}xX\u00d7]? [a-hA-H][1-8]
        (?:=?(?:[QRBNqrbn]|{_FIGURINE}))? (?:\ ?e\.\ ?p\.?)?
    ) (?!\w) (?:\#|\+\+|\+(?![{DASHES}=/]))?"""
RESULT_PATTERN = rf"""
    (?: \*
      | (?:1\ ?[{DASHES}:]\ ?0 | 0\ ?[{DASHES}:]\ ?1) (?!\ ?[{DASHES}]|[\w.][\w.])
      | (?:1/2|½|0[.,]5) \ ?[{DASHES}:]\ ? (?:1/2|½|0[.,]5) | 1/2 | ½
    )"""
# The value ends at the first unescaped quote before "]" or the end of the line.
TAG_REGEX = re.compile(
    rf"""\[[^\S\n]*(?P<name>[A-Za-z0-9][A-Za-z0-9_+\#=:-]*+)[^\S\n]*+{_QUOTE}
    (?P<value>(?:\\.|[^\\\n]){{0,2000}}?\\??){_QUOTE}[^\S\n]*+(?:\]|$)""",
    re.VERBOSE | re.MULTILINE,
)
_TOKEN_REGEX = re.compile(
    rf"""{_SPACE} (?:
        (?P<result> {RESULT_PATTERN} )
      | (?P<move> {MOVE_PATTERN} )
      | (?P<move_number> \d{{1,5}}(?:[^\S\n]*[.…]+|(?![\w/-])) | [.…]+ )
      | (?P<tag> {TAG_REGEX.pattern} )
      | (?P<malformed_tag> \[[^\]\n]*\]? )
      | (?P<comment> \{{[^{{}}]*+ (?:\{{[^{{}}]*+){{0,2}} \}} | ;.* )
      | (?P<unclosed_comment> \{{ )
      | (?P<variation_start> \( )
      | (?P<variation_end> \) )
      | (?P<glyph> \$\d{{1,3}}(?!\d) | (?!N\w)(?:{_GLYPH.replace(r"\-", f"[{DASHES}]")}) )
      | (?P<escape> ^%.* )
      | (?P<blank> $ )
      | (?P<unknown> [^\s{{(\[]+ )
    ) {_SPACE} \n?""",
    re.VERBOSE | re.MULTILINE,
)
_MOVE_REGEX = re.compile(rf"(?<!\w)(?:{MOVE_PATTERN})", re.VERBOSE)
_MOVETEXT_REGEX = re.compile(rf"{_MOVE_REGEX.pattern} | \[\w+\ {_QUOTE}", re.VERBOSE)
_FIRST_MOVE_REGEX = re.compile(r"\s*1\s*\.(?!\s*[.…])")
_GAME_BOUNDARY_REGEX = re.compile(rf"(?:{RESULT_PATTERN})\s*+\[\w+\ {_QUOTE}", re.VERBOSE)
_PGN_LINE_REGEX = re.compile(
    rf"""[{{;%] | \[.*{_QUOTE} | \d+\.\s*$ | 1\..*(?:{RESULT_PATTERN})\s*$
    | \d*[\s.…]*+(?:{MOVE_PATTERN})""",
    re.VERBOSE,
)


class Token(NamedTuple):
    type: str  # The name of a group of _TOKEN_REGEX.
    text: str
    source_text: str  # With the surrounding whitespace, up to the end of the line.
    line_number: int


@dataclass
class Section:
    """The tokens of one game, or of the text between games."""

    tokens: list[Token] = field(default_factory=list)
    length: int = 0
    tag_names: set[str] = field(default_factory=set)
    movetext_types: set[str] = field(default_factory=set)
    has_blank_line_after_tags: bool = False
    has_result: bool = False
    variation_depth: int = 0

    @property
    def is_game(self) -> bool:
        return bool(self.movetext_types or self.tag_names)

    @property
    def text(self) -> str:
        return "".join(token.source_text for token in self.tokens)

    def add_token(self, token: Token) -> None:
        self.tokens.append(token)
        self.length += len(token.source_text)
        if token.type == "blank":
            self.has_blank_line_after_tags = True
        elif token.type in ("tag", "malformed_tag") and not self.movetext_types:
            self.tag_names.add(_get_tag_name(token))
            self.has_blank_line_after_tags = False
        elif token.type not in ("comment", "escape"):
            self.movetext_types.add(token.type)
            self.variation_depth += token.type == "variation_start"
            self.variation_depth -= token.type == "variation_end"
            self.has_result = token.type == "result" and self.variation_depth <= 0

    def ends_before_line(self, line: str) -> bool:
        if self.has_result:
            return not line.isspace()
        is_in_main_line = "move" in self.movetext_types and self.variation_depth <= 0
        return is_in_main_line and bool(_FIRST_MOVE_REGEX.match(line))

    def ends_before_token(self, token: Token, is_line_start: bool) -> bool:
        if token.type == "tag" or (token.type == "malformed_tag" and is_line_start):
            if self.movetext_types:
                return token.type == "tag" or '"' in token.text
            if not self.tag_names:  # Comments above the tags are not part of the game.
                return bool(self.tokens)
            name = _get_tag_name(token)
            return name in self.tag_names and (self.has_blank_line_after_tags or name == "event")
        # A second game on the line of the result. In an invalid game, that result may be prose.
        return (
            self.has_result
            and token.type in ("move", "move_number")
            and self.movetext_types.isdisjoint(("unknown", "unclosed_comment"))
        )


def split_games(lines: Iterator[str], source_name: str) -> Iterator[Section]:
    """Yield consecutive sections, which together hold every character of `lines`."""
    section, line_number, is_line_start = Section(), 1, True
    for text in _join_open_comments(lines):
        offset = 0
        while offset < len(text):
            line = text[offset : text.find("\n", offset) + 1 or None] if is_line_start else ""
            is_boundary = bool(line) and section.ends_before_line(line)
            if (is_boundary or not section.is_game) and _is_prose(line):
                token = Token("escape", line, line, line_number)
            else:
                token = _read_token(text, offset, line_number)
            if is_boundary or section.ends_before_token(token, is_line_start):
                yield section
                section = Section()
            section.add_token(token)
            if section.length > MAX_GAME_LENGTH:
                subject = "the game" if section.is_game else "text outside a game"
                raise OneplyError(
                    f"{source_name}, line {section.tokens[0].line_number}: "
                    f"{subject} exceeds the limit of {MAX_GAME_LENGTH:,} characters."
                )
            offset += len(token.source_text)
            line_number += token.source_text.count("\n")
            is_line_start = token.source_text[-1] == "\n"
    if section.tokens:
        yield section


def _join_open_comments(lines: Iterator[str]) -> Iterator[str]:
    """Yield each line, joined with the following ones while a "{" is open."""
    pending_lines, length, is_open = [], 0, False
    for line in lines:
        pending_lines.append(line)
        length += len(line)
        is_open = line.rfind("{") > line.rfind("}") or (is_open and "}" not in line)
        if not is_open or length > MAX_GAME_LENGTH:
            yield "".join(pending_lines)
            pending_lines, length, is_open = [], 0, False
    yield "".join(pending_lines)


def _read_token(text: str, offset: int, line_number: int) -> Token:
    match = _TOKEN_REGEX.match(text, offset)
    assert match
    assert match.lastgroup
    if match.lastgroup == "comment" and _is_unclosed(match["comment"]):
        brace_end = match.start("comment") + 1
        return Token("unclosed_comment", "{", text[offset:brace_end], line_number)
    return Token(match.lastgroup, match[match.lastgroup], match[0], line_number)


def _is_unclosed(comment: str) -> bool:
    """Whether the "}" of `comment` belongs to a later "{", so that moves or games would be lost."""
    return comment[0] == "{" and bool(
        len(comment) > MAX_COMMENT_LENGTH
        or _MOVETEXT_REGEX.search(comment, 0, comment.rfind("{"))
        or _GAME_BOUNDARY_REGEX.search(comment)
    )


def _is_prose(line: str) -> bool:
    """Whether `line`, which is outside any game, is text such as a title."""
    line = line.strip()
    return bool(line) and not (
        _PGN_LINE_REGEX.match(line) or TAG_REGEX.search(line) or len(_MOVE_REGEX.findall(line)) > 1
    )


def _get_tag_name(token: Token) -> str:
    match = TAG_REGEX.match(token.text)
    return match["name"].lower() if match else ""
