"""`oneply train` for the bundled family: label positions, train on them, and export the network."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import torch
from pydantic import TypeAdapter

from common.errors import OneplyError
from common.files import write_atomically
from common.uci_process import find_stockfish
from models.bundled import BUNDLED_WEIGHTS
from models.options import count_available_cores
from models.training import TrainingOptions
from models.training.data.batches import (
    BFLOAT16_BATCH_CONFIG,
    CPU_BATCH_CONFIG,
    GPU_BATCH_CONFIG,
    Batch,
    generate_batches,
)
from models.training.data.selfplay import LabelingConfig, LabelWorkerPool
from models.training.data.shards import list_shards, read_shards, select_shards
from models.training.model.transformer import (
    HEAD_COUNT,
    Transformer,
    TransformerConfig,
    compute_loss,
)
from models.training.onnx_io import back_up_network, load_onnx, save_onnx
from models.training.trainer import (
    CHECKPOINT_NAME,
    ModelFamily,
    Trainer,
    create_trainer,
    print_loss_curve,
)

POLL_SECONDS = 0.1
MAX_EPOCHS_PER_SHARD = 6  # While more shards are coming. Beyond it the network overfits.
BUNDLED_FAMILY = ModelFamily(TransformerConfig, Transformer, compute_loss, HEAD_COUNT, "positions")


class TrainingDirectory:
    def __init__(self, path: Path) -> None:
        self.shard_directory = path / "shards"
        self.checkpoint_path = path / CHECKPOINT_NAME
        self.network_path = path / "network.onnx"
        self.previous_network_path = path / "previous.onnx"
        self.epoch_counts_path = path / "reads.json"

    def read_epoch_counts(self) -> dict[str, int]:
        """Return how often the network at `network_path` has trained on each shard."""
        path = self.epoch_counts_path
        if not path.exists():
            return {}
        try:
            return TypeAdapter(dict[str, int]).validate_json(path.read_bytes())
        except ValueError as error:
            raise OneplyError(
                f"{path} is corrupt. Delete it to count every shard as new."
            ) from error

    def save_result(self, model: Transformer, epoch_counts: dict[str, int]) -> None:
        """Write the network of a completed run, and delete the run's checkpoint."""
        back_up_network(self.network_path, self.previous_network_path)
        save_onnx(model, self.network_path)
        with write_atomically(self.epoch_counts_path) as temporary_path:
            temporary_path.write_text(json.dumps(epoch_counts))
        self.checkpoint_path.unlink()


def run_training(options: TrainingOptions) -> None:
    directory = TrainingDirectory(options.output_directory)
    core_count = options.core_count or count_available_cores()
    if options.label_only:
        _label_positions(options, directory.shard_directory, core_count)
    else:
        _train_network(options, directory, core_count)


def _label_positions(options: TrainingOptions, shard_directory: Path, core_count: int) -> None:
    with closing(_start_workers(options, shard_directory, core_count)) as workers:
        deadline = time.monotonic() + 60 * options.minutes
        _wait_until(lambda: time.monotonic() >= deadline, workers)
    print(f"{shard_directory} holds {len(list_shards(shard_directory))} shards.")
    workers.check_skipped_games()


def _train_network(options: TrainingOptions, directory: TrainingDirectory, core_count: int) -> None:
    shard_directory, worker_count = directory.shard_directory, options.label_worker_count
    if worker_count is None:
        worker_count = max(core_count - _count_trainer_cores(core_count), 1)
    if worker_count == 0 and not list_shards(shard_directory):
        raise OneplyError(f"{shard_directory} holds no shards. Omit --labellers 0 to make some.")
    trainer = _create_trainer(options, directory, thread_count=max(core_count - worker_count, 1))
    with closing(_start_workers(options, shard_directory, worker_count)) as workers:
        _wait_until(lambda: bool(list_shards(shard_directory)), workers)
        trainer.train(stream_batches(trainer, shard_directory, workers), options.duration)
    state = trainer.state
    directory.save_result(trainer.step.model, state.epoch_counts)
    print_loss_curve(state.losses)
    print(
        f"Trained on {state.position_count:,} positions. "
        f"Play it with --model {directory.network_path}"
    )
    workers.check_skipped_games()


def _start_workers(
    options: TrainingOptions, shard_directory: Path, worker_count: int
) -> LabelWorkerPool:
    stockfish_path = find_stockfish(options.stockfish_path) if worker_count else ""
    config = LabelingConfig(shard_directory, stockfish_path, options.depth, options.pgn_path)
    return LabelWorkerPool(config, worker_count)


def _wait_until(condition: Callable[[], bool], workers: LabelWorkerPool) -> None:
    while not condition():
        workers.check_workers()
        time.sleep(POLL_SECONDS)


def _create_trainer(
    options: TrainingOptions, directory: TrainingDirectory, thread_count: int
) -> Trainer[Transformer]:
    checkpoint_path, network_path = directory.checkpoint_path, directory.network_path
    if trainer := create_trainer(
        BUNDLED_FAMILY, options.new_shape, checkpoint_path, network_path, thread_count
    ):
        return trainer
    source_path = network_path if network_path.exists() else BUNDLED_WEIGHTS
    print(f"Continuing from {source_path}")
    trainer = Trainer(BUNDLED_FAMILY, load_onnx(source_path), checkpoint_path, thread_count)
    if source_path == network_path:
        trainer.state.epoch_counts = directory.read_epoch_counts()
    return trainer


def stream_batches(
    trainer: Trainer[Transformer], shard_directory: Path, workers: LabelWorkerPool
) -> Iterator[list[Batch]]:
    """Never ends. An empty batch means that every shard has had MAX_EPOCHS_PER_SHARD."""
    rng, counts = np.random.default_rng(), trainer.state.epoch_counts
    cpu_config = BFLOAT16_BATCH_CONFIG if trainer.dtype == torch.bfloat16 else CPU_BATCH_CONFIG
    config = GPU_BATCH_CONFIG if trainer.device == "cuda" else cpu_config
    while True:
        paths = select_shards(shard_directory, counts, rng)
        if workers.worker_count:
            paths = [path for path in paths if counts.get(path.name, 0) < MAX_EPOCHS_PER_SHARD]
        counts.update({path.name: counts.get(path.name, 0) + 1 for path in paths})
        for batch in generate_batches(read_shards(paths), config, rng) if paths else [[]]:
            workers.check_workers()
            yield batch


def _count_trainer_cores(core_count: int) -> int:
    """Return how many of `core_count` cores train by default. The others label."""
    return 1 if torch.cuda.is_available() else min(core_count // 2, CPU_BATCH_CONFIG.part_count)
