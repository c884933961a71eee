"""The listening socket, which is bound before the network is loaded."""

import errno
import socket

from common.errors import OneplyError
from oneply.output import print_warning

HOST = "127.0.0.1"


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
