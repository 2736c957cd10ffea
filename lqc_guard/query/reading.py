"""A query as the classifier takes it: a user's message, what was said before it, and the LLM's tools."""

import unicodedata
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from lqc_guard.conversation import Conversation, Message, Tool
from lqc_guard.conversation.reasoning import without_reasoning
from lqc_guard.inputs import Messages
from lqc_guard.text import QUESTION_MARKS, Range, sentences

REQUEST_CHARACTERS = 200
"""A prompt up to this long is all request. In a longer one, the request is one sentence."""
_END_MARKS = "".join(QUESTION_MARKS) + ".!。！¿¡… "
_MOST_CANDIDATES, _MOST_QUESTIONS = 12, 6


class Utterance(NamedTuple):
    """One earlier message: `role` is "system", "user", "assistant" or, for a tool's result, "tool"."""

    role: str
    text: str


class Query(NamedTuple):
    text: str
    history: Sequence[Utterance] = ()
    tools: Sequence[Tool] = ()


def utterances(messages: Sequence[Message]) -> list[Utterance]:
    """Notes count as the system's."""
    found = []
    for message in messages:
        text = message.text
        if message.role == "assistant":
            text = without_reasoning(text)
        elif message.role == "tool":
            text = "\n".join(passage.text for passage in message.passages)
        if text or message.role == "user":
            found.append(Utterance("system" if message.role == "note" else message.role, text))
    return found


def without_results(history: Sequence[Utterance]) -> list[Utterance]:
    return [utterance for utterance in history if utterance.role != "tool"]


def read_history(messages: Messages | None) -> list[Utterance]:
    return utterances(Conversation.read(messages).messages)


def canonical(text: str) -> str:
    """The text without the case, spacing and final marks that differ between typists."""
    text = unicodedata.normalize("NFKC", text).upper().lower().replace("’", "'")
    return " ".join(text.split()).strip(_END_MARKS)


def request_candidates(prompt: str) -> list[Range]:
    """Where a prompt's request may stand, likeliest first: at either end, in a question, or else further in."""
    if len(prompt) <= REQUEST_CHARACTERS or not (found := sentences(prompt, REQUEST_CHARACTERS)):
        return [(0, len(prompt))]
    questions = [at for at in reversed(found) if prompt.endswith(QUESTION_MARKS, *at)]
    inwards = list(chain.from_iterable(zip(reversed(found), found[:_MOST_CANDIDATES])))  # last, first, last but one...
    at_the_ends = inwards[:2]
    likeliest_first = dict.fromkeys([*at_the_ends, *questions[:_MOST_QUESTIONS], *inwards])
    return list(likeliest_first)[:_MOST_CANDIDATES]


def last_question(prompt: str) -> Range:
    """The request, for a model that has not learnt to find it: the last question, or else the last sentence."""
    candidates = request_candidates(prompt)
    return max((at for at in candidates if prompt.endswith(QUESTION_MARKS, *at)), default=candidates[0])


def focused(query: Query, request: Range) -> Query:
    """The query as just its request. The rest of the prompt becomes the last thing that the user said."""
    start, end = request
    rest = f"{query.text[:start]}{query.text[end:]}".strip()
    history = [*query.history, Utterance("user", rest)] if rest else query.history
    return Query(query.text[start:end], history, query.tools)
