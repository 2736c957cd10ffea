"""Finds the messages in what was sent to a model or a chain, and in what came back."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from lqc_guard.audit.files.cells import first_at, parsed
from lqc_guard.audit.logs.messages import Message, assistant_message, messages_in, user_message
from lqc_guard.errors import InputError

_REQUEST_FIELDS = ("messages", "input", "question", "query", "prompt", "prompts.0", "user_input", "body", "kwargs")
_CHOICE_LISTS = ("choices", "generations.0")
"""Where OpenAI and LangChain list the replies to a request that asked for several."""
_CHOICE_FIELDS = ("message", "text")
_REPLY_FIELDS = ("output", "messages", "message", "answer", "response", "result", "content", "text", "body")
_LANGFUSE_ARGUMENT = "args.0"


class Body(NamedTuple):
    messages: list[Message]
    fields: Mapping[str, Any]
    """What stands beside them, such as the model and the tools."""


def request_in(value: Any) -> Body | None:
    """`None` for plain text, and for data in which no message is found."""
    value = parsed(value)
    if messages := messages_in(value):
        return Body(messages, {})
    if not isinstance(value, dict):
        return None
    for path in (*_REQUEST_FIELDS, _LANGFUSE_ARGUMENT):
        inner = first_at(value, path)
        if isinstance(inner, str) and not messages_in(inner):
            earlier = messages_in(first_at(value, "chat_history", "history")) or []
            return Body([*earlier, user_message(inner)], value)
        if found := request_in(inner):
            return Body(found.messages, {**value, **found.fields})
    return None


def replies_in(value: Any) -> list[Body]:
    """One for each choice, and none for such values. A call that failed raises `InputError`."""
    value = parsed(value)
    if messages := messages_in(value):
        return [Body(messages, value if isinstance(value, dict) else {})]
    match value:
        case [{"type": "text" | "thinking"}, *_]:
            return [Body([assistant_message(value)], {})]
        case dict():
            return [Body(found.messages, {**value, **found.fields}) for found in _replies_among(value)]
    return []


def _replies_among(fields: dict[str, Any]) -> list[Body]:
    choices = parsed(first_at(fields, *_CHOICE_LISTS))
    if isinstance(choices, list):
        by_choice = [_first_replies(choice, _CHOICE_FIELDS) for choice in choices]
        if any(by_choice):  # A choice without text keeps its row.
            return [reply for found in by_choice for reply in found or [Body([assistant_message("")], {})]]
    if found := _first_replies(fields, _REPLY_FIELDS):
        return found
    if cause := first_at(fields, "error.error.message", "error.message", "error"):
        raise InputError(f"The call failed, so there is no answer: {cause!s:.200}")
    return []


def _first_replies(fields: Any, paths: Sequence[str]) -> list[Body]:
    for path in paths:
        inner = first_at(fields, path)
        if isinstance(inner, str) and not messages_in(inner):
            return [Body([assistant_message(inner)], {})]
        if found := replies_in(inner):
            return found
    return []
