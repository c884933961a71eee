"""`oneply export`"""

from pathlib import Path
from typing import Annotated

from oneply.flags import FILE


def export_checkpoint(checkpoint: Path, /, *, output: Annotated[Path, FILE]) -> None:
    """Convert a DeepMind checkpoint to ONNX.

    Args:
        checkpoint: A zip file or a directory.
        output: The .onnx file to write.
    """
    from common.extras import require_extra

    with require_extra("export"):
        from oneply.handlers import export

        export.export_checkpoint(checkpoint, output)
