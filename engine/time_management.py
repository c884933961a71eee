"""The time that a move may take, and the network calls that fit in it."""

MAX_MOVES_TO_GO = 30
RESERVED_OVERHEAD_COUNT = 20  # Time for this many overheads is reserved for the end of a long game.

TIME_BUDGET_FRACTION = 0.85  # Rows that the deadline interrupts are wasted.
EMA_DECAY = 0.7
SKIPPED_CALL_DECAY = 0.95


def compute_move_time(
    remaining: float, increment: float, *, overhead: float, moves_to_go: int | None = None
) -> float:
    """An upper limit: the engine uses only the time that one evaluation needs."""
    move_count = min(max(moves_to_go or MAX_MOVES_TO_GO, 1), MAX_MOVES_TO_GO)
    reserve = min(RESERVED_OVERHEAD_COUNT * max(overhead - increment, 0), remaining / 2)
    seconds = (remaining - reserve) / move_count + 0.9 * max(increment, 0)
    return max(min(seconds, (remaining - overhead) / 2), 0)


class LatencyEstimate:
    def __init__(self) -> None:
        self._total_seconds = self._total_rows = 0.0  # Both decay by EMA_DECAY.

    def predict_seconds(self, row_count: int) -> float:
        return row_count * self._total_seconds / self._total_rows if self._total_rows else 0

    def count_affordable_rows(self, row_count: int, seconds: float) -> int:
        """How many of `row_count` rows fit in `seconds`."""
        budget = TIME_BUDGET_FRACTION * seconds
        if self.predict_seconds(row_count) <= budget:
            return row_count
        return int(budget / self.predict_seconds(1))

    def record_call(self, row_count: int, seconds: float, *, is_complete: bool = True) -> None:
        """An interrupted call gives only a lower bound."""
        if is_complete or seconds > self.predict_seconds(row_count):
            self._total_seconds = EMA_DECAY * self._total_seconds + seconds
            self._total_rows = EMA_DECAY * self._total_rows + row_count

    def record_skipped_call(self) -> None:
        """Decay the estimate, so that one outlier does not disable the network permanently."""
        self._total_seconds *= SKIPPED_CALL_DECAY
