"""Loads a network by name or path, on the fastest device that gives correct values."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import chess
import numpy as np

from common.errors import OneplyError
from models.bundled import BUNDLED_WEIGHTS
from models.factory import open_network
from models.move_text import find_model_directory
from models.move_text.network import MoveTextNetwork
from models.network import Network, ValueArray
from models.options import LeelaMode, NetworkOptions, count_available_cores
from models.registry.catalog import find_network_path
from models.registry.selection import select_leela_mode, select_model
from models.runtime.conversion_cache import get_int8_marker_path
from models.runtime.cuda import find_cuda_problem, has_nvidia_driver
from models.runtime.session import BATCH_SIZES, ExecutionConfig, format_cause

logger = logging.getLogger(__name__)

_NetworkCall = Callable[[chess.Board, Sequence[chess.Move]], ValueArray]

CHECK_FEN = "r1bq1rk1/pp2bppp/2n1pn2/3p4/2PP4/2N2N2/PP2BPPP/R2QKB1R w KQ - 3 9"
CHECK_MOVE_COUNT = 4  # Few, because 270M takes a third of a second for each on a CPU.
TOLERANCE_BY_PRECISION = {"fp32": 0.0002, "fp16": 0.01}
WARMUP_RUN_COUNT = 3  # ONNX Runtime captures a CUDA graph only after some runs without one.
GPU_CONFIGS = [  # Fastest first.
    ExecutionConfig(device="cuda", precision=precision, use_io_binding=True, use_cuda_graphs=graphs)
    for precision in ("fp16", "fp32")
    for graphs in (True, False)
]


def load_network(options: NetworkOptions) -> Network:
    path = find_network_path(select_model(options))
    options = replace(options, leela_mode=select_leela_mode(options, path))
    if options.precision == "int8" and options.device == "cuda":
        raise OneplyError("int8 runs on the CPU only. Use precision auto with device cuda.")
    if options.may_use_gpu and (network := _load_on_gpu(path, options)):
        return network
    if options.precision == "fp16":
        raise OneplyError("fp16 needs a working GPU. Use precision auto, fp32 or int8.")
    return open_network(path, _make_cpu_config(path, options), options.leela_mode)


def load_first_valid_config(
    path: Path, configs: Sequence[ExecutionConfig], reference: Network, leela_mode: LeelaMode
) -> Network | None:
    """Return the network in the first of `configs` that matches `reference` at all batch sizes."""
    board = chess.Board(CHECK_FEN)
    moves = list(board.legal_moves)[:CHECK_MOVE_COUNT]
    expected = [run(board, moves) for run, _ in _list_calls(reference)]
    for config in configs:
        try:
            network = open_network(path, config, leela_mode)
            calls = zip(_list_calls(network), expected, strict=True)
            error = max(_measure_max_error(*call, board, moves, values) for call, values in calls)
        except Exception as failure:  # A driver can raise any type; the next config may work.
            logger.warning(f"not using {config}: {format_cause(failure)}")
            continue
        if error <= TOLERANCE_BY_PRECISION[config.precision]:
            return network
        logger.warning(f"not using {config}: its values differ from the CPU's by {error:.4f}")
    return None


def _list_calls(network: Network) -> list[tuple[_NetworkCall, bool]]:
    """Return each call that the engine makes on `network`, and whether it has a single row."""
    calls: list[tuple[_NetworkCall, bool]] = [
        (lambda board, moves: network.score_moves(board, moves).raw_values, network.is_single_row)
    ]
    if network.has_prior:
        calls.append((lambda board, moves: network.compute_prior(board, moves).raw_values, True))
    return calls


def _measure_max_error(
    run: _NetworkCall,
    is_single_row: bool,
    board: chess.Board,
    moves: Sequence[chess.Move],
    expected: ValueArray,
) -> float:
    """Repeat `moves` to fill each batch size, so that every row is compared with `expected`."""
    warmup_board = chess.Board()
    warmup_moves = list(warmup_board.legal_moves)
    errors = []
    for batch_size in BATCH_SIZES[:1] if is_single_row else BATCH_SIZES:
        # A family with a prior adds a row for the position; a policy is relative to all of `moves`.
        move_count = max(batch_size - 1, len(moves) if is_single_row else 1)
        for _ in range(WARMUP_RUN_COUNT):  # On other input, so that a stale replay fails the check.
            run(warmup_board, list(islice(cycle(warmup_moves), move_count)))
        values = run(board, list(islice(cycle(moves), move_count)))
        errors.append(np.abs(values - np.resize(expected, move_count)).max())
    return float(max(errors))


def _load_on_gpu(path: Path, options: NetworkOptions) -> Network | None:
    problem = find_cuda_problem()
    if not problem:
        cpu_config = _make_cpu_config(path, replace(options, precision="fp32"))
        reference = open_network(path, cpu_config, options.leela_mode)
        configs = [c for c in GPU_CONFIGS if options.precision != "fp32" or c.precision == "fp32"]
        if isinstance(reference, MoveTextNetwork):  # Its shapes vary too much for bound buffers.
            problem = "move-text models run on the CPU only."
        elif network := load_first_valid_config(path, configs, reference, options.leela_mode):
            return network
        else:
            problem = "every execution config failed, for the reasons given above."
    if options.device == "cuda":
        raise OneplyError(f"CUDA cannot be used: {problem}")
    if has_nvidia_driver():
        logger.warning(f"the GPU is not used: {problem}")
    return None


def _make_cpu_config(path: Path, options: NetworkOptions) -> ExecutionConfig:
    is_int8_approved = options.precision == "auto" and get_int8_marker_path(path).exists()
    config = ExecutionConfig(
        precision="int8" if is_int8_approved or options.precision == "int8" else "fp32"
    )
    # One thread suffices for the bundled network, and leaves cores for the engines of a match.
    thread_count = min(
        options.threads or (1 if path == BUNDLED_WEIGHTS else 256), count_available_cores()
    )
    if options.leela_mode == "policy" or find_model_directory(path):
        return replace(config, threads_per_run=thread_count)
    # Concurrent runs are faster than dividing each matrix product between threads.
    return replace(config, worker_count=thread_count)
