"""The server of `oneply play` and the dashboard: its socket, files, origin checks and errors."""

import errno
import logging
import re
import socket
from collections.abc import Mapping
from pathlib import Path

import chess
import chess.svg
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from common.errors import OneplyError, format_validation_error
from oneply.output import print_warning

HOST = "127.0.0.1"
STATIC_DIRECTORY = Path(__file__).with_name("static")
SHUTDOWN_TIMEOUT_SECONDS = 0.5
MAX_REQUEST_BYTES = 1_000_000
# Any port is valid, so that an SSH tunnel works. Any other name may be DNS rebinding.
_HOST_REGEX = re.compile(r"(127\.0\.0\.1|localhost)(:\d{1,5})?", re.IGNORECASE)
_RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def create_app(page_config: Mapping[str, object]) -> web.Application:
    """`page_config["views"]` lists the views that the page shows, the default one first."""

    async def get_config(_: web.Request) -> web.Response:
        return web.json_response(page_config)

    app = web.Application(
        middlewares=[_reject_foreign_request, _convert_errors], client_max_size=MAX_REQUEST_BYTES
    )
    app.on_response_prepare.append(_add_response_headers)
    app.add_routes(
        [
            web.get("/", _get_page),
            web.get("/api/config", get_config),
            web.get("/pieces/{color:white|black}-{letter:[pnbrqk]}.svg", _get_piece),
            web.static("/static", STATIC_DIRECTORY),
        ]
    )
    return app


def open_listener(port: int | None, default_port: int) -> socket.socket:
    """Listen on `port`. If it is None, listen on `default_port`, or on any free port."""
    requested_port = default_port if port is None else port
    try:
        return socket.create_server((HOST, requested_port))
    except OSError as error:
        if error.errno != errno.EADDRINUSE:
            raise OneplyError(f"Cannot listen on port {requested_port}: {error}") from error
        if port is not None:
            raise OneplyError(
                f"Port {port} is already in use. Stop the program that uses it, "
                "or give another port; 0 selects a free one."
            ) from error
    print_warning(f"Port {default_port} is already in use, so the page uses a free port.")
    return socket.create_server((HOST, 0))


def get_url(listener: socket.socket) -> str:
    return f"http://{HOST}:{listener.getsockname()[1]}/"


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


@web.middleware
async def _reject_foreign_request(request: web.Request, handler: Handler) -> web.StreamResponse:
    host = request.headers.get("Host", "")
    if not _HOST_REGEX.fullmatch(host):
        return _build_error_response(403, "The Host header must be 127.0.0.1 or localhost.")
    is_foreign_origin = request.headers.get("Origin", f"http://{host}") != f"http://{host}"
    # A GET from an <img> or a link has no Origin. Only a link to the page itself is allowed.
    is_foreign_site = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
    if is_foreign_origin or (is_foreign_site and request.path != "/"):
        return _build_error_response(403, "Requests from another origin are refused.")
    return await handler(request)


@web.middleware
async def _convert_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPRequestEntityTooLarge:
        return _build_error_response(
            413, f"The request exceeds the limit of {MAX_REQUEST_BYTES:,} bytes."
        )
    except ValidationError as error:
        return _build_error_response(400, f"Invalid request: {format_validation_error(error)}.")
    except OneplyError as error:
        return _build_error_response(400, str(error))


async def _add_response_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _RESPONSE_HEADERS.items():
        response.headers.setdefault(name, value)


def _build_error_response(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)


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
