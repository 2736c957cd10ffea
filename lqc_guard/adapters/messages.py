"""Reads and edits LangChain messages. Nothing is changed in place."""

from collections.abc import Sequence
from typing import Any, TypeGuard, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.messages.ai import add_usage

from lqc_guard.inputs import content_with, role_and_content
from lqc_guard.results import METADATA_KEY, Verdict

Message = TypeVar("Message", bound=BaseMessage)


def is_summary(message: BaseMessage) -> bool:
    """Summarisation middleware writes in the user's role."""
    return message.additional_kwargs.get("lc_source") == "summarization"


def turn_start(messages: Sequence[BaseMessage]) -> int:
    """The index of the last message that the user wrote, or -1."""
    for at in reversed(range(len(messages))):
        if role_and_content(messages[at])[0] == "user" and not is_summary(messages[at]):
            return at
    return -1


def is_prose(message: object) -> TypeGuard[AIMessage]:
    return isinstance(message, AIMessage) and not (message.tool_calls or message.invalid_tool_calls)


def with_text_added(message: Message, text: str) -> Message:
    return message.model_copy(update={"content": content_with(message.content, text)})


def with_guidance(messages: Sequence[BaseMessage], guidance: str | None) -> list[BaseMessage]:
    """Guidance joins the system prompt, because many models accept only one, and only in first place."""
    if not guidance:
        return list(messages)
    if messages and role_and_content(messages[0])[0] == "system":
        return [with_text_added(messages[0], guidance), *messages[1:]]
    return [SystemMessage(guidance), *messages]


def with_verdict(message: Message, verdict: Verdict) -> Message:
    metadata = {**message.response_metadata, METADATA_KEY: verdict.model_dump(mode="json")}
    return message.model_copy(update={"response_metadata": metadata})


def with_text_replaced(draft: AIMessage, text: str) -> AIMessage:
    """Reasoning, audio and token probabilities would repeat the rejected text, so they go with it."""
    content: Any = text if isinstance(draft.content, str) else [{"type": "text", "text": text}]
    metadata = {key: value for key, value in draft.response_metadata.items() if key not in ("logprobs", "message")}
    return draft.model_copy(update={"content": content, "additional_kwargs": {}, "response_metadata": metadata})


def in_place_of(draft: AIMessage, revision: AIMessage) -> AIMessage:
    """The revision, under the draft's id and with the cost of both calls."""
    usage = draft.usage_metadata and add_usage(draft.usage_metadata, revision.usage_metadata)
    return revision.model_copy(update={"id": draft.id, "usage_metadata": usage})
