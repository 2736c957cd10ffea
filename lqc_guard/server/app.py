"""The ASGI application."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from lqc_guard.errors import InputError
from lqc_guard.guard import Guard
from lqc_guard.options import require_positive
from lqc_guard.recording.labels import fault_in
from lqc_guard.server import defaults
from lqc_guard.server.access import Access
from lqc_guard.server.errors import ApiError, json_response
from lqc_guard.server.gate import Gate
from lqc_guard.server.metrics import Metrics
from lqc_guard.server.proxy import PASSED_THROUGH, PROTOCOLS, Proxy
from lqc_guard.server.schemas import CheckRequest, VerifyRequest, read_request
from lqc_guard.server.upstream import Upstream

_STATIC = Path(__file__).parent / "static"
_BYTES_PER_MB = 2**20
_Endpoint = Callable[[Request], Awaitable[Response]]


def create_app(
    guard: Guard,
    upstream_url: str | None = None,
    *,
    upstream_key: str | None = None,
    token: str | None = None,
    allowed_hosts: Iterable[str] = (),
    upstream_timeout: float = defaults.UPSTREAM_TIMEOUT,
    max_requests: int = defaults.MAX_REQUESTS,
    max_body_mb: float = defaults.MAX_BODY_MB,
) -> FastAPI:
    """The server, for any ASGI host.

    Example:
        uvicorn.run(create_app(Guard(), "http://127.0.0.1:11434/v1"))

    Args:
        upstream_url: The base URL of the model's API. Without one, there is no proxy.
        upstream_key: That API's key. With neither this nor a token, each client's own key is passed on.
        token: What clients must send as their API key.
        allowed_hosts: Host names to answer to, besides loopback and the server's own address.
        upstream_timeout: The seconds for which the upstream may be silent.
        max_requests: The most API requests in progress; further ones get 503.
    """
    require_positive("upstream_timeout", upstream_timeout)
    require_positive("max_requests", max_requests)
    require_positive("max_body_mb", max_body_mb)
    _require_header_value("upstream key", upstream_key)
    _require_header_value("token", token)
    metrics, proxy = Metrics(), None
    if upstream_url is not None:
        upstream = Upstream(upstream_url, key=upstream_key, forwards_credentials=not token, timeout=upstream_timeout)
        proxy = Proxy(guard, upstream, metrics)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        if proxy:
            await proxy.upstream.aclose()

    async def check(request: Request) -> Response:
        _, asked = read_request(await request.body(), CheckRequest)
        decision = await guard.acheck(asked.text, asked.history, asked.tools)
        metrics.count_query(decision)
        return json_response(decision.model_dump(mode="json"))

    async def verify(request: Request) -> Response:
        _, asked = read_request(await request.body(), VerifyRequest)
        verification = await guard.averify(asked.question, asked.answer, asked.evidence)
        metrics.count_answer(verification, fault_in(verification))
        return json_response(verification.model_dump(mode="json"))

    async def health() -> Response:
        return json_response({"status": "ok", "proxy": proxy is not None, "needs_token": bool(token)})

    api: dict[str, tuple[str, _Endpoint]] = {"/v1/check": ("POST", check), "/v1/verify": ("POST", verify)}
    for protocol in PROTOCOLS:
        api[f"/v1/{protocol.path}"] = ("POST", partial(proxy.answer, protocol) if proxy else _no_upstream)
    for path, method in PASSED_THROUGH.items():
        api[f"/v1/{path}"] = (method, partial(proxy.pass_through, path) if proxy else _no_upstream)

    async def no_such_endpoint(request: Request, error: HTTPException) -> Response:
        endpoints = ", ".join(f"{method} {path}" for path, (method, _) in api.items())
        message = f"{error.detail}. This server has {endpoints}."
        return ApiError(error.status_code, "unknown_endpoint", message, error.headers).response(request)

    # FastAPI's API pages load from a CDN, and its telemetry records exception messages, which can quote users.
    app = FastAPI(lifespan=lifespan, openapi_url=None, telemetry={"logs": False})
    for path, (method, endpoint) in api.items():
        app.add_route(path, endpoint, [method])
    app.add_api_route("/health", health, methods=["GET", "HEAD"])
    app.add_api_route("/metrics", metrics.report)
    app.add_api_route("/", _page, methods=["GET", "HEAD"])
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.exception_handler(HTTPException)(no_such_endpoint)
    max_body_bytes = int(max_body_mb * _BYTES_PER_MB)
    app.add_middleware(Gate, Access(token, allowed_hosts), metrics, set(api), max_requests, max_body_bytes)
    return app


def _require_header_value(name: str, secret: str | None) -> None:
    if not all("!" <= character <= "~" for character in secret or ""):
        raise InputError(f"The {name} cannot go in an HTTP header; use ASCII, without spaces or line breaks.")


async def _page() -> Response:
    return FileResponse(_STATIC / "index.html")


async def _no_upstream(_: Request) -> Response:
    raise ApiError(404, "no_upstream", "This server has no model behind it; start it with --upstream URL.")
