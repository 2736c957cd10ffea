"""BM25 over pieces of text, in any script."""

import unicodedata
from collections.abc import Sequence
from itertools import pairwise

import bm25s
import numpy as np
from numpy.typing import NDArray

from lqc_guard.text import Range, sentences, word_list

_PREFIX = 5


def chunks(text: str, longest: int) -> list[Range]:
    """Runs of whole sentences that cover all but white space."""
    packed: list[Range] = []
    for start, end in sentences(text, longest):
        packed.append((packed.pop()[0] if packed and end - packed[-1][0] <= longest else start, end))
    return packed


def _terms(text: str) -> list[str]:
    """Words; their beginnings, which survive inflection; and pairs of characters, for scripts without spaces."""
    words = word_list(unicodedata.normalize("NFKC", text).casefold())
    beginnings = [f"{word[:_PREFIX].removesuffix('s')}-" for word in words if len(word) > 2 and word.isalpha()]
    pairs = [a + b for a, b in pairwise(words) if not a[1:].isalnum() and not b[1:].isalnum()]
    return words + beginnings + pairs


class Ranker:
    def __init__(self, texts: Sequence[str]) -> None:
        terms = [_terms(text) for text in texts]
        self._size, self._index = len(texts), bm25s.BM25() if any(terms) else None
        if self._index is not None:
            self._index.index(terms, show_progress=False)

    def scores(self, query: str) -> NDArray[np.float32]:
        """One score per text, which is zero if the text shares no term with the query."""
        if self._index is None or not (terms := _terms(query)):
            return np.zeros(self._size, np.float32)
        return np.asarray(self._index.get_scores(list(dict.fromkeys(terms))), np.float32)
