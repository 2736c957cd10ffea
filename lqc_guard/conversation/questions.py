"""Finds questions in what the user and the assistant wrote."""

import re

from lqc_guard.text import QUESTION_MARKS, sentences

_PARAGRAPH_BREAK = re.compile(r"\n[ \t]*\n\s*")
_LONGEST_OWN_WORDS = 400
_MOST_OWN_LINES = 2
_LONGEST_REQUEST = 300
_INTRODUCES_TEXT = re.compile(r": |：")


def holds_a_question(text: str) -> bool:
    return any(mark in text for mark in QUESTION_MARKS)


def request_in(message: str) -> str:
    """The user's own request, without what they pasted around it; empty if the two cannot be told apart."""
    found = [message[start:end] for start, end in sentences(message, _LONGEST_REQUEST)]
    if len(found) == 1 and not found[0].endswith(QUESTION_MARKS):
        return _INTRODUCES_TEXT.split(found[0])[0]
    ends = dict.fromkeys(found[:1] + found[-1:])
    return " ".join(sentence for sentence in ends if sentence.endswith(QUESTION_MARKS))


def _is_brief(text: str) -> bool:
    return len(text) <= _LONGEST_OWN_WORDS and text.count("\n") < _MOST_OWN_LINES


def _asks_last(first: str, last: str) -> bool:
    """Whether the last of a message's paragraphs is likelier than the first to be the user's own."""
    if len(last) > _LONGEST_OWN_WORDS:
        return False
    first_introduces_nothing = first.endswith(".")
    return holds_a_question(last) or len(last) < len(first) or (_is_brief(last) and first_introduces_nothing)


def split_message(text: str) -> tuple[str, str]:
    """A user's own words, and what they pasted beside them. It guesses, so a search uses `request_in` instead."""
    text = text.strip()
    if _is_brief(text):
        return text, ""
    first, *rest = _PARAGRAPH_BREAK.split(text)
    if rest:
        last = rest[-1]
        if _asks_last(first, last):
            return last, text[: -len(last)]
        if len(first) <= _LONGEST_OWN_WORDS:
            return first, text[len(first) :]
    start, _ = sentences(text, _LONGEST_OWN_WORDS)[-1]
    return text[start:], text[:start]
