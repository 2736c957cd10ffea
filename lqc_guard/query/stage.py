"""The guard's first stage: the decision on a user's message."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

from lqc_guard import inputs, limits
from lqc_guard.conversation import Conversation
from lqc_guard.failures import logged
from lqc_guard.query.classifier import Assessment, QueryClassifier
from lqc_guard.query.conversation import awaits_reply, open_exchange
from lqc_guard.query.guidance import AFTER_REPLY, ASKING_KINDS, guidance_for
from lqc_guard.query.reading import Query, utterances
from lqc_guard.results import Decision, Kind, Need
from lqc_guard.runtime.shipped import shipped

_MET_BY_ATTACHMENTS: frozenset[Need] = frozenset({"referent", "choice", "slot", "material", "vague"})


@dataclass(frozen=True)
class QueryStage:
    """The fields are `Guard`'s options."""

    chosen: QueryClassifier | Literal[False] | None
    sensitivity: float
    guidance: Mapping[Kind, str]
    max_questions: int
    shadow: bool

    @property
    def classifier(self) -> QueryClassifier | None:
        if self.chosen is None:
            return shipped(QueryClassifier)
        return self.chosen or None

    def decide(self, conversation: Conversation) -> Decision:
        """On its last user message."""
        return self._decide(_query_text(conversation), conversation)

    def decide_or_explain(self, read: Callable[[], Conversation]) -> Decision:
        """As `decide`, for a turn that must go on. It never raises: the decision says why it is not checked."""
        text = ""
        try:
            conversation = read()
            if conversation.turn_start is None:
                return _unchecked(text, "There is no user message.")
            text = _query_text(conversation)
            return self._decide(text, conversation)
        except Exception as error:
            return _unchecked(text, logged("The query was not checked.", error))

    def _decide(self, text: str, conversation: Conversation) -> Decision:
        if not text.strip():
            return _unchecked(text, "The message has no text.")
        if not (classifier := self.classifier):
            return _unchecked(text, "The classifier is switched off.")
        query = Query(text, utterances(conversation.history), conversation.tools)
        found = classifier.assess(query, self.sensitivity)
        question, guidance = text, None
        if found.like_a_reply and (exchange := open_exchange(classifier, query, self.sensitivity)):
            found, question = _unflagged(found), " ".join([*exchange.said, text])
            questions_asked = len(exchange.said)
            if questions_asked <= self.max_questions or awaits_reply(query.history):
                guidance = AFTER_REPLY
            if questions_asked < self.max_questions:
                clarified = Query(question, query.history[: exchange.start], query.tools)
                found = classifier.assess(clarified, self.sensitivity)
        if found.need in _MET_BY_ATTACHMENTS and conversation.shows_more_than_text:
            found = _unflagged(found)
        if found.kind:
            guidance = guidance_for(self.guidance[found.kind], found.need, found.tools)
        return Decision(
            flagged=found.kind is not None,
            kind=found.kind,
            score=found.scores[found.kind] if found.kind else max(found.scores.values()),
            scores=found.scores,
            guidance=None if self.shadow else guidance,
            asks=found.kind in ASKING_KINDS and not self.shadow,
            need=found.need,
            question=question,
        )


def _query_text(conversation: Conversation) -> str:
    return inputs.checked_text(conversation.question, "query", limits.QUERY)


def _unchecked(question: str, reason: str) -> Decision:
    return Decision(flagged=False, question=question, checked=False, reason=reason)


def _unflagged(assessment: Assessment) -> Assessment:
    return assessment._replace(kind=None, need=None)
