"""Exact values and perfect play from Syzygy tables."""

import logging
import os
from pathlib import Path
from typing import NamedTuple

import chess
import chess.syzygy

from common.files import get_syzygy_directory
from engine.decision import DRAW_VALUE, Decision, MoveSource
from engine.safeguards.base import MoveRequest, Safeguard

logger = logging.getLogger(__name__)

_MAX_DTZ = 1000


class _ProbeResult(NamedTuple):
    value: float
    progress: int | None  # Ranks the moves of one `value`. None if the DTZ table is missing.


class SyzygyProber(Safeguard):
    def __init__(self, syzygy_path: str) -> None:
        self._tables = chess.syzygy.Tablebase()
        directories = [Path(path).expanduser() for path in syzygy_path.split(os.pathsep) if path]
        paths = [path for directory in directories for path in directory.glob("*.rtb[wz]")]
        if directories and not paths:
            logger.warning(f"no Syzygy tables in {syzygy_path}")
        paths = paths or list(get_syzygy_directory().glob("*.rtb[wz]"))
        names = [path.stem for path in paths if self._tables.add_file(path)]
        self._max_piece_count = max((len(name.replace("v", "")) for name in names), default=0)

    def apply(self, request: MoveRequest, decision: Decision) -> Decision:
        if not (results := self._probe_moves(request)):
            return decision
        values = {move: result.value for move, result in results.items()}
        decision, best_value = decision.correct_values(values), max(values.values())
        best = {move: result for move, result in results.items() if result.value == best_value}
        if any(result.progress is None for result in best.values()):
            # WDL alone keeps the result. The finisher or the network then makes the progress.
            worse = {move: 0.0 for move in values if move not in best}
            return decision.update_preferences(worse, MoveSource.TABLEBASE)
        # Among equal moves, the network knows where an opponent is most likely to go wrong.
        moves = [move for move in decision.rank_preferences() if move in best]
        move = max(moves, key=lambda move: best[move].progress or 0)
        return decision.select_move(move, MoveSource.TABLEBASE)

    def close(self) -> None:
        self._tables.close()

    def _probe_moves(self, request: MoveRequest) -> dict[chess.Move, _ProbeResult]:
        """A result for every move, or for none."""
        if request.board.occupied.bit_count() > self._max_piece_count:
            return {}
        results = {}
        try:
            for move in request.moves:
                if not request.deadline.remaining:
                    return {}
                results[move] = self._probe_move(request, move)
        except KeyError:  # A WDL table is missing, or a side has castling rights.
            return {}
        except (OSError, ValueError, IndexError) as error:
            logger.warning(f"a Syzygy table is corrupt, so none will be used: {error}")
            self._max_piece_count = 0
            return {}
        return results

    def _probe_move(self, request: MoveRequest, move: chess.Move) -> _ProbeResult:
        if move in request.outcomes.terminal_values:
            return _ProbeResult(request.outcomes.terminal_values[move], 0)
        board = request.board.copy(stack=False)
        board.push(move)
        wdl = -self._tables.probe_wdl(board)
        if wdl == 0 or (wdl > 0 and request.outcomes.allows_draw(move)):
            return _ProbeResult(DRAW_VALUE, 0)
        if (dtz := self._tables.get_dtz(board)) is None:
            return _ProbeResult({2: 1.0, -2: 0.0}.get(wdl, DRAW_VALUE), None)
        dtz = -dtz  # Plies to a capture or a pawn move; positive if the mover wins.
        if abs(dtz) + board.halfmove_clock > 100:  # The fifty-move rule applies first.
            return _ProbeResult(DRAW_VALUE, (_MAX_DTZ if dtz > 0 else -_MAX_DTZ) - dtz)
        if dtz < 0:
            return _ProbeResult(0.0, -dtz)
        return _ProbeResult(1.0, -dtz if board.halfmove_clock else _MAX_DTZ - dtz)
