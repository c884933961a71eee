"""The keys of checkpoint.pt and the initializer names of network.onnx, which must not change."""

from collections.abc import Iterable, Mapping
from typing import Any

# Attributes that are not listed are stored under their own name.
_STORED_NAME_BY_ATTRIBUTE = {
    # Transformer and its submodules
    "square_encoder": "squares",
    "piece_embedding": "tokens",
    "neighbor_projection": "neighbours",
    "message_passing": "exchange",
    "attention_bias": "bias",
    "code_embedding": "piece",
    "square_embedding": "place",
    "piece_square_embedding": "placed_piece",
    "attacked_squares_projection": "seen",
    "square_projection": "keep",
    "feed_forward_norm": "feed_norm",
    # TransformerConfig
    "layer_count": "layers",
    # TrainingState
    "position_count": "positions",
    "epoch_counts": "reads",
}


def get_stored_name(name: str) -> str:
    """Translate each attribute in the dotted `name`."""
    return ".".join(_STORED_NAME_BY_ATTRIBUTE.get(part, part) for part in name.split("."))


def encode_keys(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return `values` keyed by stored name."""
    return {get_stored_name(name): value for name, value in values.items()}


def decode_keys(stored_values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return the stored value of each of `names`. Raise KeyError if one is missing."""
    return {name: stored_values[get_stored_name(name)] for name in names}
