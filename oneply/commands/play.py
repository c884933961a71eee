"""`oneply play`"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from oneply.flags import FILE, NO_ENGINE_FLAGS, PORT, EngineFlags

DEFAULT_PORT = 8640


def serve_page(
    *,
    port: Annotated[
        int | None,
        PORT,
        Parameter(show_default=f"{DEFAULT_PORT}, or a free one"),
    ] = None,
    no_browser: bool = False,
    drills: Annotated[Path | None, FILE, Parameter(show_default="none")] = None,
    engine_flags: EngineFlags = NO_ENGINE_FLAGS,
) -> None:
    """Play and analyse in the browser, on a local page.

    Args:
        port: The port on 127.0.0.1; 0 selects a free one.
        no_browser: Only print the URL.
        drills: Run this PGN file of `oneply drills` as a quiz.
    """
    from oneply.handlers import play
    from oneply.web.listener import open_listener

    with open_listener(port, DEFAULT_PORT) as listener:
        play.serve_page(listener, engine_flags.build_settings(), drills, not no_browser)
