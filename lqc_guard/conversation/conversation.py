"""What the guard knows of a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from lqc_guard import inputs
from lqc_guard.conversation.chat import read_messages
from lqc_guard.conversation.message import Message
from lqc_guard.conversation.tools import Tool, read_tools
from lqc_guard.results import Passage


@dataclass(frozen=True)
class Conversation:
    """The messages and tools that the answer LLM is given.

    Example:
        Conversation.read([{"role": "user", "content": "Who wrote Hamlet?"}]).question
    """

    messages: tuple[Message, ...] = ()
    tools: tuple[Tool, ...] = ()
    is_partial: bool = False
    """The provider holds more of it, such as earlier turns or a stored prompt."""

    @classmethod
    def read(cls, messages: inputs.Messages | None, tools: inputs.Tools | None = ()) -> Self:
        """From OpenAI's or LangChain's messages and tools."""
        read = read_messages(() if messages is None else messages)
        return cls(tuple(read), read_tools(() if tools is None else tools))

    @property
    def turn_start(self) -> int | None:
        """The index of the last message that the user wrote."""
        return max((at for at, message in enumerate(self.messages) if message.role == "user"), default=None)

    @property
    def question(self) -> str:
        """The whole text of that message."""
        return "" if (start := self.turn_start) is None else self.messages[start].text

    @property
    def history(self) -> tuple[Message, ...]:
        """The messages before it."""
        return self.messages[: self.turn_start]

    @property
    def evidence(self) -> list[Passage]:
        """Everything that the model was given, in order."""
        start = self.turn_start or 0
        found: list[Passage] = []
        for at, message in enumerate(self.messages):
            earlier = at < start and message.role != "system"
            found += (passage.model_copy(update={"earlier": earlier}) for passage in message.passages)
        return found

    @property
    def has_unseen_evidence(self) -> bool:
        """Whether the model may know things from it that `evidence` lacks."""
        shown_more = any(message.has_unseen_evidence for message in self.messages)
        return self.is_partial or shown_more or any(tool.is_hosted for tool in self.tools)

    @property
    def shows_more_than_text(self) -> bool:
        """Whether a request may be about an attachment, or about turns that the provider holds."""
        return self.is_partial or any(message.has_attachments for message in self.messages if message.role != "tool")

    def evidence_with(self, given: Sequence[Passage]) -> list[Passage]:
        """With passages from outside the messages. These come first, as a system prompt would."""
        own = self.evidence
        known = set(own)
        return inputs.passages([*(passage for passage in given if passage not in known), *own])
