"""A training run of a set duration, which resumes from its checkpoint after an interruption."""

import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from common.errors import OneplyError
from common.files import write_atomically
from models.training import Duration
from models.training.optimization import TrainingStep
from models.training.stored_names import decode_keys, encode_keys

CHECKPOINT_NAME = "checkpoint.pt"
CHECKPOINT_SECONDS = 30
MAX_STEP_SECONDS = 10  # Any excess was a suspended machine, and is not charged to the run.


@dataclass(frozen=True)
class ModelFamily[Model: nn.Module]:
    """All that the trainer knows of a network family."""

    config_class: type  # A dataclass of width and layer_count. A model keeps its own as `config`.
    model_class: Callable[[Any], Model]
    loss_function: Callable[[Model, Any], Tensor]  # Of one part of a batch.
    width_multiple: int
    row_name: str  # What the rows of a batch are.


@dataclass
class TrainingState:
    seconds: float = 0
    position_count: int = 0  # Rows, which are games in the move-text family.
    losses: list[float] = field(default_factory=list)  # One for each step.
    epoch_counts: dict[str, int] = field(default_factory=dict)  # By shard name.


class Trainer[Model: nn.Module]:
    def __init__(
        self, family: ModelFamily[Model], model: Model, checkpoint_path: Path, thread_count: int
    ) -> None:
        self.device, self.dtype = _detect_hardware()
        model = model.to(self.device)
        self.step = TrainingStep(model, family.loss_function, thread_count, self.dtype)
        self.state = TrainingState()
        self._family, self._checkpoint_path = family, checkpoint_path

    def train(self, batches: Iterator[Sequence[Any]], duration: Duration) -> None:
        """Train until `state` reaches `duration`, and save a checkpoint however the run ends.

        A batch is a list of parts, each a NamedTuple of tensors. An empty one means no data yet.
        """
        try:
            self._run_training_loop(batches, duration)
        finally:
            self.save_checkpoint()

    def _run_training_loop(self, batches: Iterator[Sequence[Any]], duration: Duration) -> None:
        state, total = self.state, duration.amount

        def get_elapsed() -> float:
            return state.seconds if duration.unit == "seconds" else len(state.losses)

        saved_seconds, saved_elapsed = state.seconds, get_elapsed()
        bar_format = "{l_bar}{bar}| {elapsed}<{remaining}{postfix}"
        with tqdm(total=total, initial=get_elapsed(), bar_format=bar_format, mininterval=2) as bar:
            while get_elapsed() < total:
                start_time = time.monotonic()
                if parts := next(batches):
                    self._train_batch(parts, progress=get_elapsed() / total)
                    loss = np.mean(state.losses[-100:])
                    status = f"{state.position_count:,} {self._family.row_name}, loss {loss:.3f}"
                    bar.set_postfix_str(status, refresh=False)
                else:
                    time.sleep(0.1)
                state.seconds += min(time.monotonic() - start_time, MAX_STEP_SECONDS)
                bar.update(min(get_elapsed(), total) - bar.n)
                if (
                    state.seconds - saved_seconds > CHECKPOINT_SECONDS
                    or get_elapsed() - saved_elapsed > total / 4
                ):
                    self.save_checkpoint()
                    saved_seconds, saved_elapsed = state.seconds, get_elapsed()

    def save_checkpoint(self) -> None:
        checkpoint = {
            "shape": encode_keys(vars(self.step.model.config)),
            "weights": encode_keys(self.step.model.state_dict()),
            "optimisers": [optimizer.state_dict() for optimizer in self.step.optimizers],
            "progress": encode_keys(vars(self.state)),
        }
        with (
            write_atomically(self._checkpoint_path) as temporary_path,
            temporary_path.open("wb") as file,
        ):
            torch.save(checkpoint, file)

    def _train_batch(self, parts: Sequence[Any], progress: float) -> None:
        parts = [part._make(tensor.to(self.device) for tensor in part) for part in parts]
        self.state.losses.append(self.step.train_batch(parts, progress))
        self.state.position_count += sum(len(part[0]) for part in parts)


def create_trainer[Model: nn.Module](
    family: ModelFamily[Model],
    new_shape: tuple[int, int] | None,
    checkpoint_path: Path,
    network_path: Path,
    thread_count: int,
) -> Trainer[Model] | None:
    """Resume the checkpoint, or else start `new_shape`. Return None if there is neither."""
    new_config = family.config_class(*new_shape) if new_shape else None
    if new_config:
        _check_new_run(new_config.width, family.width_multiple, network_path)
    if checkpoint_path.exists():
        trainer = _load_checkpoint(family, checkpoint_path, thread_count)
        config: Any = trainer.step.model.config
        if new_config and new_config != config:
            raise OneplyError(
                f"{checkpoint_path} is an unfinished run with WIDTH={config.width} and "
                f"LAYERS={config.layer_count}. Omit --new to resume it, or give another --folder."
            )
        print(f"Resuming from {checkpoint_path}")
        return trainer
    if new_config:
        return Trainer(family, family.model_class(new_config), checkpoint_path, thread_count)
    return None


def _load_checkpoint[Model: nn.Module](
    family: ModelFamily[Model], path: Path, thread_count: int
) -> Trainer[Model]:
    checkpoint = _read_checkpoint(path)
    try:
        model = family.model_class(_decode_dataclass(family.config_class, checkpoint["shape"]))
        model.load_state_dict(decode_keys(checkpoint["weights"], model.state_dict()))
        state = _decode_dataclass(TrainingState, checkpoint["progress"])
        optimizer_states = checkpoint["optimisers"]
    except (KeyError, RuntimeError, TypeError) as error:
        raise OneplyError(
            f"{path} is not a checkpoint of this architecture. Give the --family that wrote it, "
            "or move it to start a new run."
        ) from error
    trainer = Trainer(family, model, path, thread_count)
    trainer.state = state
    for optimizer, saved in zip(trainer.step.optimizers, optimizer_states, strict=True):
        optimizer.load_state_dict(saved)
    return trainer


def print_loss_curve(losses: list[float]) -> None:
    means = [part.mean() for part in np.array_split(losses, min(len(losses), 10))]
    for index, mean in enumerate(means, start=1):
        print(f"{index / len(means):4.0%}  loss {mean:.3f}  {'#' * round(50 * mean / max(means))}")


def _check_new_run(width: int, width_multiple: int, network_path: Path) -> None:
    if width % width_multiple:
        raise OneplyError(f"WIDTH must be a multiple of {width_multiple}, not {width}.")
    if network_path.exists():
        raise OneplyError(
            f"--new would replace the trained network {network_path}. Rename that file, give "
            "another --folder, or omit --new to continue training it."
        )


def _detect_hardware() -> tuple[str, torch.dtype]:
    if torch.cuda.is_available():
        return "cuda", torch.float32
    has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16")
    return "cpu", torch.bfloat16 if has_bfloat16 else torch.float32


def _read_checkpoint(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:  # An OSError from here already names its cause.
        try:
            # torch.load does not verify the checksums, so it would accept corrupt weights.
            if corrupt_member := zipfile.ZipFile(file).testzip():
                raise zipfile.BadZipFile(f"checksum mismatch in {corrupt_member}")
            return dict(torch.load(path, map_location="cpu"))
        except Exception as error:  # Unpickling can raise any type.
            raise OneplyError(
                f"{path} is empty, corrupt or not a checkpoint. Restore it to resume, or delete "
                "it to start a new run."
            ) from error


def _decode_dataclass(cls: type, stored_values: dict[str, Any]) -> Any:
    return cls(**decode_keys(stored_values, (entry.name for entry in fields(cls))))
