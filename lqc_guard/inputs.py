"""Checks what callers pass, and reads evidence into passages. LangChain's types are read by their shape."""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from lqc_guard import limits
from lqc_guard.errors import InputError, LimitError
from lqc_guard.results import Passage

Messages = Iterable[Any]
"""LangChain messages, role/content dicts, or (role, content) pairs."""
Tools = Iterable[Any]
"""OpenAI function schemas, or LangChain tools."""
Evidence = str | Iterable[Any] | None
"""Strings, LangChain Documents, Passages, dicts with a Passage's fields, or other dicts (read as JSON)."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_LABELS = ("source", "title", "tool", "arguments")


def checked_text(value: object, what: str, limit: int) -> str:
    """The text, with any lone surrogate replaced by one U+FFFD so that offsets still hold."""
    if not isinstance(value, str):
        raise InputError(f"The {what} is of type {type(value).__name__}; pass a string.")
    if len(value) > limit:
        raise LimitError(what, len(value), limit)
    return str(value) if value.isascii() else _SURROGATE.sub("\ufffd", value)


def listed(values: Any, what: str) -> list[Any]:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable) or hasattr(values, "model_dump"):
        raise InputError(f"The {what} is of type {type(values).__name__}; pass a list.")
    return list(values)


def batch_rows(required: Mapping[str, Any], optional: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    """The arguments of each call in a batch, from a list for each parameter. An optional list may be `None`."""
    given = {**required, **{name: values for name, values in optional.items() if values is not None}}
    columns = {name: listed(values, f"batch of {name}") for name, values in given.items()}
    if len(set(map(len, columns.values()))) > 1:
        sizes = ", ".join(f"{len(values)} {name}" for name, values in columns.items())
        raise InputError(f"The batch has {sizes}; pass lists of one length.")
    return list(zip(*columns.values()))


def as_text(data: object) -> str:
    """A string as it is, and other data as JSON."""
    if isinstance(data, str):
        return data
    try:
        return json.dumps(data, ensure_ascii=False, default=str)
    except (RecursionError, TypeError, ValueError):
        raise InputError(
            "The evidence is nested too deeply, holds itself, or has keys that JSON does not allow; pass it as text."
        ) from None


def documents_in(value: object) -> list[Any]:
    """The LangChain Documents in a list, or the one that it is."""
    values = value if isinstance(value, list | tuple) else [value]
    return [item for item in values if hasattr(item, "page_content")]


def passage(text: object, **origin: Any) -> Passage:
    """A passage whose text and labels are safe to tokenise and to store. A label of any type is read as text."""
    for name in _LABELS:
        if origin.get(name) is not None:
            origin[name] = checked_text(str(origin[name]), "evidence", limits.EVIDENCE)
    return Passage(text=checked_text(text, "evidence", limits.EVIDENCE), **origin)


def passages(evidence: Evidence) -> list[Passage]:
    """The passages that hold any text, or stand for a tool call. One passage need not come in a list."""
    if evidence is None:
        return []
    alone = isinstance(evidence, str | dict | Passage) or hasattr(evidence, "page_content")
    items = [evidence] if alone else listed(evidence, "evidence")
    found, size = [], 0
    for item in map(_read_passage, items):
        if (size := size + len(item.text)) > limits.EVIDENCE:
            raise LimitError("evidence", size, limits.EVIDENCE)
        if item.text.strip() or item.role == "tool":
            found.append(item)
    return found


def _read_passage(item: Any) -> Passage:
    if isinstance(item, Passage):
        return passage(**dict(item))
    if hasattr(item, "page_content"):
        return _labelled(item.page_content, item.metadata)
    return _from_dict(item) if isinstance(item, dict) else passage(item)


def _from_dict(item: dict[Any, Any]) -> Passage:
    if not isinstance(item.get("text"), str):
        return passage(as_text(item))
    if item.keys() <= Passage.model_fields.keys():
        with suppress(ValidationError):
            return passage(**item)
    return _labelled(as_text(item), item)  # Its other fields may hold facts too.


def _labelled(text: object, metadata: Mapping[str, Any]) -> Passage:
    return passage(text, source=metadata.get("source") or metadata.get("url"), title=metadata.get("title"))
