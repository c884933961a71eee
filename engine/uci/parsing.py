"""The arguments of `position`, `go` and `setoption`."""

import contextlib
import math
import re
from dataclasses import dataclass, field

import chess

from common.errors import OneplyError
from engine.time_management import compute_move_time

_CLOCK_PARAMETERS = ("wtime", "btime", "winc", "binc", "movestogo")
_NUMERIC_PARAMETERS = (*_CLOCK_PARAMETERS, "movetime", "depth", "nodes", "mate")
_SETOPTION_PATTERN = re.compile(r"name\s+(.*?)(?:\s+value(?:\s+(.*))?)?", re.IGNORECASE)
_NUMBER_PATTERN = re.compile(r"[-+]?\d{1,18}(\.\d*)?")


@dataclass
class SearchLimits:
    parameters: dict[str, float] = field(default_factory=dict)
    search_moves: list[str] = field(default_factory=list)
    is_infinite: bool = False
    is_ponder: bool = False

    @property
    def has_clock(self) -> bool:
        return any(name in self.parameters for name in _CLOCK_PARAMETERS)

    def compute_time_limit(self, turn: chess.Color, overhead: float) -> float:
        """In seconds. One evaluation satisfies any `depth`, `nodes` or `mate`."""
        limits = [math.inf]
        if "movetime" in self.parameters:
            seconds = max(self.parameters["movetime"] / 1000, 0)
            limits.append(seconds - min(overhead, seconds / 5))
        if self.has_clock:
            side = "w" if turn == chess.WHITE else "b"
            remaining = self.parameters.get(f"{side}time", 0) / 1000
            increment = self.parameters.get(f"{side}inc", 0) / 1000
            moves_to_go = int(self.parameters.get("movestogo", 0))
            limits.append(
                compute_move_time(remaining, increment, overhead=overhead, moves_to_go=moves_to_go)
            )
        return math.inf if self.is_infinite else min(limits)

    def parse_search_moves(self, board: chess.Board) -> list[chess.Move]:
        """The legal moves in `searchmoves`, which may be none."""
        moves = []
        for text in self.search_moves:
            with contextlib.suppress(ValueError):
                moves.append(board.parse_uci(text))
        return [move for move in dict.fromkeys(moves) if move]


def parse_go(arguments: str) -> SearchLimits:
    """Never raises, since every `go` needs a response. A missing number counts as 0."""
    limits = SearchLimits()
    keyword = ""
    for token in arguments.lower().split():
        if token in _NUMERIC_PARAMETERS:
            keyword, limits.parameters[token] = token, 0
        elif token in ("infinite", "ponder", "searchmoves"):
            keyword = token
            limits.is_infinite |= token == "infinite"
            limits.is_ponder |= token == "ponder"
        elif keyword == "searchmoves":
            limits.search_moves.append(token)
        elif keyword in _NUMERIC_PARAMETERS and _NUMBER_PATTERN.fullmatch(token):
            limits.parameters[keyword] = float(token)
            keyword = ""
    return limits


def parse_position(arguments: str) -> tuple[str, list[str]]:
    """The FEN and the moves."""
    tokens = arguments.split()
    moves_index = tokens.index("moves") if "moves" in tokens else len(tokens)
    match tokens[:moves_index]:
        case ["startpos"]:
            return chess.STARTING_FEN, tokens[moves_index + 1 :]
        case ["fen", *fields] if fields:
            return " ".join(fields), tokens[moves_index + 1 :]
    raise OneplyError("expected: position (startpos | fen FEN) [moves MOVE ...]")


def parse_setoption(arguments: str) -> tuple[str, str]:
    if match := _SETOPTION_PATTERN.fullmatch(arguments):
        return match[1], match[2] or ""
    raise OneplyError("expected: setoption name NAME [value VALUE]")
