"""Runs the application on a socket until it is told to stop."""

import signal
import socket
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from lqc_guard.errors import InputError

_SHUTDOWN_SECONDS = 10


def bind(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise InputError(f"Cannot listen on {host} port {port} ({error}); pass another --host or --port.") from error
    # Connections inherit this. Asyncio sets it only on sockets of its own, and without it small replies wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def server_for(app: ASGIApp) -> uvicorn.Server:
    # An access log would record query strings, where careless clients put keys.
    return uvicorn.Server(
        uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=_SHUTDOWN_SECONDS)
    )


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Return after SIGINT or SIGTERM, once the requests in progress have had time to finish."""
    # Uvicorn raises the signal again when it has stopped, and SIGTERM's default would make that a failed exit.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt):
        server_for(app).run([listener])
