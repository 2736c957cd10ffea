"""Who may use the server: the Host, Origin and token checks."""

import hmac
from collections.abc import Iterable
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Request
from starlette.types import Scope

from lqc_guard.server.errors import ApiError


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _host_name(authority: str) -> str:
    """The name without its port; empty if this is no plain `host:port`."""
    try:
        parts = urlsplit(f"//{authority}")
    except ValueError:
        return ""
    if parts.netloc != authority or "@" in authority:
        return ""
    return parts.hostname or ""


def own_path(scope: Scope) -> str:
    """A request's path, less any prefix that the application is mounted under."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))


def _keys(request: Request) -> list[str]:
    """Where OpenAI's, Anthropic's and Azure's clients send an API key."""
    scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
    plain = [request.headers.get(name, "") for name in ("x-api-key", "api-key")]
    return [bearer, *plain] if scheme.lower() == "bearer" else plain


def _has_foreign_origin(request: Request, host: str) -> bool:
    origin = request.headers.get("origin")
    return origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}")


def _is_from_another_site(request: Request) -> bool:
    """A browser says so even where it sends no Origin, as for a link or an image."""
    return request.headers.get("sec-fetch-site") in ("cross-site", "same-site")


class Access:
    def __init__(self, token: str | None, allowed_hosts: Iterable[str]) -> None:
        self._token = token.encode() if token else None
        self._hosts = {_host_name(host) or host for host in allowed_hosts}

    def check(self, request: Request) -> None:
        host, path = request.headers.get("host", "").lower(), own_path(request.scope)
        is_public = path in ("/", "/health") or path.startswith("/static/")
        # A page can reach a loopback server by pointing its own domain at it, but it cannot hide that domain.
        if not self._is_own_host(request, _host_name(host)):
            raise ApiError(403, "foreign_host", "The Host header is not this server's; add it with --allow-host.")
        if _has_foreign_origin(request, host) or (not is_public and _is_from_another_site(request)):
            raise ApiError(403, "cross_site", "Pages of other sites may not call this server; call it from a backend.")
        if not is_public and not self._is_authorised(request):
            message = "The token is missing or wrong; send LQC_GUARD_TOKEN as the API key."
            raise ApiError(401, "invalid_api_key", message, {"www-authenticate": "Bearer"})

    def _is_own_host(self, request: Request, name: str) -> bool:
        own_address, _ = request.scope.get("server") or (None, None)
        return is_loopback(name) or name == own_address or name in self._hosts

    def _is_authorised(self, request: Request) -> bool:
        if not self._token:
            return True
        return any(hmac.compare_digest(key.encode("latin-1"), self._token) for key in _keys(request))
