"""The words that say what a value measures."""

from typing import NamedTuple

from lqc_guard.terms import has_digit, stem
from lqc_guard.text import word_list
from lqc_guard.verify.values.value import Value

_NEAR_WORDS = 3
_REACH = 50
"""In characters, more than those words take."""


def stems(text: str) -> frozenset[str]:
    return frozenset(stem(word) for word in word_list(text) if not has_digit(word))


def stems_beside(value: Value, text: str) -> frozenset[str]:
    before = word_list(text[max(0, value.start - _REACH) : value.start])[-_NEAR_WORDS:]
    after = word_list(text[value.end : value.end + _REACH])[:_NEAR_WORDS]
    return stems(" ".join([*before, value.text, *after]))


class Surroundings(NamedTuple):
    """Stems around a claimed value, from the nearest outwards."""

    beside: frozenset[str]
    claim: frozenset[str]
    question: frozenset[str]
