"""The whole of `oneply train --family move-text`: read games, train, and export the model."""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import torch

from common.atomic_write import write_atomically
from common.errors import OneplyError
from models.move_text.text import join_moves, read_san_games
from models.options import count_available_cores
from models.training.directory import TrainingDirectory, copy_if_exists
from models.training.move_text import data
from models.training.move_text.model import HEAD_COUNT, Gpt, GptConfig, compute_loss
from models.training.onnx_io import export_onnx, load_model
from models.training.options import TrainingOptions
from models.training.trainer import Family, Trainer, create_trainer, print_loss_curve

MOVE_TEXT_FAMILY = Family(GptConfig, Gpt, compute_loss, 2 * HEAD_COUNT, row_name="games")


def run_training(options: TrainingOptions) -> None:
    if not options.pgn_path:
        raise OneplyError("--family move-text needs --pgn GAMES to train on.")
    directory = options.output_directory
    model_path = directory / "model.onnx"
    checkpoint_path = TrainingDirectory(directory).checkpoint_path
    thread_count = options.core_count or count_available_cores()
    trainer = create_trainer(
        MOVE_TEXT_FAMILY, options.new_shape, checkpoint_path, model_path, thread_count
    )
    if not trainer:
        if model_path.exists():
            print(f"Continuing from {model_path}")
            model = load_model(model_path, Gpt, GptConfig, prefix="")
        else:
            model = Gpt(GptConfig())
        trainer = Trainer(MOVE_TEXT_FAMILY, model, checkpoint_path, thread_count)
    errors: list[str] = []
    games = data.encode_games(_read_texts(options.pgn_path, errors.append))
    for error in errors:
        print(error, file=sys.stderr)
    if not games:
        raise OneplyError(f"{options.pgn_path} holds no games from the standard start position.")
    trainer.train(data.generate_batches(games, np.random.default_rng()), options.duration)
    copy_if_exists(model_path, directory / "previous-model.onnx")
    save_model(trainer.step.model, model_path)
    checkpoint_path.unlink()
    state = trainer.state
    print_loss_curve(state.losses)
    print(
        f"Trained for {len(state.losses):,} steps, {state.position_count / len(games):.1f} epochs "
        f"of {len(games):,} games. Play it with --model {directory}"
    )
    if errors:
        raise OneplyError(f"Skipped {len(errors)} game(s) of --pgn, listed above.")


def _read_texts(path: Path, report_error: Callable[[str], None]) -> Iterator[str]:
    return map(join_moves, read_san_games(path, report_error))


def save_model(model: Gpt, path: Path) -> None:
    """Write `path`, and beside it the other files of the Hugging Face layout."""
    example = (torch.zeros(2, 5, dtype=torch.int64),)
    export_onnx(model, example, ["logits"], ({0: "batch_size", 1: "sequence_length"},), path)
    config = {
        "max_position_embeddings": data.CONTEXT_LENGTH,
        "bos_token_id": data.END_ID,
        "eos_token_id": data.END_ID,
    }
    texts = {"config.json": json.dumps(config), "tokenizer.json": data.create_tokenizer().to_str()}
    for name, text in texts.items():
        with write_atomically(path.with_name(name)) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")
