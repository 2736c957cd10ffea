"""Finds the statement of the evidence that a marked span is most likely at odds with. The judge itself names none."""

from collections.abc import Sequence

from lqc_guard.results import Passage
from lqc_guard.retrieval.ranking import Ranker, best_first
from lqc_guard.text import QUESTION_MARKS, sentences
from lqc_guard.verify.judge.excerpts import heading

_LONGEST_STATEMENT = 300


class Grounds:
    def __init__(self, evidence: Sequence[Passage]) -> None:
        self._statements = [
            passage.model_copy(update={"text": passage.text[start:end]})
            for passage in evidence
            for start, end in sentences(passage.text, _LONGEST_STATEMENT)
        ]
        self._ranker = Ranker([heading(statement) + statement.text for statement in self._statements])

    def closest(self, marked: str, context: str) -> Passage | None:
        scores = self._ranker.scores(context)
        matching = (self._statements[row] for row in best_first(scores) if scores[row] > 0)
        return next((statement for statement in matching if not _only_prompted(statement, marked)), None)


def _only_prompted(statement: Passage, marked: str) -> bool:
    """The user's question or suggestion resembles the answer most, but is not what shows it to be wrong."""
    return statement.role == "user" and (marked in statement.text or statement.text.endswith(QUESTION_MARKS))
