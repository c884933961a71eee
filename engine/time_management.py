"""The time limit of one move, from the clock. All times are in seconds."""

MAX_MOVES_TO_GO = 30
RESERVED_OVERHEAD_COUNT = 20  # Time for this many overheads is reserved for the end of a long game.


def compute_move_time(
    remaining: float, increment: float, *, overhead: float, moves_to_go: int | None = None
) -> float:
    """An upper limit: the engine uses only the time that one evaluation needs."""
    move_count = min(max(moves_to_go or MAX_MOVES_TO_GO, 1), MAX_MOVES_TO_GO)
    reserve = min(RESERVED_OVERHEAD_COUNT * max(overhead - increment, 0), remaining / 2)
    seconds = (remaining - reserve) / move_count + 0.9 * max(increment, 0)
    return max(min(seconds, (remaining - overhead) / 2), 0)
