"""BM25 over pieces of text, in any script."""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import bm25s
import numpy as np
from numpy.typing import NDArray

from lqc_guard.terms import stem
from lqc_guard.text import word_list

Scores = NDArray[np.float32]

_SHORTEST_INFLECTED = 3
_STEM_MARK = "-"
"""Keeps a stem apart from a word that is spelt alike, so that the exact word matches twice."""


def _is_one_character(word: str) -> bool:
    """With any marks that follow it, such as a Thai vowel."""
    return not word[1:].isalnum()


def _terms(text: str) -> list[str]:
    """Words; their stems; and pairs of characters, for scripts without spaces."""
    words = word_list(unicodedata.normalize("NFKC", text).casefold())
    stems = [stem(word) + _STEM_MARK for word in words if len(word) >= _SHORTEST_INFLECTED and word.isalpha()]
    pairs = [left + right for left, right in pairwise(words) if _is_one_character(left) and _is_one_character(right)]
    return words + stems + pairs


def best_first(scores: Scores, most: int | None = None) -> list[int]:
    """The rows with the highest scores. Of equal ones, the earlier comes first."""
    rows: list[int] = np.argsort(-scores, kind="stable")[:most].tolist()
    return rows


class Ranker:
    def __init__(self, texts: Sequence[str]) -> None:
        terms = [_terms(text) for text in texts]
        self._size = len(texts)
        self._index = bm25s.BM25() if any(terms) else None
        if self._index is not None:
            self._index.index(terms, show_progress=False)

    def scores(self, query: str) -> Scores:
        """One score per text, which is zero if the text shares no term with the query."""
        if self._index is None or not (terms := _terms(query)):
            return np.zeros(self._size, np.float32)
        return np.asarray(self._index.get_scores(list(dict.fromkeys(terms))), np.float32)
