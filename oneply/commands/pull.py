"""`oneply pull`"""

from typing import Annotated, Literal

from cyclopts import Parameter

from oneply.flags import parse_with


def pull_download(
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
    from common.extras import require_extra

    with require_extra("export"):
        from oneply.handlers import pull

        pull.pull_download(name, piece_count, url, sha256)
