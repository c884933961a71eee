"""A WebSocket that sends the latest state to every open tab. It accepts no commands."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from aiohttp import web

MAX_MESSAGE_BYTES = 1024


class StateBroadcaster:
    def __init__(self, app: web.Application, get_state: Callable[[], object]) -> None:
        self._get_state = get_state
        self._change_events: dict[web.WebSocketResponse, asyncio.Event] = {}
        app.router.add_get("/api/events", self._serve_subscriber)
        app.on_shutdown.append(self._close_websockets)

    @property
    def has_subscribers(self) -> bool:
        return bool(self._change_events)

    def publish_state(self) -> None:
        """Never blocks: a slow subscriber skips to the latest state."""
        for event in self._change_events.values():
            event.set()

    async def _serve_subscriber(self, request: web.Request) -> web.WebSocketResponse:
        websocket = web.WebSocketResponse(
            max_msg_size=MAX_MESSAGE_BYTES, compress=False, timeout=0.5
        )
        await websocket.prepare(request)
        self._change_events[websocket] = event = asyncio.Event()
        sender = asyncio.create_task(self._send_states(websocket, event))
        try:
            async for _ in websocket:
                pass
        finally:
            sender.cancel()
            del self._change_events[websocket]
        return websocket

    async def _send_states(self, websocket: web.WebSocketResponse, event: asyncio.Event) -> None:
        with suppress(ConnectionError):
            while True:
                event.clear()
                await websocket.send_json(self._get_state())
                await event.wait()

    async def _close_websockets(self, _: web.Application) -> None:
        await asyncio.gather(*(websocket.close() for websocket in self._change_events))
