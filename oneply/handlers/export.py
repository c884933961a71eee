"""`oneply export`"""

from pathlib import Path

from common.errors import OneplyError
from models.registry.install import install_checkpoint
from models.registry.int8_validation import validate_int8
from models.runtime.errors import QuantizationUnsupportedError
from oneply.output import print_lines


def export_checkpoint(checkpoint_path: Path, output_path: Path) -> None:
    if output_path.resolve() == checkpoint_path.resolve() or output_path.is_dir():
        raise OneplyError("--output should be the .onnx file to write.")
    print_installation_report(output_path, install_checkpoint(checkpoint_path, output_path))


def print_installation_report(path: Path, first_move: str) -> None:
    print_lines(f"Wrote {path}. It opens with 1. {first_move}.")
    print_int8_report(path)


def print_int8_report(path: Path) -> None:
    try:
        print_lines(str(validate_int8(path)))
    except QuantizationUnsupportedError:
        print_lines("It gains nothing from int8, so precision auto will use it as it is.")
