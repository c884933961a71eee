"""Training examples from the teacher's own games, and the processes that write them to shards."""

import itertools
import multiprocessing
import signal
import sys
from collections.abc import Callable, Iterator
from ctypes import c_int
from dataclasses import dataclass
from pathlib import Path

import chess
import numpy as np

from common.errors import OneplyError
from common.sampling import sample_index
from models.bundled.encoding import encode_moves, pack_position
from models.training.data.shards import ShardData, TrainingExample, find_tactics, write_shard
from models.training.data.start_positions import StartPosition, generate_starts, sample_pgn_starts
from models.training.data.teacher import Analysis, Teacher, compute_win_probabilities

# Small shards come first, so that training need not wait long for them.
FIRST_SHARD_SIZES = (256, 512, 1024, 2048)
SHARD_SIZE = 4096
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


@dataclass(frozen=True)
class LabelingConfig:
    shard_directory: Path
    stockfish_path: str
    depth: int
    pgn_path: Path | None


class LabelWorkerPool:
    """Each worker runs its own Stockfish process, which exits when its pipe closes."""

    def __init__(self, config: LabelingConfig, worker_count: int) -> None:
        self.worker_count = worker_count
        context = multiprocessing.get_context("spawn")
        self._errors = context.SimpleQueue()
        self.skipped_game_count = context.RawValue(c_int)  # Written by the first process only.
        self._processes = [
            context.Process(
                target=_run_worker,
                args=(config, self._errors, None if index else self.skipped_game_count),
                daemon=True,
            )
            for index in range(worker_count)
        ]
        for process in self._processes:
            process.start()

    def check_workers(self) -> None:
        """Raise OneplyError if a worker has exited."""
        if not all(process.is_alive() for process in self._processes):
            cause = "a process was killed" if self._errors.empty() else self._errors.get()
            raise OneplyError(f"Labeling stopped: {cause}")

    def check_skipped_games(self) -> None:
        if count := self.skipped_game_count.value:
            raise OneplyError(f"Skipped {count} invalid game(s) of --pgn, listed above.")

    def close(self) -> None:
        for process in self._processes:
            process.terminate()
            process.join()


def _run_worker(
    config: LabelingConfig,
    errors: "multiprocessing.SimpleQueue[str]",
    skipped_game_count: c_int | None,
) -> None:
    def report_skipped_game(message: str) -> None:
        if skipped_game_count is not None:
            skipped_game_count.value += 1
            print(message, file=sys.stderr)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent process handles Ctrl-C.
    try:
        _write_shards_until_parent_exits(config, report_skipped_game)
    except (OSError, OneplyError) as error:
        errors.put(str(error))


def _write_shards_until_parent_exits(
    config: LabelingConfig, report_error: Callable[[str], None]
) -> None:
    parent = multiprocessing.parent_process()
    rng = np.random.default_rng()
    starts = (
        sample_pgn_starts(config.pgn_path, rng, report_error)
        if config.pgn_path
        else generate_starts(rng)
    )
    sizes = itertools.chain(FIRST_SHARD_SIZES, itertools.repeat(SHARD_SIZE))
    with Teacher.open(config.stockfish_path, config.depth) as teacher:
        examples = (example for start in starts for example in play_game(start, teacher, rng))
        while parent and parent.is_alive():
            write_shard(config.shard_directory, list(itertools.islice(examples, next(sizes))))


def play_game(
    start: StartPosition, teacher: Teacher, rng: np.random.Generator
) -> Iterator[TrainingExample]:
    """Sample moves from the teacher's values, so that the game has mistakes and refutations."""
    board = start.board.copy(stack=False)
    temperature = rng.uniform(0.01, 0.06)
    is_played_out = rng.random() < PLAY_OUT_PROBABILITY
    decided_positions_remaining = start.max_plies if is_played_out else MAX_DECIDED_POSITIONS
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
        is_decided = not 1 - DECIDED_THRESHOLD < values.max() < DECIDED_THRESHOLD
        decided_positions_remaining -= is_decided
        # Win probabilities saturate in decided positions, so scale the temperature by 0.1.
        move_index = sample_index(values, temperature * (0.1 if is_decided else 1), rng)
        board.push(analysis.moves[move_index])
        skipped_plies = rng.integers(MAX_SKIPPED_PLIES + 1)
        _push_moves(board, analysis.continuations[move_index].split()[:skipped_plies])


def _label_with_side_lines(
    board: chess.Board, analysis: Analysis, teacher: Teacher, rng: np.random.Generator
) -> Iterator[TrainingExample]:
    """Label `board` and some lines that are not played, since the engine scores those too."""
    yield (example := _make_example(board, analysis))
    values = compute_win_probabilities(analysis.scores)
    depth_deltas = values - compute_win_probabilities(analysis.depth_1_scores)
    best_index = np.argmax(values)
    if depth_deltas[best_index] > DEPTH_DELTA_THRESHOLD or _is_tactic(example):
        yield from _label_tactic(board, analysis.moves[best_index], board.turn, teacher)
    # Traps of similar value mostly have the same refutation, so keep one for each 1/8.
    traps = {
        round(values[index] * 8): index
        for index in np.flatnonzero(depth_deltas < -DEPTH_DELTA_THRESHOLD)
    }
    for index in rng.permutation(list(traps.values()))[:MAX_TRAP_COUNT]:
        yield from _label_tactic(board, analysis.moves[index], not board.turn, teacher)
    if rng.random() < SIDE_MOVE_PROBABILITY:
        forcing_moves = [m for m in analysis.moves if board.is_capture(m) or board.gives_check(m)]
        moves = forcing_moves if forcing_moves and rng.random() < 0.6 else analysis.moves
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
