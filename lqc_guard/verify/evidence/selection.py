"""Chooses the few statements that a claim is read with."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqc_guard.verify.evidence.index import Entry, EvidenceIndex
from lqc_guard.verify.evidence.passages import CALLED_WITH

_CANDIDATES = 24
_NEIGHBOUR_SHARE = 0.2
"""Of its relevance, what a statement lends the next: "It is closed on Sundays" shares no word with its subject."""
_HALF_WORTH_BYTES = 1500
"""Shorter statements win ties: one of this size would count for half."""
_DECAY_WITH_DEPTH = 0.02
"""So do earlier ones, for an article's lead says the most."""
_FRESH_RESULT_BOOST, _FRESH_RESULT_FLOOR = 1.15, 0.3
"""An answer is most often about what a tool returned in this very turn."""
_LEAST_FLOOR = 1e-3
"""Above zero, so that the prior still orders statements that share no term with the claim."""
_USER_FLOOR = 1.5
"""What the user said of themselves decides which rule applies, and often shares no word with the claim."""
_STILL_WANTED, _STILL_WANTED_TO_COMPARE = 0.4, 0.7
"""What a term is worth once a chosen statement has it. Not nothing, for the next may hold the exception."""
_FAINTEST_SHARE, _WELL_COVERED = 0.12, 0.65
"""Choosing stops below this share of the first gain, once that share of the claim's words has been found."""
_LONGEST_REQUEST_BYTES = 220

Scores = NDArray[np.float64]
"""One for each entry of the index."""


class Selection(NamedTuple):
    chosen: list[int]
    """Entries of the index, the most telling first."""
    runners_up: list[int]


def _is_fresh_result(entry: Entry) -> bool:
    return entry.source.passage.role == "tool" and not entry.source.passage.earlier


def _priors(entries: Sequence[Entry]) -> Scores:
    """What each statement's relevance is multiplied by, whatever the claim."""
    sizes, depths = np.array([entry.size for entry in entries]), np.arange(len(entries))
    brevity = 1 / (1 + sizes / _HALF_WORTH_BYTES)
    earliness = 1 / (1 + _DECAY_WITH_DEPTH * np.log1p(depths))
    freshness = np.array([_FRESH_RESULT_BOOST if _is_fresh_result(entry) else 1.0 for entry in entries])
    priors: Scores = brevity * earliness * freshness
    return priors


def _floor(entry: Entry) -> float:
    """The relevance of a statement that shares no term with the claim."""
    if _is_fresh_result(entry):
        return _FRESH_RESULT_FLOOR + _LEAST_FLOOR
    if entry.source.by_user:
        return _USER_FLOOR + _LEAST_FLOOR
    return _LEAST_FLOOR


def _continuations(entries: Sequence[Entry]) -> NDArray[np.bool_]:
    """Whether each statement has the same source and label as the one before it."""
    places = [(id(entry.source), entry.statement.label) for entry in entries]
    return np.array([place == before for before, place in zip([None, *places], places)], bool)


class Selector:
    """A statement's gain is (the weights of the wanted terms that it has + its standing) * its prior."""

    def __init__(self, index: EvidenceIndex) -> None:
        self._index = index
        entries = index.entries
        self._prior = _priors(entries)
        self._floor = np.array([_floor(entry) for entry in entries])
        self._follows = _continuations(entries)
        fresh_rows = [row for row, entry in enumerate(entries) if _is_fresh_result(entry)]
        self._outcome = [self._first_result(fresh_rows[-1])] if fresh_rows else []

    def _first_result(self, row: int) -> int:
        """The first statement of the result that `row` ends, which says how the call went."""
        entries, source = self._index.entries, self._index.entries[row].source
        while row and entries[row - 1].source is source and CALLED_WITH not in entries[row - 1].statement.label:
            row -= 1
        return row

    def _relevance(self, wanted: Mapping[str, float]) -> tuple[Scores, Scores]:
        """What each statement has by its own terms, and its standing, which it has regardless of them."""
        own = np.zeros(len(self._index.entries))
        for term, weight in wanted.items():
            own[self._index.postings.get(term, []) + self._index.user_postings.get(term, [])] += weight
        of_previous = np.roll(own, 1) * self._follows
        of_next = np.roll(own * self._follows, -1)
        return own, _NEIGHBOUR_SHARE * np.maximum(of_previous, of_next) + self._floor

    def _request(self) -> list[int]:
        rows: list[int] = []
        room = _LONGEST_REQUEST_BYTES
        for row in reversed(self._index.asked):
            if rows and self._index.entries[row].size > room:
                break
            rows.append(row)
            room -= self._index.entries[row].size
        return rows

    def select(
        self, own: Mapping[str, float], context: Mapping[str, float], budget: int, *, replies: bool, compares: bool
    ) -> Selection:
        """Cover the claim's terms greedily, within `budget` bytes.

        Args:
            own: The weights of the claim's terms.
            context: Those of the question's and the earlier claims'.
            replies: The claim opens the answer, so it is read with the question and the last call's outcome.
            compares: The claim needs the other side's statement too, which has the same words.
        """
        entries = self._index.entries
        wanted = {**context, **own}
        relevance, standing = self._relevance(wanted)
        first_gains = (relevance + standing) * self._prior
        ranked: list[int] = np.argsort(-first_gains, kind="stable")[:_CANDIDATES].tolist()
        still_wanted = _STILL_WANTED_TO_COMPARE if compares else _STILL_WANTED
        required = [*self._outcome, *self._request()] if replies else []
        waiting = {row: sorted(wanted.keys() & entries[row].terms) for row in ranked if row not in required}
        chosen: list[int] = []
        faintest = 0.0
        while waiting:
            gains = {
                row: (sum(wanted[term] for term in shared) + standing[row]) * self._prior[row]
                for row, shared in waiting.items()
            }
            best = max(gains, key=gains.__getitem__)
            shared = waiting.pop(best)
            if gains[best] < faintest and self._covered(own, chosen) >= _WELL_COVERED:
                break
            if chosen and self._size([*required, *chosen, best]) > budget:
                continue
            chosen.append(best)
            if not entries[best].source.by_user:  # The document that says otherwise must still be found.
                faintest = faintest or _FAINTEST_SHARE * gains[best]
                wanted |= {term: wanted[term] * still_wanted for term in shared}
        chosen = sorted(chosen + required, key=lambda row: (entries[row].source.by_user, -relevance[row]))
        return Selection(chosen, [row for row in ranked if row not in chosen])

    def _size(self, rows: Sequence[int]) -> int:
        entries = [self._index.entries[row] for row in rows]
        labels = {entry.statement.label for entry in entries}
        return sum(entry.size for entry in entries) + sum(len(label.encode()) for label in labels)

    def _covered(self, own: Mapping[str, float], rows: Sequence[int]) -> float:
        words = {term: weight for term, weight in own.items() if " " not in term}
        found = {term for row in rows for term in words.keys() & self._index.entries[row].terms}
        return sum(words[term] for term in sorted(found)) / (sum(words.values()) or 1)
