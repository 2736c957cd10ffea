"""All the statements of an answer's evidence, and where each term occurs among them."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from lqc_guard.conversation.questions import split_message
from lqc_guard.results import Passage
from lqc_guard.runtime.threads import stop_if_abandoned
from lqc_guard.text import word_list
from lqc_guard.verify.evidence.sections import Entry as Entry
from lqc_guard.verify.evidence.sections import read_section

_PAIR_WEIGHT = 0.3
_LONGEST_PREFIX = 3
_LONGEST_PERSONA = 6
"""A system prompt of more statements than this holds knowledge, and not only instructions."""
_SHORT_WORD, _SHORT_WORD_WEIGHT = 4, 0.4


class EvidenceIndex:
    """Built once for a turn, before the answer is known.

    Attributes:
        request: The user's own words in the question, without what they pasted.
        asked: The entries that hold those words.
        has_sources: Whether there is a document or a tool's result.
        words: Every word of the evidence, folded. The user's own are left out, here and in `postings`.
    """

    def __init__(self, question: str, passages: Sequence[Passage]) -> None:
        self.passages = passages
        self.request, _ = split_message(question)
        self.entries: list[Entry] = []
        self.words: set[str] = set()
        self.postings: dict[str, list[int]] = defaultdict(list)
        self.user_postings: dict[str, list[int]] = defaultdict(list)
        self._copies = Counter[tuple[Passage, str]]()
        for passage in passages:
            self._add_passage(passage)
        self._holds_evidence = bool(self.entries) or any(passage.role == "user" for passage in passages)
        roles = [entry.source.passage.role for entry in self.entries if not entry.source.by_user]
        self.has_sources = len(roles) > _LONGEST_PERSONA or any(role != "system" for role in roles)
        first = len(self.entries)
        self._add_own_words(self.request, Passage(text=self.request, role="user"))
        self.asked = range(first, len(self.entries))

    def __bool__(self) -> bool:
        """Whether there is anything to check against. A question alone is not; a conversation is."""
        return self._holds_evidence

    def _add_passage(self, passage: Passage) -> None:
        own, rest = split_message(passage.text) if passage.role == "user" else ("", passage.text)
        if rest.strip() or passage.role == "tool":
            self._add(passage, rest, by_user=False)
        # The question is added last, once, though a chain's template repeats it as "Question: …".
        beside = own.replace(self.request, "") if self.request and not passage.earlier else own
        if own not in self.request and (beside == own or len(word_list(beside)) > _LONGEST_PREFIX):
            self._add_own_words(beside, passage)

    def _add_own_words(self, text: str, passage: Passage) -> None:
        if text:
            self._add(passage, text, by_user=True)

    def _add(self, passage: Passage, text: str, *, by_user: bool) -> None:
        stop_if_abandoned()
        section = read_section(passage, text, by_user=by_user, copy=self._copies[passage, text])
        self._copies[passage, text] += 1
        postings = self.user_postings if by_user else self.postings
        for row, entry in enumerate(section.entries, len(self.entries)):
            for term in entry.terms:
                postings[term].append(row)
        self.entries += section.entries
        if not by_user:
            self.words |= section.words

    def weights(self, wanted: Iterable[str]) -> dict[str, float]:
        """How much finding each term says about a statement."""
        weights = {}
        for term in sorted(wanted):
            rarity = math.log(1 + (len(self.entries) + 2) / (len(self.postings.get(term, ())) + 1))
            # Short words are mostly function words, which a few statements are too few to show.
            is_short = len(term) < _SHORT_WORD and term.isascii() and term.isalpha()
            substance = _SHORT_WORD_WEIGHT if is_short else 1.0
            weights[term] = rarity * (_PAIR_WEIGHT if " " in term else substance)
        return weights
