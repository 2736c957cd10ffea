"""Turns a question into wiki searches, and tells which titles it names."""

import re

from rapidfuzz import fuzz

from lqc_guard.text import word_list, words

_LONGEST_SEARCH = 300
_LONGEST_TERM = 60
_LONGEST_QUESTION = 2000
_OPERATORS = ("AND", "OR", "NOT")
_QUALIFIER = re.compile(r"\s*\([^()]*\)$")
_NAMED_FROM = 85


def search_terms(question: str) -> list[str]:
    """The question's words, with nothing left that the search engine would read as syntax."""
    runs: list[str] = []
    previous = -1
    for start, end in words(question):
        # Text without spaces stays in one piece, for the wiki's own segmenter.
        joins = start == previous and len(runs[-1]) < _LONGEST_TERM
        runs.append((runs.pop() if joins else "") + question[start:end][:_LONGEST_TERM])
        previous = end
    return list(dict.fromkeys(run.lower() if run in _OPERATORS else run for run in runs))


def search_text(terms: list[str], separator: str) -> str:
    """The terms in order. Where the API's limit leaves no room for all, names and long words stay."""
    kept, room = set(), _LONGEST_SEARCH + len(separator)
    for term in sorted(terms, key=lambda term: (not term.istitle(), -len(term))):
        if len(term) + len(separator) <= room:
            kept.add(term)
            room -= len(term) + len(separator)
    return separator.join(term for term in terms if term in kept)


def names(question: str, title: str) -> bool:
    """Whether the title stands in the question, give or take an inflection."""
    name, asked = (" ".join(word_list(t)).casefold() for t in (_QUALIFIER.sub("", title), question[:_LONGEST_QUESTION]))
    return len(name) <= len(asked) + 2 and fuzz.partial_ratio(f" {name}", f" {asked}") >= _NAMED_FROM
