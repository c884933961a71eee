"""Reports a missing optional package with the command that installs it."""

import importlib.metadata
import importlib.util
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common.errors import OneplyError

SOURCE_DIRECTORY = Path(__file__).resolve().parent.parent


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise OneplyError(
            f"This needs the package {error.name}. Run: {build_install_command(extra)}"
        ) from error


def build_install_command(extra: str) -> str:
    """Return the shell command that adds `extra` to this environment with its own installer."""
    environment = Path(sys.prefix).resolve()
    if environment == SOURCE_DIRECTORY / ".venv" and sys.platform != "win32":
        return f'make -C "{SOURCE_DIRECTORY}" install EXTRAS={extra}'
    # Installing oneply[extra] instead would need the original wheel or URL, drop the other extras
    # of a uv tool, and overwrite onnxruntime-gpu with onnxruntime.
    requirements = " ".join(f'"{requirement}"' for requirement in _list_requirements(extra))
    if (environment / "pipx_metadata.json").exists():
        return f"pipx runpip {environment.name} install {requirements}"
    if importlib.util.find_spec("pip"):
        return f'"{sys.executable}" -m pip install {requirements}'
    return f'uv pip install --python "{sys.executable}" {requirements}'


def _list_requirements(extra: str) -> list[str]:
    entries = (entry.partition(";") for entry in importlib.metadata.requires("oneply") or [])
    return [name.strip() for name, _, marker in entries if marker.strip() == f"extra == '{extra}'"]
