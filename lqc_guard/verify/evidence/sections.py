"""A passage read into entries. Each turn of a conversation brings the same passages again, so they are remembered."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cachetools import LRUCache, cached

from lqc_guard.results import Passage
from lqc_guard.retrieval.language import detect_language
from lqc_guard.runtime.threads import stop_if_abandoned
from lqc_guard.terms import folded, terms
from lqc_guard.text import word_list
from lqc_guard.verify.evidence.passages import passage_statements
from lqc_guard.verify.evidence.statement import Statement, sentence_statements
from lqc_guard.verify.values.reading import find_values
from lqc_guard.verify.values.surroundings import stems
from lqc_guard.verify.values.value import Value

REMEMBERED_BYTES = 24_000_000
"""About 50,000 words of prose."""
# Roughly what Python needs to hold each.
_CHARACTER_BYTES, _TERM_BYTES, _ENTRY_BYTES, _SECTION_BYTES = 8, 110, 800, 2000


@dataclass(frozen=True)
class Source:
    passage: Passage
    language: str
    by_user: bool = False
    """The user's own words, which cannot overrule a document or a tool."""


@dataclass(frozen=True, eq=False)
class Entry:
    statement: Statement
    source: Source
    terms: set[str]

    @cached_property
    def values(self) -> list[Value]:
        return find_values(self.statement.text, self.source.language, self.statement.fields)

    @cached_property
    def label_values(self) -> list[Value]:
        return find_values(self.statement.label, self.source.language)

    @cached_property
    def stems(self) -> frozenset[str]:
        return stems(f"{self.statement.label} {self.statement.text}")

    @cached_property
    def size(self) -> int:
        """In UTF-8 bytes, which track tokens across scripts better than characters do."""
        return len(self.statement.text.encode())

    def as_passage(self) -> Passage:
        return self.source.passage.model_copy(update={"text": self.statement.text})


class Section(NamedTuple):
    """The entries of one source. Threads and turns share it, so nothing may change it."""

    source: Source
    entries: Sequence[Entry]
    words: frozenset[str]
    """Those of the statements and their labels, folded."""


def _bytes_held(section: Section) -> int:
    characters = sum(len(value) for _, value in section.source.passage if isinstance(value, str))
    entries = sum(_ENTRY_BYTES + _TERM_BYTES * len(entry.terms) for entry in section.entries)
    return _SECTION_BYTES + _CHARACTER_BYTES * characters + entries


@cached(LRUCache(REMEMBERED_BYTES, getsizeof=_bytes_held), lock=threading.Lock())
def read_section(passage: Passage, text: str, *, by_user: bool, copy: int) -> Section:
    """Read `text`, which is the passage's or a part of it.

    Args:
        copy: How often the same evidence has had this text before. Sources, entries and tables are told apart by
            identity, so each copy needs its own.
    """
    source = Source(passage, detect_language(text), by_user)
    if by_user:
        statements = list(sentence_statements(text, ""))
    else:
        statements = passage_statements(passage.model_copy(update={"text": text}))
    entries, every_word = [], set[str]()
    for statement in {(found.label, found.text): found for found in statements}.values():
        stop_if_abandoned()
        if words := word_list(statement.text):
            label_words = word_list(statement.label)
            entries.append(Entry(statement, source, terms(words) | terms(label_words)))
            every_word.update(map(folded, words + label_words))
    return Section(source, entries, frozenset(every_word))
