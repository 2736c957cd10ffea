"""Writes a conversation as chat messages, which read back to the same evidence."""

from collections.abc import Iterable, Iterator
from typing import Any

from lqc_guard.conversation import Conversation, Message
from lqc_guard.results import Passage

Json = dict[str, Any]
CallIds = dict[tuple[str | None, str | None], str | None]
"""By the tool's name and arguments, which is all that a result keeps of its call."""


def transcript(conversation: Conversation, question: str, answer: str) -> list[Json]:
    """It ends with the delivered answer. `question` stands in for a conversation that the guard was not given."""
    messages = list(conversation.messages) or [Message("user", question)]
    while messages and messages[-1].role in ("assistant", "note") and not messages[-1].passages:
        messages.pop()  # A host's state can already hold the draft, which may since have been rejected.
    return [*_written(messages), {"role": "assistant", "content": answer}]


def _written(messages: Iterable[Message]) -> Iterator[Json]:
    call_ids: CallIds = {}
    for message in messages:
        call_ids |= {(call.name, call.arguments): call.id for call in message.calls}
        if message.role == "assistant":
            yield _assistant_message(message)
        elif message.role == "tool":
            yield _tool_message(message, call_ids)
        elif message.role != "note":
            yield {"role": message.role, "content": _content(message)}
        elif message.passages:
            mark = {"lc_source": message.passages[-1].source or message.role}
            yield {"role": "user", "content": message.text, "additional_kwargs": mark}


def _assistant_message(message: Message) -> Json:
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in message.calls
    ]
    return {"role": "assistant", "content": message.text} | ({"tool_calls": calls} if calls else {})


def _tool_message(message: Message, call_ids: CallIds) -> Json:
    first = message.passages[0] if message.passages else Passage(text="")
    is_plain = len(message.passages) <= 1 and first.source == first.tool and not first.title
    return {
        "role": "tool",
        "tool_call_id": call_ids.get((first.tool, first.arguments)),
        "name": first.tool,
        "content": first.text if is_plain else list(map(_document, message.passages)),
        "status": "error" if first.failed else "success",
    }


def _content(message: Message) -> str | list[Json]:
    attached = [_document(passage) for passage in message.passages if passage.role is None]
    return [*attached, {"type": "text", "text": message.text}] if attached else message.text


def _document(passage: Passage) -> Json:
    content = [{"type": "text", "text": passage.text}]
    return {"type": "search_result", "source": passage.source, "title": passage.title, "content": content}
