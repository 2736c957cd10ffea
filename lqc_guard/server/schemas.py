"""Reads requests and the upstream's replies into shapes. Fields that a shape lacks pass through the proxy unread."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from lqc_guard.errors import InputError
from lqc_guard.server.errors import Json, is_error_list, reported, unreadable

Shape = TypeVar("Shape", bound=BaseModel)

_LONGEST_FIELD_NAME = 120


class CheckRequest(BaseModel, extra="forbid"):
    text: str
    history: list[Json] | None = None
    tools: list[Json] | None = None


class GivenEvidence(BaseModel, extra="forbid"):
    evidence: list[str | Json] | str | None = None


class VerifyRequest(GivenEvidence):
    question: str = ""
    answer: str


def loads(data: bytes | str) -> Any:
    """The JSON value, or `None` if there is none."""
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        return None


def read_request(data: bytes, shape: type[Shape]) -> tuple[Json, Shape]:
    if not isinstance(body := loads(data), dict):
        raise InputError("The request body is not a JSON object; send one.")
    try:
        return body, shape.model_validate(body)
    except ValidationError as error:
        # Pydantic's own message quotes the input.
        first = error.errors(include_input=False)[0]
        field = ".".join(map(str, first["loc"]))[:_LONGEST_FIELD_NAME]
        raise InputError(f"The request's field {field} cannot be used: {first['msg']}.") from None


def read_reply(data: bytes | str | Json | None, shape: type[Shape]) -> tuple[Json, Shape]:
    body: Any = loads(data) if isinstance(data, bytes | str) else data
    is_error = isinstance(body, dict) and (body.get("error") or body.get("object") == "error")
    if is_error or is_error_list(body):
        raise reported(body)
    try:
        return body, shape.model_validate(body)
    except ValidationError:
        raise unreadable() from None
