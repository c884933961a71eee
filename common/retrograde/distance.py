from common.retrograde.probe import (
    has_table,
    is_won_in_time,
    probe_mate_distance,
    solve_mate_tables,
)

__all__ = ["has_table", "is_won_in_time", "probe_mate_distance", "solve_mate_tables"]
