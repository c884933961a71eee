"""Stockfish as the teacher: a score for every legal move of a position."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import chess
import numpy as np
from numpy.typing import NDArray

from common.retrograde.probe import find_winner
from common.score_conversion import LOGITS_PER_CENTIPAWN

BEST_MOVE_COUNT = 2  # Searched to the full depth.
CANDIDATE_MOVE_MARGIN = 20  # Centipawns: a move this close to them at depth 1 is searched again.
PAWN_ENDGAME_EXTRA_PLIES = 3  # Extra depth, since it is cheap there and pawn races need it.
CANDIDATE_LINE_MARGIN = 60
MATE_SCORE = 32_000
_MAX_MATE_MOVES = 500
_WON_SCORE = 1400
_MAX_MULTIPV = 256
_INFO_LINE_REGEX = re.compile(r" score (cp|mate) (-?\d+) .* pv (\w+)(.*)")


class _PrincipalVariation(NamedTuple):
    score: int
    continuation: str


@dataclass(frozen=True)
class Analysis:
    """Scores for the mover: centipawns, or `MATE_SCORE` less the moves to mate."""

    moves: list[chess.Move]
    scores: NDArray[np.int16]
    depth_1_scores: NDArray[np.int16]  # A trap still scores well at depth 1.
    continuations: list[str]  # The best play after each move, in UCI notation.


def compute_win_probabilities(scores: NDArray[np.int16]) -> NDArray[np.float32]:
    """Map centipawns to 0.01 to 0.99, and mates outside that, shorter ones nearer 0 or 1."""
    magnitudes = np.abs(scores).astype(np.float32)
    moves_to_mate = MATE_SCORE - magnitudes
    margin = np.where(
        moves_to_mate <= _MAX_MATE_MOVES,
        0.49 + 0.0095 * 0.8 ** (moves_to_mate - 1),
        0.49 * np.tanh(LOGITS_PER_CENTIPAWN * magnitudes / 2),
    )
    return np.asarray(0.5 + np.sign(scores) * margin, dtype=np.float32)


class Teacher:
    """Drives Stockfish over a raw pipe: python-chess would parse every variation, far slower."""

    def __init__(self, process: subprocess.Popen[str], depth: int) -> None:
        assert process.stdin
        assert process.stdout
        self._input, self._output = process.stdin, process.stdout
        self._depth = depth

    @classmethod
    @contextmanager
    def open(cls, stockfish_path: str, depth: int) -> Iterator[Self]:
        pipe = subprocess.PIPE
        with subprocess.Popen([stockfish_path], stdin=pipe, stdout=pipe, text=True) as process:
            yield cls(process, depth)

    def analyse(self, board: chess.Board, margin: int = CANDIDATE_MOVE_MARGIN) -> Analysis:
        """Search deeply only where it could change the choice of move.

        Depths 2 to 4 are noisier than depth 1, and depth 5 for every move costs more than this.
        """
        self._input.write(f"position fen {board.fen()}\n")
        is_pawn_endgame = board.occupied == board.pawns | board.kings
        depth = self._depth + PAWN_ENDGAME_EXTRA_PLIES * is_pawn_endgame
        shallow = self._search(_MAX_MULTIPV, depth=1)
        best = self._search(BEST_MOVE_COUNT, depth)
        max_score = min(line.score for line in best.values())
        candidate_moves = [
            m for m in shallow if m not in best and shallow[m].score > max_score - margin
        ]
        rechecked = (
            self._search(len(candidate_moves), max(depth - 2, 1), candidate_moves)
            if candidate_moves
            else {}
        )
        lines = shallow | rechecked | best
        moves = [chess.Move.from_uci(move) for move in lines]
        scores = [
            line.score if m in best else min(line.score, max_score) for m, line in lines.items()
        ]
        scores = list(map(partial(_correct_score, board), moves, scores))
        return Analysis(
            moves=moves,
            scores=np.array(scores, dtype=np.int16),
            depth_1_scores=np.array([line.score for line in shallow.values()], dtype=np.int16),
            continuations=[line.continuation for line in lines.values()],
        )

    def search_candidate_lines(self, board: chess.Board) -> list[str]:
        """Return a few plausible variations, at a fifth of the cost of an analysis."""
        self._input.write(f"position fen {board.fen()}\n")
        lines = self._search(3, depth=5)
        min_score = max(line.score for line in lines.values()) - CANDIDATE_LINE_MARGIN
        return [move + line.continuation for move, line in lines.items() if line.score >= min_score]

    def _search(
        self, multipv: int, depth: int, search_moves: Sequence[str] = ()
    ) -> dict[str, _PrincipalVariation]:
        """Return the lines of the best `multipv` moves."""
        restriction = f" searchmoves {' '.join(search_moves)}" if search_moves else ""
        self._input.write(f"setoption name MultiPV value {multipv}\n")
        self._input.write(f"go depth {depth}{restriction}\n")
        self._input.flush()
        expected_prefix = f"info depth {depth} "
        lines: dict[str, _PrincipalVariation] = {}
        for output_line in self._output:
            if output_line.startswith("bestmove"):
                return lines
            if output_line.startswith(expected_prefix) and (
                match := _INFO_LINE_REGEX.search(output_line)
            ):
                unit, number, move, continuation = match.groups()
                lines[move] = _PrincipalVariation(_parse_score(unit, int(number)), continuation)
        raise ChildProcessError("Stockfish exited before it sent bestmove")


def _correct_score(board: chess.Board, move: chess.Move, score: int) -> int:
    """Apply the solved endgames: a shallow search gives a won queen against rook only 80%."""
    if board.occupied.bit_count() > 5:
        return score
    child = board.copy(stack=False)
    child.push(move)
    winner = find_winner(child)
    if winner is None:
        return score
    return max(score, _WON_SCORE) if winner == board.turn else min(score, -_WON_SCORE)


def _parse_score(unit: str, number: int) -> int:
    if unit == "cp":
        return number
    return (MATE_SCORE if number > 0 else -MATE_SCORE) - number
