"""The tokenizer.json and config.json of a language model."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import AliasChoices, BaseModel, Field, PositiveInt, ValidationError
from tokenizers import Tokenizer

from common.errors import OneplyError, format_validation_error
from models.move_text import TOKENIZER_NAME, find_model_directory
from models.move_text.text import join_moves
from models.network import UnreadableGameError
from models.runtime.session import format_cause

START_TOKENS = ("<s>", "<bos>", "[BOS]", "<|endoftext|>")  # If config.json names none.


class ModelConfig(BaseModel):
    """The keys of config.json that are used."""

    context_length: PositiveInt = Field(
        1024, validation_alias=AliasChoices("n_positions", "max_position_embeddings", "max_seq_len")
    )
    bos_token_id: int | None = None
    eos_token_id: int | list[int] | None = None


class MoveTokenizer:
    def __init__(self, model_path: Path) -> None:
        directory = find_model_directory(model_path)
        if not directory:
            raise OneplyError(f"{model_path} is a language model without its {TOKENIZER_NAME}.")
        path = directory / TOKENIZER_NAME
        try:
            self._tokenizer = Tokenizer.from_file(str(path)).compile()
        except Exception as error:  # The library documents no exception type.
            raise OneplyError(f"{path} did not load ({format_cause(error)}).") from error
        config = _read_config(directory)
        self.directory, self.context_length = directory, config.context_length
        self.vocabulary_size = self._tokenizer.get_vocab_size()
        end_ids = config.eos_token_id
        self.end_ids = [end_ids] if isinstance(end_ids, int) else end_ids or []
        # A config with a custom tokenizer often keeps GPT-2's ids, which are then out of range.
        ids = [config.bos_token_id, *self.end_ids, *map(self._tokenizer.token_to_id, START_TOKENS)]
        self._start_id = next((i for i in ids if i in range(self.vocabulary_size)), 0) or 0

    def encode_moves(self, words: Sequence[str]) -> list[int]:
        try:
            encoding = self._tokenizer.encode(
                join_moves(words), add_special_tokens=False, padding=None, truncation=None
            )
        except Exception as error:  # Such as an unknown word, without a token for unknown words.
            raise UnreadableGameError(f"the tokenizer failed ({format_cause(error)})") from error
        return [self._start_id, *encoding.ids]

    def decode_ids(self, ids: Sequence[int]) -> str:
        return self._tokenizer.decode(ids, skip_special_tokens=False)


def _read_config(directory: Path) -> ModelConfig:
    path = directory / "config.json"
    try:
        return ModelConfig.model_validate_json(path.read_bytes() if path.exists() else "{}")
    except ValidationError as error:
        cause = format_validation_error(error)
        raise OneplyError(f"{path} is invalid ({cause}). Export the model again.") from error
