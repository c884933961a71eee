"""What applies to every request: the same-origin checks, the size limit and error responses."""

import re

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from common.errors import OneplyError, format_validation_error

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


@web.middleware
async def reject_foreign_request(request: web.Request, handler: Handler) -> web.StreamResponse:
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
async def convert_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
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


async def add_response_headers(_: web.Request, response: web.StreamResponse) -> None:
    for name, value in _RESPONSE_HEADERS.items():
        response.headers.setdefault(name, value)


def _build_error_response(status: int, message: str) -> web.Response:
    return web.json_response({"error": message}, status=status)
