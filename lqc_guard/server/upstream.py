"""Calls to the model behind the proxy."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager
from typing import NamedTuple

import httpx

from lqc_guard.errors import InputError
from lqc_guard.network import client_for
from lqc_guard.server.errors import Json, UpstreamError, reported, unreadable
from lqc_guard.server.schemas import loads

MAX_REPLY_BYTES = 128 * 2**20
_CONNECT_TIMEOUT = 10.0
_IDLE_CONNECTIONS = 20
_SHORTEST_SECRET = 8
"""Clients of keyless servers send a placeholder such as "x", and blanking that would garble a message."""
_KEY_HEADERS = ("x-api-key", "api-key")
_CREDENTIALS = ("authorization", *_KEY_HEADERS, "openai-organization", "openai-project")
_KEY_PARAMETERS = ("key", "api_key", "api-key")
_FORWARDED = (
    *("anthropic-version", "anthropic-beta", "openai-beta", "api-version"),
    *("traceparent", "tracestate", "x-request-id", "x-client-request-id"),
    *("x-title", "http-referer"),
)
_RETURNED = ("retry-after", "x-ratelimit-", "anthropic-ratelimit-", "x-request-id", "request-id", "x-should-retry")


class Reply(NamedTuple):
    """A successful response whose body is still arriving."""

    headers: dict[str, str]
    streams: bool
    body: AsyncIterator[bytes]

    async def read(self) -> bytes:
        return b"".join([piece async for piece in self.body])


@contextmanager
def _network_failures() -> Iterator[None]:
    """Httpx's messages can quote the URL and headers, so only the kind of failure is repeated."""
    try:
        yield
    except httpx.TimeoutException:
        message = "The upstream fell silent; try again, or raise --upstream-timeout."
        raise UpstreamError(504, "upstream_timeout", message) from None
    except httpx.HTTPError as error:
        message = f"The connection to the upstream failed ({type(error).__name__}); check that it is running."
        raise UpstreamError(502, "upstream_connection", message) from None


async def _body(response: httpx.Response) -> AsyncGenerator[bytes]:
    size = 0
    with _network_failures():
        async for piece in response.aiter_bytes():
            if (size := size + len(piece)) > MAX_REPLY_BYTES:
                raise UpstreamError(502, "upstream_too_large", f"The upstream sent over {MAX_REPLY_BYTES:,} bytes.")
            yield piece


def _returned(headers: httpx.Headers) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.startswith(_RETURNED) and value.isascii()}


def _base_url(url: str) -> httpx.URL:
    try:
        if (parsed := httpx.URL(url)).scheme in ("http", "https") and parsed.host:
            return parsed
    except httpx.InvalidURL:
        pass
    raise InputError("The upstream is not an HTTP URL; pass a base URL such as http://127.0.0.1:11434/v1.")


class Upstream:
    """The API of the model behind the proxy.

    Args:
        key: Sent in place of the client's credentials.
        forwards_credentials: Whether, without a key, the client's own are passed on.
    """

    def __init__(self, url: str, *, key: str | None, forwards_credentials: bool, timeout: float) -> None:
        self._url, self._key, self._forwards = _base_url(url), key, forwards_credentials
        self._client = client_for(
            self._url,
            httpx.AsyncClient,
            timeout=httpx.Timeout(timeout, connect=min(timeout, _CONNECT_TIMEOUT)),
            # Admission already bounds the number of connections.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=_IDLE_CONNECTIONS),
        )

    async def aclose(self) -> None:
        await self._client.aclose()

    @asynccontextmanager
    async def call(
        self, path: str, client_headers: Mapping[str, str], body: Json | None = None, query: str = ""
    ) -> AsyncIterator[Reply]:
        """GET, or POST the body. Any failure, also one while the reply is read, raises `UpstreamError`."""
        credentials = self._credentials(client_headers)
        forwarded = {name: client_headers[name] for name in _FORWARDED if name in client_headers}
        # Not built by the client, which would send one user's cookies with the next user's request.
        request = httpx.Request(
            "GET" if body is None else "POST",
            self._address(path, query),
            headers=httpx.Headers({"content-type": "application/json", **forwarded, **credentials}, encoding="latin-1"),
            content=None if body is None else json.dumps(body),
        )
        with _network_failures():
            response = await self._client.send(request, stream=True)
        try:
            async with aclosing(response), aclosing(_body(response)) as pieces:
                streams = "text/event-stream" in response.headers.get("content-type", "")
                reply = Reply(_returned(response.headers), streams, pieces)
                if not response.is_success:
                    raise await self._failure(response.status_code, reply)
                yield reply
        except UpstreamError as failure:
            failure.error = _without_secrets(failure.error, credentials)
            raise

    def _address(self, path: str, query: str) -> httpx.URL:
        """The upstream URL's own parameters win over the client's. A key in a URL could be the server's token."""
        given = [(name, value) for name, value in httpx.QueryParams(query).multi_items() if name not in _KEY_PARAMETERS]
        parameters = httpx.QueryParams(tuple(given)).merge(self._url.params)
        return self._url.copy_with(path=f"{self._url.path.rstrip('/')}/{path}", params=parameters)

    def _credentials(self, client_headers: Mapping[str, str]) -> dict[str, str]:
        if self._key:  # It goes in the header that the client chose, since the upstream speaks the client's protocol.
            header = next((name for name in _KEY_HEADERS if name in client_headers), None)
            return {header: self._key} if header else {"authorization": f"Bearer {self._key}"}
        return {name: client_headers[name] for name in _CREDENTIALS if self._forwards and name in client_headers}

    async def _failure(self, status: int, reply: Reply) -> UpstreamError:
        if status == 401 and (self._key or not self._forwards):
            # The client's token is not at fault, and such replies tend to quote part of the key.
            message = "The upstream refused the server's key; set LQC_GUARD_UPSTREAM_KEY to a valid one."
            return UpstreamError(502, "upstream_key", message, {"x-should-retry": "false"})
        if status < 400:
            return UpstreamError(502, "upstream_redirect", "The upstream redirects; pass its final URL as --upstream.")
        return reported(loads(await reply.read()), status, reply.headers)


def _without_secrets(error: Json, credentials: Mapping[str, str]) -> Json:
    text = json.dumps(error)
    for secret in (value.removeprefix("Bearer ") for value in credentials.values()):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(json.dumps(secret).strip('"'), "[key]")
    return loads(text) or unreadable().error
