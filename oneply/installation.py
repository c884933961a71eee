"""Installs a network and prints the result, for the commands init, pull and export."""

from pathlib import Path

from models.options import NetworkOptions
from models.registry.catalog import CatalogEntry
from models.registry.install import validate_int8
from models.registry.pull import pull_network
from models.registry.selection import select_model
from models.runtime.conversion_cache import get_int8_marker_path
from models.runtime.session import QuantizationUnsupportedError
from oneply.output import print_lines


def install_entry(entry: CatalogEntry, url: str | None = None, sha256: str | None = None) -> None:
    if entry.path.exists():
        print_lines(f"{entry.name} is installed. To download it again, delete {entry.path}.")
        if not get_int8_marker_path(entry.path).exists():
            _print_int8_report(entry.path)
        return
    first_move = pull_network(entry, url or entry.url, sha256 or entry.sha256)
    print_installation_report(entry.path, first_move)
    advice = "Oneply now plays it by default."
    if (default := select_model(NetworkOptions())) != entry.name:
        advice = f"Play it with --model {entry.name}. The default on this machine is {default}."
    print_lines(f"Licence: {entry.license}.", advice)


def print_installation_report(path: Path, first_move: str) -> None:
    print_lines(f"Wrote {path}. It opens with 1. {first_move}.")
    _print_int8_report(path)


def _print_int8_report(path: Path) -> None:
    try:
        print_lines(str(validate_int8(path)))
    except QuantizationUnsupportedError:
        print_lines("It gains nothing from int8, so precision auto will use it as it is.")
