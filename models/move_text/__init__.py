"""Causal language models that read the moves so far, as SAN, and write the next.

This module finds the files of a Hugging Face export.
"""

from pathlib import Path

from common.errors import OneplyError

TOKENIZER_NAME = "tokenizer.json"
# In order of preference. decoder_with_past_model.onnx cannot read the start of a text.
MODEL_PATTERNS = ("model.onnx", "decoder_model.onnx", "decoder_model*.onnx", "model_*.onnx")


def find_model_file(directory: Path) -> Path:
    for pattern in MODEL_PATTERNS:
        for parent in (directory, directory / "onnx"):
            if paths := sorted(parent.glob(pattern)):
                return paths[0]
    raise OneplyError(
        f"{directory} has no model.onnx or decoder_model.onnx, at its top or in onnx/. Give an "
        ".onnx file, or the directory of a language model that was exported to ONNX."
    )


def find_model_directory(model_path: Path) -> Path | None:
    """Return the directory of the tokenizer that belongs to the ONNX file `model_path`."""
    parent = model_path.absolute().parent
    candidates = [parent.parent, parent] if parent.name == "onnx" else [parent]
    return next((path for path in candidates if (path / TOKENIZER_NAME).is_file()), None)
