"""Faults that replace or wrap the local server's handling of a request."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Literal

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.local_server.users import Json

type Fault = Callable[[web.Request, Handler], Awaitable[web.StreamResponse]]


def make_error_response(status: int, body: Json | str = "<html>Bad Gateway</html>") -> Fault:
    async def send_response(_request: web.Request, _handler: Handler) -> web.StreamResponse:
        if isinstance(body, dict):
            return web.json_response(body, status=status)
        return web.Response(status=status, text=body)

    return send_response


def make_broken_stream(text: str, final_action: Literal["stall", "reset", "close"]) -> Fault:
    async def send_stream(request: web.Request, handler: Handler) -> web.StreamResponse:
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(text.encode())
        if final_action == "stall":
            await stall_request(request, handler)
        elif final_action == "reset":
            await reset_connection(request, handler)
        return response

    return send_stream


def make_slow_response(
    part: Literal["headers", "body"], *, is_handled: bool, seconds_per_byte: float = 1
) -> Fault:
    """Send `part` one byte at a time, so that no read timeout expires, and never finish it."""

    async def send_slowly(request: web.Request, handler: Handler) -> web.StreamResponse:
        if is_handled:
            await handler(request)
        data = b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n"
        data += b"X-Padding: " if part == "headers" else b"\r\n"
        while request.transport:
            request.transport.write(data)
            data = b" "
            await asyncio.sleep(seconds_per_byte)
        return web.Response()

    return send_slowly


async def handle_normally(request: web.Request, handler: Handler) -> web.StreamResponse:
    return await handler(request)


async def stall_request(_request: web.Request, _handler: Handler) -> web.StreamResponse:
    """The server cancels this when the client disconnects."""
    return await asyncio.Future[web.StreamResponse]()


async def reset_connection(request: web.Request, _handler: Handler) -> web.StreamResponse:
    if request.transport:
        request.transport.abort()
    return web.Response()


async def reset_after_handling(request: web.Request, handler: Handler) -> web.StreamResponse:
    await handler(request)
    return await reset_connection(request, handler)
