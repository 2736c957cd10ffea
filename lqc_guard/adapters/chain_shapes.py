"""Where a chain's input keeps the question, the history and the evidence, and where its output keeps the answer."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from lqc_guard.adapters.chain_guidance import as_messages, extended
from lqc_guard.conversation.editing import as_note
from lqc_guard.errors import InputError
from lqc_guard.inputs import Evidence, documents_in

Selector = str | Callable[[Any], Any] | None
"""A key of the input, a function of the input, or `None` for the usual keys."""

_QUESTION_KEYS = ("question", "input", "query", "messages")
_HISTORY_KEYS = ("chat_history", "history")
_EVIDENCE_KEYS = ("evidence", "context", "documents", "docs")
_ANSWER_KEYS = ("answer", "output", "result")


def _first_key(value: object, keys: Sequence[str]) -> str | None:
    return next((key for key in keys if key in value), None) if isinstance(value, Mapping) else None


def _select(input: Any, selector: Selector, usual: Sequence[str]) -> Any:
    if callable(selector):
        return selector(input)
    if selector and not _first_key(input, [selector]):
        raise InputError(f"The chain's input has no key {selector!r}; name one that it has in guard.wrap.")
    key = selector or _first_key(input, usual)
    return input[key] if key else None


@dataclass(frozen=True)
class Shape:
    question: Selector
    history: Selector
    evidence: Selector
    answer: str | None

    def _question_key(self, input: object) -> str | None:
        if self.question or not isinstance(input, Mapping):
            return self.question if isinstance(self.question, str) else None
        others = [key for key in input if key not in (*_HISTORY_KEYS, *_EVIDENCE_KEYS, self.history, self.evidence)]
        return _first_key(input, _QUESTION_KEYS) or (others[0] if len(others) == 1 else None)

    def messages(self, input: Any) -> list[BaseMessage]:
        """The conversation as the user had it, before any template."""
        asked = input
        if self.question or isinstance(input, Mapping):
            if not (selector := self._question_key(input) or self.question):
                raise InputError("No key of the chain's input is plainly the question; pass guard.wrap question=KEY.")
            asked = _select(input, selector, ())
        history = _select(input, self.history, _HISTORY_KEYS) or []
        earlier = [] if isinstance(history, str) else as_messages(history)  # A transcript has no roles to read.
        return [*earlier, *as_messages([asked] if isinstance(asked, BaseMessage) else asked)]

    def transcript(self, input: Any) -> str:
        """The history, if it comes as one text."""
        history = _select(input, self.history, _HISTORY_KEYS)
        return history if isinstance(history, str) else ""

    def variables(self, input: Any) -> dict[str, Any]:
        """What the input gives a template besides the question."""
        if not isinstance(input, Mapping):
            return {}
        question_key = self._question_key(input)
        return {name: value for name, value in input.items() if name != question_key}

    def given_evidence(self, input: Any) -> Evidence:
        found: Evidence = _select(input, self.evidence, _EVIDENCE_KEYS)
        if found or not isinstance(input, Mapping):
            return found
        return [document for value in input.values() for document in documents_in(value)]

    def with_additions(self, input: Any, guidance: str | None, more: Sequence[BaseMessage]) -> Any:
        """The input with guidance in it, for a chain whose model cannot be reached; `None` if it has no place."""
        key = self._question_key(input)
        if self.question and not isinstance(input, Mapping):  # Only a function of the user's knows where it is.
            return None
        asked = input.get(key) if isinstance(input, Mapping) else input
        if isinstance(asked, str):
            notes = [as_note(guidance)] if guidance else []
            requests = [message.text for message in more if isinstance(message, HumanMessage)]
            asked = "\n\n".join([asked, *notes, *requests])
        elif isinstance(asked, list | tuple):
            asked = extended(asked, guidance, more)
        else:
            return None
        return {**input, key: asked} if key else asked

    def answer_key(self, output: object) -> str | None:
        return _first_key(output, [self.answer] if self.answer else _ANSWER_KEYS)

    def draft(self, output: Any) -> AIMessage | str | None:
        found = output[key] if (key := self.answer_key(output)) else output
        return found if isinstance(found, AIMessage | str) else None
