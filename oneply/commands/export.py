"""`oneply export`"""

from pathlib import Path
from typing import Annotated

from common.errors import OneplyError, require_extra
from oneply.flags import FILE_PARAMETER


def export_checkpoint(checkpoint: Path, /, *, output: Annotated[Path, FILE_PARAMETER]) -> None:
    """Convert a DeepMind checkpoint to ONNX.

    Args:
        checkpoint: A zip file or a directory.
        output: The .onnx file to write.
    """
    if output.resolve() == checkpoint.resolve() or output.is_dir():
        raise OneplyError("--output should be the .onnx file to write.")
    with require_extra("export"):
        from models.registry.install import install_checkpoint
        from oneply.installation import print_installation_report

        print_installation_report(output, install_checkpoint(checkpoint, output))
