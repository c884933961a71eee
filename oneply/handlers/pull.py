"""`oneply pull`"""

from common.cache import get_syzygy_directory
from common.errors import OneplyError
from models.bundled import BUNDLED_WEIGHTS
from models.options import NetworkOptions
from models.registry.catalog import CATALOG, CatalogEntry, find_catalog_entry
from models.registry.pull import pull_network, pull_syzygy
from models.registry.selection import recommend_network, select_model
from models.runtime.conversion_cache import get_int8_marker_path
from oneply.handlers.export import print_installation_report, print_int8_report
from oneply.output import print_lines, print_table


def pull_download(name: str | None, piece_count: int, url: str | None, sha256: str | None) -> None:
    if name is None:
        _print_catalog()
    elif name.lower() == "syzygy":
        pull_syzygy(piece_count, url)
        print_lines(
            f"The tables are in {get_syzygy_directory()}. Oneply will use them from now on."
        )
    elif entry := find_catalog_entry(name):
        install_entry(entry, url, sha256)
    else:
        names = ", ".join(entry.name for entry in CATALOG)
        raise OneplyError(f"There is no {name!r} to pull. Choose one of: {names}, syzygy.")


def _print_catalog() -> None:
    megabytes = round(BUNDLED_WEIGHTS.stat().st_size / 1e6)
    has_tables = any(get_syzygy_directory().glob("*.rtbw"))
    rows = [
        ("bundled", f"{megabytes} MB", "see docs/strength.md", "GPL-3.0-or-later", True),
        *((n.name, f"{n.megabytes} MB", n.strength, n.license, n.path.exists()) for n in CATALOG),
        ("syzygy", "4 MB", "perfect with 4 pieces (--men 5: 1 GB)", "none stated", has_tables),
    ]
    print_table(
        ["Name", "Download", "Strength", "Licence", "Present"],
        ([*row, "yes" if present else "no"] for *row, present in rows),
    )
    print_lines("", recommend_network())


def install_entry(entry: CatalogEntry, url: str | None = None, sha256: str | None = None) -> None:
    if entry.path.exists():
        print_lines(f"{entry.name} is installed. To download it again, delete {entry.path}.")
        if not get_int8_marker_path(entry.path).exists():
            print_int8_report(entry.path)
        return
    first_move = pull_network(entry, url or entry.url, sha256 or entry.sha256)
    print_installation_report(entry.path, first_move)
    advice = "Oneply now plays it by default."
    if (default := select_model(NetworkOptions())) != entry.name:
        advice = f"Play it with --model {entry.name}. The default on this machine is {default}."
    print_lines(f"Licence: {entry.license}.", advice)
