"""`oneply pull`"""

from typing import Annotated, Literal

from cyclopts import Parameter

from common.errors import OneplyError, require_extra
from oneply.flags import parse_with
from oneply.output import print_lines, print_table


def pull_artifact(
    name: Annotated[
        str | None, parse_with(str, "NAME"), Parameter(show_default="list them")
    ] = None,
    /,
    *,
    piece_count: Annotated[Literal[3, 4, 5], Parameter(name="--men")] = 4,
    url: Annotated[
        str | None, parse_with(str, "URL"), Parameter(show_default="the publisher's")
    ] = None,
    sha256: Annotated[
        str | None,
        parse_with(str, "HASH"),
        Parameter(name="--sha256", show_default="the catalog's"),
    ] = None,
) -> None:
    """List the published networks, or download one, or Syzygy tables.

    Args:
        name: A network, or syzygy.
        piece_count: The largest piece count of the Syzygy tables.
        url: Download from this URL.
        sha256: The expected SHA-256 of the network.
    """
    from common.files import get_syzygy_directory
    from models.registry.catalog import CATALOG, find_catalog_entry
    from models.registry.pull import pull_syzygy
    from oneply.installation import install_entry

    if name is None:
        _print_catalog()
    elif name.lower() == "syzygy":
        pull_syzygy(piece_count, url)
        print_lines(
            f"The tables are in {get_syzygy_directory()}. Oneply will use them from now on."
        )
    elif entry := find_catalog_entry(name):
        with require_extra("export"):
            install_entry(entry, url, sha256)
    else:
        names = ", ".join(entry.name for entry in CATALOG)
        raise OneplyError(f"There is no {name!r} to pull. Choose one of: {names}, syzygy.")


def _print_catalog() -> None:
    from common.files import get_syzygy_directory
    from models.bundled import BUNDLED_WEIGHTS
    from models.registry.catalog import CATALOG
    from models.registry.selection import recommend_network

    megabytes = round(BUNDLED_WEIGHTS.stat().st_size / 1e6)
    has_tables = any(get_syzygy_directory().glob("*.rtbw"))
    rows = [
        ("bundled", f"{megabytes} MB", "74% of puzzles", "GPL-3.0-or-later", True),
        *((n.name, f"{n.megabytes} MB", n.strength, n.license, n.path.exists()) for n in CATALOG),
        ("syzygy", "4 MB", "perfect with 4 pieces (--men 5: 1 GB)", "none stated", has_tables),
    ]
    print_table(
        ["Name", "Download", "Strength", "Licence", "Present"],
        ([*row, "yes" if present else "no"] for *row, present in rows),
    )
    print_lines("", recommend_network())
