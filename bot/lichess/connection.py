"""One HTTP connection to Lichess with its own worker thread, which the dispatcher can abort."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import berserk
import requests
from requests.adapters import HTTPAdapter

from bot.concurrency import Worker
from bot.lichess.conventions import is_loopback


class Connection:
    """Only `worker` may use `api` and `requestor`: a requests session is not thread-safe."""

    def __init__(self, url: str, token: str, user_agent: str, socket_timeout: float) -> None:
        self._session = _Session(url, token, socket_timeout)
        self._session.headers["User-Agent"] = user_agent
        self.api = berserk.Client(self._session, url)
        self.requestor = berserk.Requestor(self._session, url, berserk.JSON)
        self.worker = Worker("http")
        self.is_closed = False

    def set_response_callback(self, callback: Callable[[], None]) -> None:
        """The worker calls `callback` when the headers of a successful response arrive."""
        self._session.response_callback = callback

    def close(self) -> None:
        """Interrupt any request in progress, release the socket and end the worker."""
        if not self.is_closed:
            self.is_closed = True
            self._session.adapter.abort()
            self.worker.submit(self._session.adapter.close)
            self.worker.close()


class _Session(berserk.TokenSession):
    def __init__(self, url: str, token: str, socket_timeout: float) -> None:
        super().__init__(token)
        self._socket_timeout = socket_timeout
        self.response_callback: Callable[[], None] | None = None
        self._empty_post: requests.PreparedRequest | None = None
        # With trust_env, requests scans the environment for every move and lets a .netrc file
        # replace the token.
        self.trust_env = False
        self.proxies = {} if is_loopback(url) else requests.utils.get_environ_proxies(url)
        self.verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
        self.adapter = _AbortableAdapter()
        self.mount("http://", self.adapter)
        self.mount("https://", self.adapter)

    def request(self, method: Any, url: Any, **options: Any) -> requests.Response:  # type: ignore[override]
        if params := options.get("params"):  # berserk would send booleans as "True" and "False".
            options["params"] = {
                key: str(value).lower() if isinstance(value, bool) else value
                for key, value in params.items()
            }
        if method == "POST" and not any(options.get(key) for key in ("params", "data", "json")):
            response = self._send_empty_post(url, options["headers"])
        else:
            response = super().request(method, url, timeout=self._socket_timeout, **options)
        if response.ok and self.response_callback:
            self.response_callback()
        return response

    def _send_empty_post(self, url: str, headers: dict[str, str]) -> requests.Response:
        """Moves take this path. Preparing each one from scratch would add about 0.25 ms."""
        if not self._empty_post:
            self._empty_post = self.prepare_request(requests.Request("POST", url, headers))
        self._empty_post.url = url
        return self.send(self._empty_post, timeout=self._socket_timeout, proxies=self.proxies)


class _AbortableAdapter(HTTPAdapter):
    """The timeout of requests applies to each read, so a total deadline needs the socket."""

    def __init__(self) -> None:
        super().__init__()
        self._origin: list[str] = []
        self._pool: Any = None
        self._http_connection: Any = None
        self._response: requests.Response | None = None
        self._is_aborted = False

    def get_connection_with_tls_context(self, request: Any, *arguments: Any, **options: Any) -> Any:
        if (origin := request.url.split("/", 3)[:3]) != self._origin:  # Only a redirect changes it.
            pool: Any = super().get_connection_with_tls_context(request, *arguments, **options)
            self._origin, self._pool, connection_class = origin, pool, type(pool).ConnectionCls

            def create_connection(**parameters: Any) -> Any:
                self._http_connection = connection_class(**parameters)
                return self._http_connection

            pool.ConnectionCls = create_connection
        return self._pool

    def send(self, *arguments: Any, **options: Any) -> requests.Response:
        if not self._is_aborted:
            self._response = super().send(*arguments, **options)
        if self._is_aborted or self._response is None:  # `abort` may have preceded the socket.
            raise requests.ConnectionError("the request was aborted")
        return self._response

    def abort(self) -> None:
        """Wake a thread that is blocked on the socket."""
        self._is_aborted = True
        with suppress(AttributeError, OSError):
            self._http_connection.sock.shutdown(socket.SHUT_RDWR)
        if self._response is not None:  # After "Connection: close", it owns the socket.
            with suppress(AttributeError, OSError, RuntimeError, ValueError):
                self._response.raw.shutdown()

    def close(self) -> None:
        for resource in (self._response, self._http_connection):
            if resource is not None:
                resource.close()
        super().close()
