"""Finds the evidence that a turn has produced."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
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


def _tool_result(message: ToolMessage) -> list[Document]:
    if message.status == "error":
        return []
    text = inputs.content_text(message.content, "\n")
    return documents_in(message.artifact) or [Document(text, metadata={"source": message.name})]


def tool_results(messages: Sequence[BaseMessage]) -> list[Document]:
    """What tools have returned since the user last wrote. A summary stands in for the results that it replaced."""
    found: list[Document] = []
    for message in messages[turn_start(messages) + 1 :]:
        if is_summary(message):
            found.append(Document(message.text, metadata={"source": "summary"}))
        elif isinstance(message, ToolMessage):
            found += _tool_result(message)
    return found


class Collector(BaseCallbackHandler):
    """Gathers the documents and tool results of one run of a chain."""

    run_inline = True

    def __init__(self) -> None:
        self._by_text: dict[str, Document] = {}

    @property
    def found(self) -> list[Document]:
        return list(self._by_text.values())

    def _keep(self, output: object) -> None:
        for document in documents_in(output):
            self._by_text.setdefault(document.page_content, document)

    def on_retriever_end(self, documents: Sequence[Document], **kwargs: Any) -> None:
        self._keep(documents)

    def on_chain_end(self, outputs: Any, **kwargs: Any) -> None:
        self._keep(outputs)  # Many retrievers are plain functions.

    def on_tool_end(self, output: Any, **kwargs: Any) -> None:
        found = _tool_result(output) if isinstance(output, ToolMessage) else documents_in(output)
        self._keep(found if found or isinstance(output, ToolMessage) else Document(str(output)))
