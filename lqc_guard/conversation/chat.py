"""Reads OpenAI chat messages and LangChain's, which differ only in their fields' names. LangChain is not imported."""

from collections.abc import Mapping
from typing import Any

from lqc_guard import inputs, limits
from lqc_guard.conversation.content import attachments, blocks_of, content_text, holds_unread
from lqc_guard.conversation.message import Message, Role, ToolCall
from lqc_guard.errors import InputError, LimitError
from lqc_guard.results import Passage

_ROLES = {"human": "user", "ai": "assistant", "developer": "system", "function": "tool"}
_UNKNOWN_CALL = ToolCall(None, None, None)


def field(message: Any, name: str) -> Any:
    """A field of a dict, an object or a (role, content) pair; `None` if it has none."""
    if isinstance(message, tuple | list) and len(message) == 2:
        message = {"role": message[0], "content": message[1]}
    return message.get(name) if isinstance(message, Mapping) else getattr(message, name, None)


def role_of(message: Any) -> str:
    """One of `Role`, or whatever else the message calls itself."""
    role = _stated_role(message)
    return "note" if role in ("user", "assistant") and _written_by(message) else role


def _stated_role(message: Any) -> str:
    role = field(message, "role") or field(message, "type")
    if not isinstance(role, str):
        raise InputError(
            f"A message of type {type(message).__name__} has no role; pass role/content dicts or messages."
        )
    role = role.removesuffix("MessageChunk").lower()
    return _ROLES.get(role, role)


def _written_by(message: Any) -> Any:
    """LangChain's middleware signs what it writes in the user's or the assistant's role."""
    return field(field(message, "additional_kwargs"), "lc_source")


def read_messages(messages: inputs.Messages) -> list[Message]:
    read: list[Message] = []
    size = 0
    calls: dict[str | None, ToolCall] = {}  # Some servers repeat ids, so the latest call of an id counts.
    for raw in inputs.listed(messages, "history"):
        for message in _read(raw, calls):
            if (size := size + len(message.text)) > limits.HISTORY:
                raise LimitError("history", size, limits.HISTORY)
            calls |= {call.id: call for call in message.calls}
            read.append(message)
    return read


def _read(raw: Any, calls: Mapping[str | None, ToolCall]) -> list[Message]:
    role = role_of(raw)
    if role == "assistant":
        text = _text(raw, separator="")  # as offsets count it
        return [Message("assistant", text, calls=_calls(raw), has_unseen_evidence=_shows_more(raw))]
    if role == "tool":
        return [_tool_result(raw, calls)]
    if role == "note":
        given = _given(raw, source=_written_by(raw)) if _stated_role(raw) == "user" else ()
        return [_message("note", raw, given)]
    if role == "system":
        return [_message("system", raw, _given(raw, role="system"))]
    return _read_user(raw, calls) if role == "user" else []


def _read_user(raw: Any, calls: Mapping[str | None, ToolCall]) -> list[Message]:
    """Anthropic's tool results come as blocks of a user message, which then need not start a turn."""
    blocks = blocks_of(field(raw, "content"))
    results = [_tool_result(block, calls) for block in blocks if block.get("type") == "tool_result"]
    if results and len(results) == len(blocks):
        return results
    return [*results, _message("user", raw, _given(raw, role="user"))]


def _message(role: Role, raw: Any, passages: tuple[Passage, ...]) -> Message:
    return Message(role, _text(raw), passages, has_unseen_evidence=_shows_more(raw))


def _shows_more(raw: Any) -> bool:
    return holds_unread(field(raw, "content"))


def _text(raw: Any, separator: str = "\n") -> str:
    return inputs.checked_text(content_text(field(raw, "content"), separator), "history", limits.HISTORY)


def _given(raw: Any, **origin: Any) -> tuple[Passage, ...]:
    """A message's attachments, then its own words."""
    text = _text(raw)
    words = [inputs.passage(text, **origin)] if text.strip() else []
    return (*attachments(field(raw, "content")), *words)


def _calls(raw: Any) -> tuple[ToolCall, ...]:
    calls = inputs.listed(field(raw, "tool_calls") or (), "field tool_calls")
    calls += inputs.listed(field(raw, "invalid_tool_calls") or (), "field invalid_tool_calls")
    calls += [block for block in blocks_of(field(raw, "content")) if block.get("type") == "tool_use"]
    if legacy_call := field(raw, "function_call"):
        calls.append(legacy_call)
    return tuple(map(_call, calls))


def _call(raw: Any) -> ToolCall:
    function = field(raw, "function") or raw
    given = (field(function, name) for name in ("arguments", "args", "input"))
    arguments = next((inputs.as_text(value) for value in given if value is not None), None)
    return ToolCall(_label(field(raw, "id")), _label(field(function, "name")), arguments)


def _label(value: object) -> str | None:
    return None if value is None else str(value)


def _tool_result(raw: Any, calls: Mapping[str | None, ToolCall]) -> Message:
    call = calls.get(_label(field(raw, "tool_call_id") or field(raw, "tool_use_id")), _UNKNOWN_CALL)
    passages = tool_passages(raw, field(raw, "name") or call.name, call.arguments)
    return Message("tool", passages=passages, has_unseen_evidence=_shows_more(raw))


def tool_passages(result: Any, tool: str | None, arguments: str | None) -> tuple[Passage, ...]:
    """What a tool message holds. It is at least one passage, since the call and an empty result are evidence too."""
    # A retriever tool's text only joins its documents, which also know their sources.
    found = inputs.passages(inputs.documents_in(field(result, "artifact")))
    if not found:
        found = list(_given(result)) or [Passage(text="")]
    failed = field(result, "status") in ("error", "failed") or field(result, "is_error") is True
    origin = {"role": "tool", "tool": tool, "arguments": arguments, "failed": failed}
    return tuple(inputs.passage(part.text, source=part.source or tool, title=part.title, **origin) for part in found)
