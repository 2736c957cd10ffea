"""Prepares each claim for a model: chooses its statements, accounts for its values, and picks its language."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING

from lqc_guard.results import Passage
from lqc_guard.retrieval.language import detect_language
from lqc_guard.terms import stem, terms
from lqc_guard.text import word_list
from lqc_guard.verify.claims import Claim
from lqc_guard.verify.columns import Columns
from lqc_guard.verify.evidence.index import Entry, EvidenceIndex
from lqc_guard.verify.evidence.selection import Selector
from lqc_guard.verify.evidence.statement import Table
from lqc_guard.verify.grounding import Grounding
from lqc_guard.verify.premise import annotated_premise, plain_premise
from lqc_guard.verify.values.ranks import compares
from lqc_guard.verify.values.reading import find_values, spellings
from lqc_guard.verify.values.value import Match, Value, match

if TYPE_CHECKING:
    from lqc_guard.verify.span_head import Judgement

# What the terms of a claim's surroundings count for in choosing statements, beside 1 for its own.
_LEAD_WEIGHT, _PREVIOUS_WEIGHT = 0.5, 0.12
_QUESTION_WEIGHT, _REPLY_QUESTION_WEIGHT = 0.12, 0.6
_OPENING_CLAIMS = 2
_RECENT_CLAIMS, _LONGEST_LIST = 4, 30
_ACROSS_LANGUAGES = 1.5
"""Words match poorly between languages, so this much more evidence is read."""
_MOST_ADDED = 2
_MOST_TABLES = 2
_MOST_VALUES = 16
_TODAY = re.compile(r"\b(?:today|current date|date:|now)\b", re.IGNORECASE)
_NEAR_DAY = re.compile(r"\b(?:today|tonight|tomorrow|yesterday|this (?:morning|afternoon|evening))\b", re.IGNORECASE)


@dataclass(frozen=True)
class Case:
    """A claim, with all that it is judged by."""

    claim: Claim
    language: str
    replies: bool
    """Whether it opens the answer, and so answers the question."""
    rows: list[int]
    """Its statements in the index, the most telling first."""
    grounding: Grounding

    @property
    def is_english(self) -> bool:
        languages = {entry.source.language for entry in self.grounding.chosen if not entry.source.by_user}
        return languages | {self.language} == {"en"}


class Context:
    """A question and its evidence, ready for the claims of any answer.

    Attributes:
        judgements: Those made so far, by the head and what it read. A claim that is repeated, or that a revision
            keeps, is often read with the very same statements.
    """

    def __init__(self, question: str, passages: Sequence[Passage]) -> None:
        self.index = EvidenceIndex(question, passages)
        self.asked_stems = {stem(word) for word in word_list(self.index.request)}
        self._asked = self.index.weights(terms(word_list(self.index.request)))
        self._selector = Selector(self.index)
        documents = (entry.source for entry in self.index.entries if not entry.source.by_user)
        self._languages = {source.language for source in documents}
        self._columns: dict[Table, Columns] = {}
        self.judgements: dict[Hashable, Judgement] = {}

    @cached_property
    def _today(self) -> tuple[Entry, Value] | None:
        """The date that the system prompt gives as the present one."""
        for entry in self.index.entries:
            if entry.source.passage.role == "system" and _TODAY.search(entry.statement.text):
                for value in entry.values:
                    if value.kind == "date" and all(value.days[0]):
                        return entry, value
        return None

    def _weights(self, text: str, share: float) -> dict[str, float]:
        return {term: share * weight for term, weight in self.index.weights(terms(word_list(text))).items()}

    def _tables(self, entries: Sequence[Entry]) -> dict[Table, Columns]:
        found = {entry.statement.table: entry.source.language for entry in entries if entry.statement.table}
        return {
            table: self._columns.setdefault(table, Columns(table, language))
            for table, language in found.items()
            if len(table.rows) > 1
        }

    def _with_missed_values(self, values: Sequence[Value], rows: Sequence[int], others: Sequence[int]) -> list[int]:
        """Statements that were not chosen, yet alone state a value of the claim, as "14 days" does "two weeks"."""
        entries, added = self.index.entries, list[int]()
        for value in values:
            holders = (row for row in (*rows, *added, *others) if _states(entries[row], value))
            row = next(holders, None)
            if row is not None and row not in (*rows, *added):
                added.append(row)
        return added[:_MOST_ADDED]

    def case(self, claim: Claim, earlier: Sequence[Case], budget: int) -> Case:
        """The claim's case, given those of the claims before it, with up to `budget` bytes of statements."""
        recent = earlier[-_RECENT_CLAIMS:]
        language = detect_language(" ".join([self.index.request, *(case.claim.text for case in recent), claim.text]))
        values = find_values(claim.text, language)[:_MOST_VALUES]
        opens = len(earlier) <= _OPENING_CLAIMS and all(case.claim.is_fragment for case in earlier)
        replies = opens or (len(earlier) <= _OPENING_CLAIMS and claim.is_fragment)
        question_weight = _REPLY_QUESTION_WEIGHT if replies else _QUESTION_WEIGHT
        around = {
            **self._weights(earlier[-1].claim.text if earlier else "", _PREVIOUS_WEIGHT),
            **{term: question_weight * weight for term, weight in self._asked.items()},
            **self._weights(claim.lead, _LEAD_WEIGHT),
        }
        other_forms = {stem(word) for value in values for form in spellings(value) for word in word_list(form)}
        own = self.index.weights(terms(word_list(claim.text)) | (other_forms & self.index.postings.keys()))
        if self._languages - {language}:
            budget = int(budget * _ACROSS_LANGUAGES)
        rows, runners_up = self._selector.select(own, around, budget, replies=replies, compares=compares(claim.text))
        entries = self.index.entries
        for row in self._with_missed_values(values, rows, runners_up):
            rows.append(row)
            runners_up.remove(row)
        chosen = [entries[row] for row in rows]
        grounding = Grounding(
            claim.text,
            values,
            said={stem(word) for word in word_list(f"{claim.lead} {claim.text}")},
            chosen=chosen,
            runners_up=[*(self._today[:1] if self._today else ()), *(entries[row] for row in runners_up)],
            asked=[entries[row] for row in self.index.asked],
            tables=list(self._tables(chosen).values())[:_MOST_TABLES],
            earlier=[value for case in reversed(recent) for value in _held(case)],
            listed=list(_listed(earlier[-_LONGEST_LIST:])),
        )
        return Case(claim, language, replies, rows, grounding)

    def cases(self, claims: Sequence[Claim], budget: int) -> list[Case]:
        """Those of a whole answer."""
        found: list[Case] = []
        for claim in claims:
            found.append(self.case(claim, found, budget))
        return found

    def premise(self, case: Case, statements: int, *, annotated: bool) -> str:
        """The text of the case's first few statements."""
        entries = [self.index.entries[row] for row in sorted(case.rows[:statements])]
        if not annotated:
            return plain_premise(entries)
        text = case.claim.text
        today = self._today[1] if self._today and _NEAR_DAY.search(text) else None
        return annotated_premise(entries, case.grounding, self._tables(entries), compares=compares(text), today=today)


def _states(entry: Entry, value: Value) -> bool:
    return any(match(value, given) is Match.EXACT for given in entry.values + entry.label_values)


def _held(case: Case) -> list[Value]:
    return [finding.value for finding in case.grounding.findings if finding.holds]


def _listed(earlier: Sequence[Case]) -> Iterator[Value]:
    for case in takewhile(lambda case: case.claim.form in ("item", "row"), reversed(earlier)):
        yield from [value for value in _held(case) if value.kind == "number"][-1:]
