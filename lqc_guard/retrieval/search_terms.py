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
"""Of 100, how closely a part of the question must match a title."""
_LONGEST_ENDING = 2
"""Characters by which a title may be longer than the whole question, as a plural is."""


def search_terms(question: str) -> list[str]:
    """The question's words, with nothing left that the search engine would read as syntax."""
    runs: list[str] = []
    previous = -1
    for start, end in words(question):
        word = question[start:end][:_LONGEST_TERM]
        # Text without spaces stays in one piece, for the wiki's own segmenter.
        if start == previous and len(runs[-1]) < _LONGEST_TERM:
            runs[-1] += word
        else:
            runs.append(word)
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
    name, asked = _plain(_QUALIFIER.sub("", title)), _plain(question[:_LONGEST_QUESTION])
    if len(name) > len(asked) + _LONGEST_ENDING:  # `partial_ratio` would look for the question in the title.
        return False
    return fuzz.partial_ratio(f" {name}", f" {asked}") >= _NAMED_FROM


def _plain(text: str) -> str:
    return " ".join(word_list(text)).casefold()
