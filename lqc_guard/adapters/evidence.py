"""Finds the evidence that a turn has produced."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, ToolMessage

from lqc_guard import inputs
from lqc_guard.adapters.messages import is_summary, turn_start
from lqc_guard.inputs import Evidence
from lqc_guard.results import Passage


class FirstFound:
    """The passages of the first source that has any.

    Sources are read only when the guard iterates: off the event loop, and where a failure becomes a verdict.
    """

    def __init__(self, *sources: Callable[[], Evidence]) -> None:
        self._sources = sources

    def __iter__(self) -> Iterator[Passage]:
        return iter(next(filter(None, (inputs.passages(source()) for source in self._sources)), []))


def documents_in(value: object) -> list[Document]:
    values = value if isinstance(value, list | tuple) else [value]
    return [item for item in values if isinstance(item, Document)]


def tool_results(messages: Sequence[BaseMessage]) -> list[Any]:
    """What tools have returned since the user last wrote. A summary stands in for the results that it replaced."""
    found: list[Any] = []
    for message in messages[turn_start(messages) + 1 :]:
        if is_summary(message):
            found.append(Passage(text=message.text, source="summary"))
        elif isinstance(message, ToolMessage) and message.status != "error":
            text = inputs.content_text(message.content, "\n")
            found += documents_in(message.artifact) or [Document(text, metadata={"source": message.name})]
    return found
