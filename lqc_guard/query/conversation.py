"""Whether a message replies to a clarifying question. It is worked out from the messages alone, with no state."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from lqc_guard.conversation.questions import holds_a_question
from lqc_guard.query.classifier import QueryClassifier
from lqc_guard.query.guidance import ASKING_KINDS
from lqc_guard.query.reading import Query, Utterance

_LOOK_BACK = 4
"""The most of the user's earlier messages that are judged again."""


class Exchange(NamedTuple):
    start: int
    """Where it begins in the history."""
    said: list[str]
    """The user's question, and then their replies."""


def awaits_reply(history: Sequence[Utterance]) -> bool:
    """Whether the assistant spoke last, and asked something."""
    return bool(history) and history[-1].role == "assistant" and holds_a_question(history[-1].text)


def _answered(history: Sequence[Utterance]) -> list[int]:
    """The positions of the user's messages that the assistant spoke next after."""
    spoken = [at for at, utterance in enumerate(history) if utterance.role != "tool"]
    return [at for at, after in pairwise(spoken) if history[at].role == "user" and history[after].role == "assistant"]


def open_exchange(classifier: QueryClassifier, query: Query, sensitivity: float) -> Exchange | None:
    """From the user's last question that drew a clarifying one, unless they have since moved on."""
    history = query.history
    exchange = None
    said: list[str] = []
    for at in reversed(_answered(history)[-_LOOK_BACK:]):
        assessment = classifier.assess(Query(history[at].text, history[:at], query.tools), sensitivity, earlier=True)
        said = [history[at].text, *said]
        if assessment.kind in ASKING_KINDS:
            exchange = Exchange(at, said)
        if not assessment.like_a_reply:
            break
    return exchange
