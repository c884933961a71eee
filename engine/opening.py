"""Two ways to vary the first moves of a game: a book, and sampling near the best move."""

import random
from itertools import islice
from pathlib import Path

import chess
import chess.polyglot

from common.errors import OneplyError
from engine.decision import DRAW_VALUE, Decision, MoveSource, MoveValues
from engine.safeguards.base import MoveRequest, Safeguard

VARIED_MOVE_COUNT = 10  # Lichess compares this many moves to find repeated games.
MIN_OPENING_PIECE_COUNT = 24
CHECKED_ENTRY_COUNT = 64


class OpeningVariety(Safeguard):
    def __init__(self, variety: int) -> None:
        self._variety = variety

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        if not self._variety or decision.is_final or decision.source == MoveSource.REPETITION:
            return decision
        scored = {move: decision.preferences[move] for move in decision.list_scored_moves()}
        move = sample_opening_move(request.board, scored, self._variety)
        return decision.select_move(move, decision.source) if move else decision


def sample_opening_move(board: chess.Board, values: MoveValues, variety: int) -> chess.Move | None:
    """A move within `variety` thousandths of the best, weighted by its margin over that bound."""
    is_opening = (
        board.fullmove_number <= VARIED_MOVE_COUNT
        and board.occupied.bit_count() >= MIN_OPENING_PIECE_COUNT
    )
    if not (variety and is_opening):
        return None
    min_value = max(values.values()) - variety / 1000
    return random.choices(list(values), [max(v - min_value, 0) for v in values.values()])[0]


class OpeningBook(Safeguard):
    def __init__(self, path: str) -> None:
        try:
            self._reader = chess.polyglot.open_reader(Path(path).expanduser())
        except (OSError, ValueError, RuntimeError) as error:
            raise OneplyError(f"{path} is not a readable Polyglot book: {error}") from error
        # The format has no header, but its entries are sorted by key.
        entries = list(islice(self._reader, CHECKED_ENTRY_COUNT))
        keys = [entry.key for entry in entries]
        if not any(keys) or keys != sorted(keys):
            self.close()
            raise OneplyError(f"{path} is not a Polyglot book: it has no sorted entries")

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        entries = [e for e in self._reader.find_all(request.board) if e.move in decision.values]
        if decision.win_probability > DRAW_VALUE:
            entries = [e for e in entries if not request.outcomes.approaches_draw(e.move)]
        if not entries:
            return decision
        (entry,) = random.choices(entries, [entry.weight for entry in entries])
        return decision.select_move(entry.move, MoveSource.BOOK)

    def close(self) -> None:
        self._reader.close()
