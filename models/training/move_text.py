"""`oneply train --family move-text`: a small GPT with rotary embeddings, on the SAN of games."""

import json
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import chess
import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, gelu, scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence

from common.errors import OneplyError
from common.files import write_atomically
from models.move_text.text import join_moves, read_san_games
from models.options import count_available_cores
from models.training import TrainingOptions
from models.training.onnx_io import back_up_network, export_onnx, load_model
from models.training.trainer import (
    CHECKPOINT_NAME,
    ModelFamily,
    Trainer,
    create_trainer,
    print_loss_curve,
)

CONTEXT_LENGTH = 512  # Tokens: about 130 moves.
BATCH_GAME_COUNT = 16
PART_COUNT = 4
PADDING_TARGET = -1
END_TOKEN, END_ID = "<|endoftext|>", 0  # It also starts each game.

# The merges are fixed, so that a model can continue on other games. Most moves are two tokens:
# " Nx" and "f3".
_MERGES = [
    *((name[0], name[1]) for name in chess.SQUARE_NAMES),
    *((" ", name) for name in chess.SQUARE_NAMES),
    *((" ", letter) for letter in "NBRQKabcdefgh"),
    *((f" {letter}", "x") for letter in "NBRQKabcdefgh"),
    *[("-", "O"), ("O", "-O"), (" ", "O-O"), (" O-O", "-O")],
    *(("=", letter) for letter in "NBRQ"),
]
VOCABULARY = [END_TOKEN, *" abcdefgh12345678NBRQKOx+#=-", *map("".join, _MERGES)]
HEAD_COUNT = 4
ROTARY_BASE = 1000


class TextBatch(NamedTuple):
    input_ids: Tensor
    targets: Tensor


def create_tokenizer() -> Tokenizer:
    tokenizer = Tokenizer(models.BPE({t: index for index, t in enumerate(VOCABULARY)}, _MERGES))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_next")
    tokenizer.decoder = decoders.Fuse()
    tokenizer.add_special_tokens([END_TOKEN])
    return tokenizer


def encode_games(texts: Iterator[str]) -> list[NDArray[np.uint8]]:
    """Return the token ids of each game, truncated to the context and one target."""
    tokenizer = create_tokenizer().compile()
    games = ([END_ID, *tokenizer.encode(text).ids, END_ID] for text in texts)
    return [np.array(ids[: CONTEXT_LENGTH + 1], np.uint8) for ids in games]


def generate_batches(
    games: Sequence[NDArray[np.uint8]], rng: np.random.Generator
) -> Iterator[list[TextBatch]]:
    """Yield shuffled epochs without end. To limit padding, a part has games of similar length."""
    while True:
        batch_count = max(len(games) // BATCH_GAME_COUNT, 1)
        for indices in np.array_split(rng.permutation(len(games)), batch_count):
            order = sorted(indices.tolist(), key=lambda index: -len(games[index]))
            parts = np.array_split(order, min(PART_COUNT, len(order)))
            yield [_make_batch([games[index] for index in part]) for part in parts]


def _make_batch(games: list[NDArray[np.uint8]]) -> TextBatch:
    rows = [torch.from_numpy(game).long() for game in games]
    ids = pad_sequence(rows, batch_first=True, padding_value=PADDING_TARGET)
    return TextBatch(ids[:, :-1].clamp(min=END_ID), ids[:, 1:])


@dataclass(frozen=True)
class GptConfig:
    width: int = 128
    layer_count: int = 4


class Gpt(nn.Module):
    def __init__(self, config: GptConfig) -> None:
        super().__init__()
        self.config = config
        self.embedding = nn.Embedding(len(VOCABULARY), config.width)
        nn.init.normal_(self.embedding.weight, std=0.1)
        self.blocks = nn.ModuleList(_Block(config.width) for _ in range(config.layer_count))
        self.norm = nn.LayerNorm(config.width)
        self.head = nn.Linear(config.width, len(VOCABULARY))

    def forward(self, input_ids: Tensor) -> Tensor:
        """[b, t] -> [b, t, vocabulary]. The parameter's name is the ONNX input name."""
        x = self.embedding(input_ids)
        pair_count = self.config.width // HEAD_COUNT // 2
        frequencies = ROTARY_BASE ** -(torch.arange(pair_count, device=x.device) / pair_count)
        angles = torch.arange(x.shape[1], device=x.device)[:, None] * frequencies
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        for block in self.blocks:
            x = block(x, cos, sin)
        return self.head(self.norm(x))


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm, self.feed_forward_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.projection = nn.Linear(width, width, bias=False)
        self.expansion = nn.Linear(width, 3 * width, bias=False)
        self.contraction = nn.Linear(3 * width, width, bias=False)
        nn.init.zeros_(self.projection.weight)
        nn.init.zeros_(self.contraction.weight)

    def forward(self, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        heads = self.qkv(self.attention_norm(x)).unflatten(2, (3 * HEAD_COUNT, -1))
        q, k, v = heads.transpose(1, 2).chunk(3, dim=1)  # Each [b, heads, t, head width]
        q, k = _rotate_pairs(q, cos, sin), _rotate_pairs(k, cos, sin)
        attended = scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + self.projection(attended.transpose(1, 2).flatten(2))
        return x + self.contraction(gelu(self.expansion(self.feed_forward_norm(x))))


def _rotate_pairs(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return torch.cat([first * cos - second * sin, first * sin + second * cos], dim=-1)


def compute_loss(model: Gpt, batch: TextBatch) -> Tensor:
    logits = model(batch.input_ids).float()
    return cross_entropy(logits.flatten(0, 1), batch.targets.flatten(), ignore_index=PADDING_TARGET)


def run_training(options: TrainingOptions) -> None:
    if not options.pgn_path:
        raise OneplyError("--family move-text needs --pgn GAMES to train on.")
    directory = options.output_directory
    model_path = directory / "model.onnx"
    checkpoint_path = directory / CHECKPOINT_NAME
    thread_count = options.core_count or count_available_cores()
    family = ModelFamily(GptConfig, Gpt, compute_loss, 2 * HEAD_COUNT, row_name="games")
    trainer = create_trainer(family, options.new_shape, checkpoint_path, model_path, thread_count)
    if not trainer:
        if model_path.exists():
            print(f"Continuing from {model_path}")
            model = load_model(model_path, Gpt, GptConfig, prefix="")
        else:
            model = Gpt(GptConfig())
        trainer = Trainer(family, model, checkpoint_path, thread_count)
    errors: list[str] = []
    games = encode_games(map(join_moves, read_san_games(options.pgn_path, errors.append)))
    for error in errors:
        print(error, file=sys.stderr)
    if not games:
        raise OneplyError(f"{options.pgn_path} holds no games from the standard start position.")
    trainer.train(generate_batches(games, np.random.default_rng()), options.duration)
    back_up_network(model_path, directory / "previous-model.onnx")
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


def save_model(model: Gpt, path: Path) -> None:
    """Write `path`, and beside it the other files of the Hugging Face layout."""
    example = (torch.zeros(2, 5, dtype=torch.int64),)
    export_onnx(model, example, ["logits"], ({0: "batch_size", 1: "sequence_length"},), path)
    config = {
        "max_position_embeddings": CONTEXT_LENGTH,
        "bos_token_id": END_ID,
        "eos_token_id": END_ID,
    }
    texts = {"config.json": json.dumps(config), "tokenizer.json": create_tokenizer().to_str()}
    for name, text in texts.items():
        with write_atomically(path.with_name(name)) as temporary_path:
            temporary_path.write_text(text, encoding="utf-8")
