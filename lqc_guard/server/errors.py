"""Failures, in the shape that OpenAI clients read."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import Response

from lqc_guard.errors import GuardError

Json = dict[str, Any]


def json_response(body: Json, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    # FastAPI's own encoder fails on lone surrogates and infinite log-probabilities, both of which models emit.
    return Response(json.dumps(body), status, headers, "application/json")


class ApiError(GuardError):
    """A failure to report to the client."""

    def __init__(self, status: int, code: str, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers
        kind = "invalid_request_error" if status < 500 else "server_error"
        self.error: Json = {"message": message, "type": kind, "param": None, "code": code}

    def response(self) -> Response:
        return json_response({"error": self.error}, self.status, self.headers)


class UpstreamError(ApiError):
    """A failure of the model behind the proxy."""


def unreadable() -> UpstreamError:
    return UpstreamError(502, "upstream_unreadable", "The upstream's reply does not follow the OpenAI API.")


def reported(body: Any, status: int = 502, headers: Mapping[str, str] | None = None) -> UpstreamError:
    """The upstream's own error. Servers differ in where they put the message."""
    failure = UpstreamError(status, "upstream_error", f"The upstream failed (HTTP {status}).", headers)
    error = (body.get("error") or body) if isinstance(body, dict) else None
    if isinstance(error, str):
        failure.error["message"] = error
    elif isinstance(error, dict):
        failure.error |= {name: error[name] for name in failure.error if isinstance(error.get(name), str | int)}
    return failure
