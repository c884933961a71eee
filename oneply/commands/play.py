"""`oneply play`"""

import threading
from contextlib import closing
from typing import Annotated

from cyclopts import Parameter

from engine.settings import MIN_UCI_ELO
from oneply.flags import (
    NO_ENGINE_FLAGS,
    PORT_PARAMETER,
    EngineFlags,
    OptionalFileFlag,
)
from oneply.output import print_lines, print_warning

DEFAULT_PORT = 8640


def serve_page(
    *,
    port: Annotated[
        int | None,
        PORT_PARAMETER,
        Parameter(show_default=f"{DEFAULT_PORT}, or a free one"),
    ] = None,
    no_browser: bool = False,
    drills: OptionalFileFlag = None,
    engine_flags: EngineFlags = NO_ENGINE_FLAGS,
) -> None:
    """Play and analyse in the browser, on a local page.

    Args:
        port: The port on 127.0.0.1; 0 selects a free one.
        no_browser: Only print the URL.
        drills: Run this PGN file of `oneply drills` as a quiz.
    """
    import webbrowser

    from engine.engine import Engine
    from oneply.web.analysis_api import AnalysisApi
    from oneply.web.drills_api import DrillsApi, read_drills
    from oneply.web.play_api import PlayApi
    from oneply.web.server import create_app, get_url, open_listener, run_app

    async def announce_url(_: object) -> None:
        print_lines(url := get_url(listener))
        print_warning("Press Ctrl-C to stop.")
        if not no_browser:  # `open` blocks for some browsers.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    drill_games = read_drills(drills) if drills else []
    with (
        open_listener(port, DEFAULT_PORT) as listener,
        closing(Engine.load(engine_flags.build_settings())) as engine,
    ):
        if engine.download_hint:
            print_warning(engine.download_hint)
        app = create_app(
            {
                "views": ["drills", "play", "analyse"] if drills else ["play", "analyse"],
                "min_elo": MIN_UCI_ELO,
                "max_elo": engine.max_elo,
                "supports_chess960": engine.supports_chess960,
            }
        )
        PlayApi(app, engine)
        AnalysisApi(app, engine)
        DrillsApi(app, drill_games)
        app.on_startup.append(announce_url)
        run_app(app, listener)
