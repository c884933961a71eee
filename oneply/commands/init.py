"""`oneply init`"""

import sys
from pathlib import Path

from common.errors import OneplyError
from oneply.output import print_lines

CONFIG_PATH = Path("config.yaml")
TEMPLATE_PATH = Path(__file__).parent.parent / "config_template.yaml"


def write_config() -> None:
    """Write an annotated config.yaml in the working directory, unless one exists."""
    from oneply.config import find_config_file

    if path := find_config_file():
        raise OneplyError(f"{path} already exists and is unchanged. Move it to write a new one.")
    with CONFIG_PATH.open("xb") as file:
        file.write(TEMPLATE_PATH.read_bytes())
    print_lines(f"Wrote {CONFIG_PATH}. Edit it, then run `oneply bot`.")
    if sys.stdin.isatty() and sys.stdout.isatty():
        _offer_download()


def _offer_download() -> None:
    from models.options import BUNDLED_MODEL_NAME, NetworkOptions  # These import ONNX Runtime.
    from models.registry.catalog import find_catalog_entry
    from models.registry.selection import DEFAULT_DOWNLOAD, select_model
    from oneply.installation import install_entry

    entry = find_catalog_entry(DEFAULT_DOWNLOAD)
    if entry and select_model(NetworkOptions()) == BUNDLED_MODEL_NAME:
        question = f"Download {entry.name} ({entry.megabytes} MB), a far stronger network? [y/N] "
        print(question, end="", flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            install_entry(entry)
