"""The application that `oneply play` and the dashboard share: static files and pieces."""

import logging
import socket
from collections.abc import Mapping
from pathlib import Path

import chess
import chess.svg
from aiohttp import web
from aiohttp.http import HttpProcessingError

from oneply.web.middleware import (
    MAX_REQUEST_BYTES,
    add_response_headers,
    convert_errors,
    reject_foreign_request,
)

STATIC_DIRECTORY = Path(__file__).with_name("static")
SHUTDOWN_TIMEOUT_SECONDS = 0.5


def create_app(page_config: Mapping[str, object]) -> web.Application:
    """`page_config["views"]` lists the views that the page shows, the default one first."""

    async def get_config(_: web.Request) -> web.Response:
        return web.json_response(page_config)

    app = web.Application(
        middlewares=[reject_foreign_request, convert_errors], client_max_size=MAX_REQUEST_BYTES
    )
    app.on_response_prepare.append(add_response_headers)
    app.add_routes(
        [
            web.get("/", _get_page),
            web.get("/api/config", get_config),
            web.get("/pieces/{color:white|black}-{letter:[pnbrqk]}.svg", _get_piece),
            web.static("/static", STATIC_DIRECTORY),
        ]
    )
    return app


def run_app(app: web.Application, listener: socket.socket) -> None:
    """Serve until SIGINT or SIGTERM."""
    logging.getLogger("aiohttp.server").addFilter(_is_server_fault)
    web.run_app(
        app,
        sock=listener,
        print=None,
        access_log=None,
        handler_cancellation=True,  # A closed tab stops its analysis.
        shutdown_timeout=SHUTDOWN_TIMEOUT_SECONDS,
    )


def _is_server_fault(record: logging.LogRecord) -> bool:
    """aiohttp logs a traceback for malformed HTTP, which the client already gets as a 400."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


async def _get_page(_: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC_DIRECTORY / "index.html")


async def _get_piece(request: web.Request) -> web.Response:
    color, letter = request.match_info["color"], request.match_info["letter"]
    piece = chess.Piece.from_symbol(letter.upper() if color == "white" else letter)
    headers = {
        "Cache-Control": "max-age=86400",
        "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    }
    return web.Response(text=chess.svg.piece(piece), content_type="image/svg+xml", headers=headers)
