"""`oneply init`"""

from pathlib import Path

from common.errors import OneplyError
from oneply.config import find_config_file
from oneply.output import print_lines

CONFIG_PATH = Path("config.yaml")
PACKAGE_DIRECTORY = Path(__file__).resolve().parent.parent


def write_default_config() -> None:
    if path := find_config_file():
        raise OneplyError(f"{path} already exists and is unchanged. Move it to start afresh.")
    content = _find_template().read_bytes()
    with CONFIG_PATH.open("xb") as file:
        file.write(content)
    print_lines(f"Wrote {CONFIG_PATH}. Edit it, then run `oneply bot`.")


def _find_template() -> Path:
    """The repository's config.yaml, which pyproject.toml copies into the wheel's package."""
    packaged = PACKAGE_DIRECTORY / "config.yaml"
    return packaged if packaged.exists() else PACKAGE_DIRECTORY.parent / "config.yaml"
