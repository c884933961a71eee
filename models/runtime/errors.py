"""Errors from loading and converting ONNX files."""

import re
import textwrap
from pathlib import Path

from common.errors import OneplyError

_MAX_CAUSE_LENGTH = 300


def format_cause(error: BaseException) -> str:
    """Return one line: ONNX Runtime's cause, without source locations and trailing context."""
    text = re.sub(r"\S+\.(?:cc|h|cu):\d+ .*?\)(?: const)?(?: \[with .*?\])? ", "", str(error))
    return textwrap.shorten(text, _MAX_CAUSE_LENGTH)


class NetworkLoadError(OneplyError):
    def __init__(self, path: Path, cause: Exception) -> None:
        detail = format_cause(cause)
        super().__init__(
            f"{path} did not load as an ONNX network ({detail}). If it is truncated, download "
            "it again. Convert a DeepMind checkpoint with `oneply export`."
        )


class QuantizationUnsupportedError(OneplyError):
    pass
