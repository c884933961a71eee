"""Training examples from the teacher's own games, with mistakes and their refutations."""

from collections.abc import Iterator

import chess
import numpy as np

from common.sampling import sample_index
from models.bundled.encoding import encode_moves, pack_position
from models.training.data.shards import ShardData, TrainingExample
from models.training.data.start_positions import StartPosition
from models.training.data.tactics import find_tactics
from models.training.data.teacher import Analysis, Teacher, compute_win_probabilities

DECIDED_THRESHOLD = 0.9
MAX_DECIDED_POSITIONS = 4  # Most games then stop, since decided positions are less informative.
PLAY_OUT_PROBABILITY = 0.2  # These games continue, to provide conversions and mates.
MAX_SKIPPED_PLIES = 4  # Consecutive positions are highly correlated.
OPENING_PIECE_COUNT = 29  # Positions with this many cost the most to label and vary the least.
OPENING_SKIP_PROBABILITY = 0.6
DEPTH_DELTA_THRESHOLD = 0.15  # Change in win probability from depth 1 to full depth.
TRAP_MARGIN = 80  # Centipawns below the best moves, within which traps are searched for.
MAX_TRAP_COUNT = 2
MAX_TACTIC_PLIES = 7
SIDE_MOVE_PROBABILITY = 0.15


def play_game(
    start: StartPosition, teacher: Teacher, rng: np.random.Generator
) -> Iterator[TrainingExample]:
    """Sample moves from the teacher's values, so that the game has mistakes and refutations."""
    board = start.board.copy(stack=False)
    temperature = rng.uniform(0.01, 0.06)
    plays_out = rng.random() < PLAY_OUT_PROBABILITY
    decided_positions_remaining = start.max_plies if plays_out else MAX_DECIDED_POSITIONS
    while (
        decided_positions_remaining
        and len(board.move_stack) < start.max_plies
        and not _is_game_over(board)
    ):
        if (
            board.occupied.bit_count() >= OPENING_PIECE_COUNT
            and rng.random() < OPENING_SKIP_PROBABILITY
        ):
            _push_moves(board, rng.choice(teacher.search_candidate_lines(board)).split()[:3])
            continue
        analysis = teacher.analyse(board, TRAP_MARGIN)
        yield from _label_with_side_lines(board, analysis, teacher, rng)
        values = compute_win_probabilities(analysis.scores)
        decided = not 1 - DECIDED_THRESHOLD < values.max() < DECIDED_THRESHOLD
        decided_positions_remaining -= decided
        # Win probabilities saturate in decided positions, so scale the temperature by 0.1.
        chosen = sample_index(values, temperature * (0.1 if decided else 1), rng)
        board.push(analysis.moves[chosen])
        skipped_plies = rng.integers(MAX_SKIPPED_PLIES + 1)
        _push_moves(board, analysis.continuations[chosen].split()[:skipped_plies])


def _label_with_side_lines(
    board: chess.Board, analysis: Analysis, teacher: Teacher, rng: np.random.Generator
) -> Iterator[TrainingExample]:
    """Label `board` and some lines that are not played, since the engine scores those too."""
    yield (example := _make_example(board, analysis))
    values = compute_win_probabilities(analysis.scores)
    depth_deltas = values - compute_win_probabilities(analysis.depth_1_scores)
    best = np.argmax(values)
    if depth_deltas[best] > DEPTH_DELTA_THRESHOLD or _is_tactic(example):
        yield from _label_tactic(board, analysis.moves[best], board.turn, teacher)
    # Traps of similar value mostly have the same refutation, so keep one for each 1/8.
    traps = {
        round(values[index] * 8): index
        for index in np.flatnonzero(depth_deltas < -DEPTH_DELTA_THRESHOLD)
    }
    for index in rng.permutation(list(traps.values()))[:MAX_TRAP_COUNT]:
        yield from _label_tactic(board, analysis.moves[index], not board.turn, teacher)
    if rng.random() < SIDE_MOVE_PROBABILITY:
        forcing = [m for m in analysis.moves if board.is_capture(m) or board.gives_check(m)]
        moves = forcing if forcing and rng.random() < 0.6 else analysis.moves
        child = board.copy(stack=False)
        child.push(moves[rng.integers(len(moves))])
        if not _is_game_over(child):
            yield _make_example(child, teacher.analyse(child))


def _label_tactic(
    board: chess.Board, move: chess.Move, attacker: chess.Color, teacher: Teacher
) -> Iterator[TrainingExample]:
    """Label the best line from `move` on, until `attacker` is to move and has no tactic."""
    line = board.copy(stack=False)
    for _ in range(MAX_TACTIC_PLIES):
        line.push(move)
        if _is_game_over(line):
            return
        analysis = teacher.analyse(line)
        yield (example := _make_example(line, analysis))
        move = analysis.moves[np.argmax(analysis.scores)]
        if line.turn == attacker and not _is_tactic(example):
            return


def _is_tactic(example: TrainingExample) -> bool:
    return bool(find_tactics(ShardData.from_examples([example]))[0])


def _push_moves(board: chess.Board, moves: list[str]) -> None:
    for move in moves:
        board.push(chess.Move.from_uci(move))


def _is_game_over(board: chess.Board) -> bool:
    return board.is_game_over() or board.is_fifty_moves()


def _make_example(board: chess.Board, analysis: Analysis) -> TrainingExample:
    moves = encode_moves(analysis.moves, board.turn)
    return TrainingExample(pack_position(board), moves, analysis.scores)
