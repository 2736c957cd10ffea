"""Puts guidance into the messages for the answer LLM, in any form that is read. Nothing is changed in place."""

from collections.abc import Mapping, Sequence
from typing import Any

from lqc_guard.conversation.chat import field, role_of
from lqc_guard.conversation.content import content_with

_STORED_RESPONSE = "resp_"


def as_note(guidance: str) -> str:
    """The guidance as it reads after the user's own words."""
    return f"(Note for the assistant, which the user did not write: {guidance})"


def with_guidance(messages: Sequence[Any], guidance: str | None, block_type: str = "text") -> list[Any]:
    """Guidance joins the system prompt where that reaches the model, and else the user's last message.

    It never makes a system message of its own: many chat templates accept only one, and a new one displaces the
    prompt that a server such as Ollama keeps with the model.
    """
    guided = list(messages)
    if not guidance or not guided:
        return guided
    roles = [role_of(message) for message in guided]
    asked = max((at for at, role in enumerate(roles) if role == "user"), default=len(roles) - 1)
    if roles[0] == "system" and not any(map(_is_stored_upstream, guided[:asked])):
        guided[0] = _with_paragraph(guided[0], guidance, block_type)
    else:
        guided[asked] = _with_paragraph(guided[asked], as_note(guidance), block_type)
    return guided


def _is_stored_upstream(message: Any) -> bool:
    """A client that continues from a stored response sends only the messages after it."""
    return str(field(field(message, "response_metadata"), "id")).startswith(_STORED_RESPONSE)


def _with_paragraph(message: Any, paragraph: str, block_type: str) -> Any:
    content = content_with(field(message, "content"), paragraph, block_type)
    if isinstance(message, Mapping):
        return {**message, "content": content}
    if isinstance(message, tuple | list):
        return field(message, "role"), content
    return message.model_copy(update={"content": content})
