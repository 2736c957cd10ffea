"""What surrounds every request: access, admission, the body limit, dropped clients and unexpected errors."""

import asyncio
import logging
import time
import traceback
from collections.abc import Collection
from contextlib import aclosing
from dataclasses import dataclass

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from lqc_guard.errors import GuardError, InputError, LimitError
from lqc_guard.server.access import Access, own_path
from lqc_guard.server.errors import ApiError, UpstreamError
from lqc_guard.server.metrics import Metrics

BODY_SECONDS = 60.0
"""How long a client may take to send its body, or leave ours unread."""
_CLIENT_LEFT = 499  # As nginx records it.
_HEADERS = [
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"),
    (b"referrer-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
]

_log = logging.getLogger("lqc_guard.server")


def _api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, LimitError):
        return ApiError(413, "too_large", str(error))
    if isinstance(error, InputError):
        return ApiError(400, "invalid_request", str(error))
    if isinstance(error, GuardError):
        return ApiError(503, "guard_unavailable", str(error))
    # The exception's message could quote a key or a user, so the log has only its type and where it arose.
    _log.error("A request raised %s.\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return ApiError(500, "internal_error", "The server failed; its log says where.")


@dataclass
class Gate:
    """ASGI middleware. Only requests to `api_paths` count towards `max_requests`, so health checks pass under load."""

    app: ASGIApp
    access: Access
    metrics: Metrics
    api_paths: Collection[str]
    max_requests: int
    max_body_bytes: int
    _active: int = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return
        path = own_path(scope)
        began, status = time.perf_counter(), None

        async def respond(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, message = message["status"], {**message, "headers": [*message["headers"], *_HEADERS]}
            await send(message)

        request = Request(scope, receive)
        try:
            self.access.check(request)
            await (self._admit(request, respond) if path in self.api_paths else self.app(scope, receive, respond))
        except ClientDisconnect:
            pass
        except (Exception, asyncio.CancelledError) as error:
            # Only a shutdown that has waited long enough cancels a request from outside.
            stopping = ApiError(503, "shutting_down", "The server is shutting down; try again.")
            failure = _api_error(error) if isinstance(error, Exception) else stopping
            if isinstance(failure, UpstreamError):
                self.metrics.count_failure(failure)
            # A response that has begun is left unfinished, which clients report as an error.
            if status is None:
                await failure.response(request)(scope, receive, respond)
        finally:
            label = path if path in self.api_paths else "other"
            self.metrics.count_request(label, status or _CLIENT_LEFT, time.perf_counter() - began)

    async def _admit(self, request: Request, send: Send) -> None:
        if self._active >= self.max_requests:
            message = f"The server is busy with {self.max_requests} requests; try again, or raise --max-requests."
            raise ApiError(503, "overloaded", message, {"retry-after": "1"})
        self._active += 1
        try:
            with self.metrics.in_flight.track_inprogress():
                await self._while_connected(request, await self._body(request), send)
        finally:
            self._active -= 1

    async def _body(self, request: Request) -> bytes:
        declared, body = request.headers.get("content-length", ""), bytearray()
        self._within_limit(int(declared) if declared.isdecimal() else 0)
        try:
            async with asyncio.timeout(BODY_SECONDS), aclosing(request.stream()) as pieces:
                async for piece in pieces:
                    body += piece
                    self._within_limit(len(body))
        except TimeoutError:
            raise ApiError(408, "slow_request", f"The request body took over {BODY_SECONDS:g} seconds.") from None
        return bytes(body)

    def _within_limit(self, size: int) -> None:
        if size > self.max_body_bytes:
            message = f"The request body is over {self.max_body_bytes:,} bytes; shorten it, or raise --max-body-mb."
            raise ApiError(413, "too_large", message)

    async def _while_connected(self, request: Request, body: bytes, send: Send) -> None:
        """Stop the work if the client leaves, which frees its place and stops the upstream generating."""
        inbox: asyncio.Queue[Message] = asyncio.Queue()
        inbox.put_nowait({"type": "http.request", "body": body})
        answered = False

        async def respond(message: Message) -> None:
            nonlocal answered
            answered = message["type"] == "http.response.body" and not message.get("more_body")
            try:
                async with asyncio.timeout(BODY_SECONDS):
                    await send(message)
            except TimeoutError:
                raise ClientDisconnect from None

        work = asyncio.ensure_future(self.app(request.scope, inbox.get, respond))
        leaving = asyncio.ensure_future(request.receive())
        try:
            await asyncio.wait([work, leaving], return_when=asyncio.FIRST_COMPLETED)
        finally:
            leaving.cancel()
            # Servers also report a disconnect once the response is whole, when the work may still be tidying up.
            if not answered:
                work.cancel()
            if not work.done():
                await asyncio.wait([work])
        if not work.cancelled():
            work.result()
