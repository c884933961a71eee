"""A decision as UCI `info` lines."""

from collections.abc import Sequence

import chess

from common.score_conversion import convert_to_centipawns
from engine.decision import Decision

# A network gives only an expected score. For display, this fraction of level games is drawn.
LEVEL_DRAW_PROBABILITY = 0.4


def format_info_lines(
    board: chess.Board,
    decision: Decision,
    variations: Sequence[Sequence[chess.Move]],
    show_wdl: bool,
) -> list[str]:
    nodes, milliseconds = decision.evaluation.node_count, round(decision.seconds * 1000)
    counters = f"nodes {nodes} nps {round(nodes / max(decision.seconds, 1e-6))} time {milliseconds}"
    lines = [f"info string source {decision.source}"]
    is_one_sided = any(map(board.has_insufficient_material, chess.COLORS))
    for number, variation in enumerate(variations, 1):
        value, mate = decision.values[variation[0]], decision.mates.get(variation[0])
        score = f"mate {mate.move_count}" if mate else f"cp {convert_to_centipawns(value)}"
        wdl = (
            f" wdl {_format_wdl(value, is_one_sided or variation[0] in decision.draws)}"
            if show_wdl
            else ""
        )
        pv = " ".join(map(str, variation))
        lines.append(f"info depth 1 multipv {number} score {score}{wdl} {counters} pv {pv}")
    return lines


def _format_wdl(expected_score: float, excludes_a_win: bool) -> str:
    """With `excludes_a_win`, only the side that is ahead can win, if any."""
    draw_probability = LEVEL_DRAW_PROBABILITY * 4 * expected_score * (1 - expected_score)
    if excludes_a_win:
        draw_probability = 2 * min(expected_score, 1 - expected_score)
    wins, losses = (
        round(1000 * (score - draw_probability / 2))
        for score in (expected_score, 1 - expected_score)
    )
    return f"{wins} {1000 - wins - losses} {losses}"
