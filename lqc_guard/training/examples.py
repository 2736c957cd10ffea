"""What the trainers learn from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lqc_guard.conversation import Tool
from lqc_guard.query.reading import Query, Utterance
from lqc_guard.results import KINDS, Passage
from lqc_guard.text import Range

LIKELY = 0.5
"""A soft label above this counts as a yes."""


@dataclass(frozen=True)
class QueryExample:
    """A query and what is known of it. A kind that `labels` leaves out is unknown, and adds no loss."""

    text: str
    labels: Mapping[str, float]
    source: str = ""
    weight: float = 1.0
    history: Sequence[Utterance] = ()
    tools: Sequence[Tool] = ()
    family: str = ""
    """Shared by near twins, which are best learnt from in one step."""

    @property
    def query(self) -> Query:
        return Query(self.text, self.history, self.tools)

    @property
    def flawed(self) -> bool:
        return any(self.labels.get(kind, 0) > LIKELY for kind in KINDS)


@dataclass(frozen=True)
class AnswerExample:
    """An answer and its wrong spans, each with the probability that it is wrong."""

    question: str
    answer: str
    evidence: Sequence[Passage]
    spans: Mapping[Range, float] = field(default_factory=dict)
    source: str = ""
    lang: str = ""
    weight: float = 1.0
    labels: Mapping[str, Mapping[Range, float]] = field(default_factory=dict)
    """What else is known of parts of the answer, by the name of the span head's output."""
    focus: Sequence[Range] | None = None
    """The parts to learn from, if not all."""


def highest(labels: Mapping[Range, float], at: Range | None, default: float) -> float:
    """The highest of the labels whose ranges touch this one."""
    return max((p for (start, end), p in labels.items() if at and start < at[1] and at[0] < end), default=default)
