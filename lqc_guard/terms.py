"""Words reduced to terms that can be compared in any language. The shipped models were trained on exactly these."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

_STEM_LETTERS = 5
_REMEMBERED_WORDS = 1 << 15
_IDLE_ZEROS = re.compile(r"^0(?=\d)|\.0+$|(?<=\.\d)0$")


@lru_cache(maxsize=_REMEMBERED_WORDS)
def folded(word: str) -> str:
    """The word without case, accents or digit grouping."""
    if word.isascii():
        return word.lower().replace(",", "")
    return "".join(c for c in unicodedata.normalize("NFKD", word.casefold()) if not unicodedata.combining(c))


def has_digit(word: str) -> bool:
    return any(map(str.isdigit, word))


def beginning(word: str) -> str:
    """The part of a word that inflection seldom changes."""
    return word[:_STEM_LETTERS]


@lru_cache(maxsize=_REMEMBERED_WORDS)
def stem(word: str) -> str:
    """A stem that needs no knowledge of the language. A number stays whole, less zeros that say nothing."""
    word = folded(word)
    if has_digit(word):
        return _IDLE_ZEROS.sub("", word)
    return beginning(word).removesuffix("s") or word


def terms(words: Sequence[str]) -> set[str]:
    """Stems, and pairs of neighbouring stems."""
    stems = [stem(word) for word in words]
    return {*stems, *map(" ".join, pairwise(stems))}
