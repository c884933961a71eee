"""`oneply play`: the page with a game, analysis, and optionally a quiz."""

import socket
import threading
import webbrowser
from contextlib import closing
from pathlib import Path

from aiohttp import web

from engine.engine import Engine
from engine.settings import EngineSettings
from oneply.output import print_lines, print_warning
from oneply.web.analysis_api import AnalysisApi
from oneply.web.drills_api import DrillsApi, read_drills
from oneply.web.listener import get_url
from oneply.web.play_api import MAX_ELO, MIN_ELO, PlayApi
from oneply.web.server import create_app, run_app


def serve_page(
    listener: socket.socket, settings: EngineSettings, drills_path: Path | None, opens_browser: bool
) -> None:
    drills = read_drills(drills_path) if drills_path else []

    async def announce_url(_: web.Application) -> None:
        print_lines(url := get_url(listener))
        print_warning("Press Ctrl-C to stop.")
        if opens_browser:  # `open` blocks for some browsers.
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()

    with closing(Engine.load(settings)) as engine:
        if engine.download_hint:
            print_warning(engine.download_hint)
        app = create_app(
            {
                "views": ["drills", "play", "analyse"] if drills else ["play", "analyse"],
                "min_elo": MIN_ELO,
                "max_elo": MAX_ELO,
                "supports_chess960": engine.supports_chess960,
            }
        )
        PlayApi(app, engine)
        AnalysisApi(app, engine)
        DrillsApi(app, drills)
        app.on_startup.append(announce_url)
        run_app(app, listener)
