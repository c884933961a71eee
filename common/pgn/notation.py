"""Moves, results and glyphs as people and word processors write them."""

import re

import chess

from common.errors import OneplyError

_DASHES = "-\u2010\u2011\u2012\u2013\u2014\u2212"
_DASH = f"[{_DASHES}]"
_FIGURINE = "[♔-♟][\ufe0e\ufe0f]?"
_CASTLING_LETTER = "[Oo0\u041e\u043e]"  # The last two are Cyrillic.
_CASTLING_PATTERN = rf"{_CASTLING_LETTER}(?:{_DASH}?{_CASTLING_LETTER}){{1,2}}"

# Any letter matches as a piece, so that a move in another language is an error and not a title.
MOVE_PATTERN = rf"""
    (?: --|Z0|0000|@@@@
      | {_CASTLING_PATTERN}
      | (?:[^\W\d_]|{_FIGURINE}\ ?)? [a-hA-H]? [1-8]? [{_DASHES}xX\u00d7:@]? [a-hA-H][1-8]
        (?:[=/]?(?:[QRBNqrbn]|{_FIGURINE})|\([QRBN]\))? :? (?:\ ?(?:e\.\ ?p\.?|ep\b))?
    ) (?!\w) (?:\#|\+\+|\+(?![{_DASHES}=/])|[†‡])?"""
RESULT_PATTERN = rf"""
    (?: \*
      | (?:1\ ?[{_DASHES}:]\ ?0 | 0\ ?[{_DASHES}:]\ ?1) (?!\ ?{_DASH}|[\w.][\w.])
      | (?:1/2|½|0[.,]5) \ ?[{_DASHES}:]\ ? (?:1/2|½|0[.,]5) | 1/2 | ½
    )"""

NAG_BY_GLYPH = {
    "!": 1,
    "?": 2,
    "!!": 3,
    "‼": 3,
    "??": 4,
    "⁇": 4,
    "!?": 5,
    "⁉": 5,
    "?!": 6,
    "⁈": 6,
    "□": 7,
    "=": 10,
    "∞": 13,
    "+=": 14,
    "+/=": 14,
    "⩲": 14,
    "=+": 15,
    "=/+": 15,
    "⩱": 15,
    "+/-": 16,
    "±": 16,
    "-/+": 17,
    "∓": 17,
    "+-": 18,
    "-+": 19,
    "⨀": 22,
    "⟳": 32,
    "↑": 36,
    "→": 40,
    "=/∞": 44,
    "⇆": 132,
    "∆": 140,
    "⌓": 142,
    "N": 146,
}
_GLYPHS = sorted(NAG_BY_GLYPH.keys() - {"N"}, key=len, reverse=True)
GLYPH_PATTERN = "|".join(
    [r"\$\d{1,3}(?!\d)", r"N\b", *(re.escape(glyph).replace(r"\-", _DASH) for glyph in _GLYPHS)]
)

_ASCII_TABLE = str.maketrans(
    dict(zip("♔♕♖♗♘♙♚♛♜♝♞♟\u00d7X:", "KQRBNPKQRBNPxxx", strict=True))
    | dict.fromkeys(_DASHES, "-")
    | dict.fromkeys("\ufe0e\ufe0f()/ +#†‡", "")
)


def parse_move(board: chess.Board, text: str) -> chess.Move:
    """Return the legal move, or null move, that `text` names in SAN, long algebraic or UCI."""
    error: ValueError | None = None
    for san in _list_spellings(text):
        try:
            move = board.parse_san(san)
        except ValueError as san_error:
            error = error if isinstance(error, chess.AmbiguousMoveError) else san_error
            continue
        if move or not board.is_check():
            return move
    problem = "ambiguous" if isinstance(error, chess.AmbiguousMoveError) else "illegal"
    raise OneplyError(f"{problem} move {text!r} in {board.fen()}")


def parse_result(text: str) -> str | None:
    """Return the standard spelling of the result `text`, or None if it is not a result."""
    if not re.fullmatch(RESULT_PATTERN, text, re.VERBOSE):
        return None
    if text == "*":
        return text
    return {"10": "1-0", "01": "0-1"}.get(text[0] + text[-1], "1/2-1/2")


def parse_glyph(text: str) -> int:
    """Return the numeric annotation glyph (NAG) for `text`."""
    return int(text[1:]) if text[0] == "$" else NAG_BY_GLYPH[re.sub(_DASH, "-", text)]


def _list_spellings(text: str) -> list[str]:
    """Return the SAN readings of `text`, best first: `bxc3` is a pawn's if that is legal."""
    if text in ("--", "Z0", "0000", "@@@@"):
        return [text]
    san = re.sub(r"(?<=\d)x?(?:e\.?p\.?)?$", "", text.translate(_ASCII_TABLE))
    if re.fullmatch(_CASTLING_PATTERN, san):
        return ["-".join("O" * len(san.replace("-", "")))]
    if san[0] in "Pp":
        return [san[1:].lower()]
    if san[0] == "b" or re.fullmatch(r"B[1-8]=?[QRBN]?", san):
        return [san.lower(), san.capitalize()]
    return [san.lower() if san[0].lower() in "acdefgh" else san.capitalize()]
