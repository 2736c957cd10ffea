"""Chooses, for each sentence of an answer, the few statements of the evidence that the model reads with it."""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np

from lqc_guard.text import word_list
from lqc_guard.verify.statements import evidence_statements

_BUDGET = 440
"""UTF-8 bytes of evidence per sentence, which tracks tokens better across scripts than characters do."""
_STEM = 5
_CANDIDATES = 24
_WORTH_ADDING = 0.1
_WELL_COVERED = 0.7
_PAIR_WEIGHT = 0.3


@lru_cache(maxsize=1 << 15)
def folded(word: str) -> str:
    """The word without case, accents or digit grouping."""
    if word.isascii():
        return word.lower().replace(",", "")
    return "".join(c for c in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(c))


@lru_cache(maxsize=1 << 15)
def stem(word: str) -> str:
    """A stem that needs no knowledge of the language. Anything with a digit stays whole."""
    word = folded(word)
    return word if any(map(str.isdigit, word)) else word[:_STEM].removesuffix("s") or word


def terms(words: Sequence[str]) -> set[str]:
    """Stems, and pairs of neighbouring stems."""
    stems = [stem(word) for word in words]
    return {*stems, *map(" ".join, pairwise(stems))}


@dataclass(frozen=True)
class Selection:
    text: str
    passage: int
    """The passage of the best statement."""
    excerpt: str
    """The part of `text` that comes from that passage."""


class EvidenceIndex:
    def __init__(self, passages: Sequence[str]) -> None:
        self.words: set[str] = set()
        self.postings: dict[str, list[int]] = defaultdict(list)
        self._statements: list[str] = []
        self._passage: list[int] = []
        self._terms: list[set[str]] = []
        for number, passage in enumerate(passages):
            for statement in dict.fromkeys(evidence_statements(passage)):
                if words := word_list(statement):
                    self._add(statement, words, number)
        self._sizes = [len(statement.encode()) for statement in self._statements]
        # Shorter statements win ties, and then earlier ones: an article's lead says the most.
        self._prior = 1 / (1 + np.array(self._sizes) / 2000) / (1 + 0.02 * np.log1p(np.arange(len(self._sizes))))

    def _add(self, statement: str, words: list[str], passage: int) -> None:
        self.words.update(map(folded, words))
        self._terms.append(terms(words))
        for term in self._terms[-1]:
            self.postings[term].append(len(self._statements))
        self._statements.append(statement)
        self._passage.append(passage)

    def __bool__(self) -> bool:
        return bool(self._statements)

    def _weights(self, text: str) -> dict[str, float]:
        weights = {}
        for term in sorted(terms(word_list(text))):
            rarity = math.log(1 + (len(self._statements) + 2) / (len(self.postings.get(term, ())) + 1))
            # Short words are mostly function words, which a few statements are too few to show.
            substance = 0.4 if len(term) < 4 and term.isascii() and term.isalpha() else 1.0
            weights[term] = rarity * (_PAIR_WEIGHT if " " in term else substance)
        return weights

    def select(self, sentence: str, question: str, question_weight: float) -> Selection:
        """Cover the sentence's terms greedily; where that leaves much uncovered, spend the rest of the budget."""
        own = self._weights(sentence)
        wanted = {term: weight * question_weight for term, weight in self._weights(question).items()} | own
        relevance = np.full(len(self._statements), 1e-3)
        for term, weight in wanted.items():
            relevance[self.postings.get(term, [])] += weight
        ranked: list[int] = np.argsort(-relevance * self._prior, kind="stable")[:_CANDIDATES].tolist()
        best, chosen, room = ranked[0], [ranked[0]], _BUDGET - self._sizes[ranked[0]]
        enough = _WORTH_ADDING * sum(weight for term, weight in wanted.items() if term in self.postings)
        while True:
            wanted = {term: weight for term, weight in wanted.items() if term not in self._terms[chosen[-1]]}
            fitting = (row for row in ranked if self._sizes[row] <= room)
            gains = {row: sum(w for term, w in wanted.items() if term in self._terms[row]) for row in fitting}
            row = max(gains, key=gains.__getitem__, default=best)
            if gains.get(row, 0) <= enough:
                break
            chosen.append(row)
            room -= self._sizes[row]
        single = {term: weight for term, weight in own.items() if " " not in term}
        covered = sum(weight for term, weight in single.items() if term not in wanted)
        if covered < _WELL_COVERED * sum(single.values()) or len(single) < 8:
            for row in ranked:
                if row not in chosen and self._sizes[row] <= room and self._passage[row] == self._passage[best]:
                    chosen.append(row)
                    room -= self._sizes[row]
        chosen.sort()
        from_best = [row for row in chosen if self._passage[row] == self._passage[best]]
        text, excerpt = (" ".join(self._statements[row] for row in rows) for rows in (chosen, from_best))
        return Selection(text, self._passage[best], excerpt)
