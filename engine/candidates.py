"""Selects the moves to score in full, by the prior and the rules of chess."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engine.decision import DRAW_VALUE
from engine.safeguards.base import MoveRequest
from engine.safeguards.finisher.builtin import is_decided, is_drifting
from models.network import CandidateRule, Prior


class Candidates(NamedTuple):
    order: NDArray[np.intp]  # Indices of every move, most promising first.
    standard_count: int  # The length of the prefix of `order` to score.
    extended_count: int  # The same, if the clock has time to spare.


def select_candidates(request: MoveRequest, prior: Prior, rule: CandidateRule) -> Candidates:
    board, moves, outcomes = request.board, request.moves, request.outcomes
    priorities = prior.logits
    if rule.check_bonus or rule.capture_bonus:
        priorities = priorities + np.array(
            [
                rule.check_bonus * board.gives_check(move)
                + rule.capture_bonus * board.is_capture(move)
                for move in moves
            ]
        )
    order = np.argsort(-priorities, kind="stable")
    best_value = float(prior.values.max())
    # When ahead, a move that approaches a draw is scored in addition to the other candidates.
    ranks = np.flatnonzero(
        [best_value <= DRAW_VALUE or not outcomes.is_penalized(moves[index]) for index in order]
    )
    if not len(ranks) or (is_drifting(board) and is_decided(board, best_value)):
        return Candidates(order, len(moves), len(moves))
    gaps = priorities[order[ranks[0]]] - priorities[order[ranks]]
    standard_count, extended_count = (
        int(ranks[gaps <= limit.max_gap][: limit.max_count][-1]) + 1
        for limit in (rule.limit, rule.extended_limit or rule.limit)
    )
    return Candidates(order, standard_count, extended_count)
