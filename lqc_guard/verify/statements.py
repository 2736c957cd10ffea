"""Cuts answers and evidence into the statements that are compared."""

import json
import re
from collections.abc import Iterator
from typing import Any

from lqc_guard.text import Range, sentences, word_list

_LONGEST_CLAIM = 320
_LONGEST_STATEMENT = 300
_LONGEST_RECORD = 200
_LONGEST_LABEL = 60
_DEEPEST_JSON = 32
_FENCE = re.compile(r"^[ \t]{0,12}(`{3,}|~{3,})([^`\n]*)$", re.MULTILINE)
_CITATION = re.compile(r"\[\d{1,3}\]")
_KEY_BREAK = re.compile(r"_|(?<=[a-z]{3})(?=[A-Z])")


def _prose(answer: str) -> Iterator[Range]:
    """The parts outside closed code fences."""
    start, opening = 0, None
    for fence in _FENCE.finditer(answer):
        if opening is None:
            opening = fence
        elif fence[1].startswith(opening[1]) and not fence[2].strip():
            yield start, opening.start()
            start, opening = fence.end(), None
    yield start, len(answer)


def answer_sentences(answer: str) -> list[Range]:
    """The sentences that could make a claim: those outside code blocks that have a word."""
    ranges = ((at + a, at + b) for at, end in _prose(answer) for a, b in sentences(answer[at:end], _LONGEST_CLAIM))
    return [(start, end) for start, end in ranges if word_list(answer[start:end])]


def _prose_statements(text: str) -> Iterator[str]:
    text = _CITATION.sub("", text)
    return (text[start:end] for start, end in sentences(text, _LONGEST_STATEMENT))


def _value(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_value, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "unknown" if value is None else str(value)


def _record_statements(node: Any, label: str, depth: int) -> Iterator[str]:
    """JSON as lines of `key: value`. An object's plain fields stay together, under the key that holds it."""
    if depth > _DEEPEST_JSON:
        raise RecursionError
    fields = node.items() if isinstance(node, dict) else (("", item) for item in node)
    heading = f"{label} - " if label else ""
    line = ""
    for key, value in fields:
        name = _KEY_BREAK.sub(" ", key)
        if isinstance(value, dict) or (isinstance(value, list) and any(isinstance(v, dict | list) for v in value)):
            yield from _record_statements(value, name[:_LONGEST_LABEL] or label, depth + 1)
        elif len(field := f"{name}: {_value(value)}" if name else _value(value)) > _LONGEST_RECORD:
            yield from _prose_statements(field)
        elif line and len(line) + len(field) > _LONGEST_RECORD:
            yield f"{heading}{line}."
            line = field
        else:
            line = f"{line}; {field}" if line else field
    if line:
        yield f"{heading}{line}."


def evidence_statements(text: str) -> list[str]:
    if text.lstrip().startswith(("{", "[")):
        try:
            # Numbers stay as written, so that 12.50 matches an answer's "12.50".
            found = list(_record_statements(json.loads(text, parse_float=str, parse_int=str), "", 0))
            return [statement.encode(errors="replace").decode() for statement in found]  # JSON can escape a surrogate.
        except (ValueError, RecursionError):
            pass  # prose that begins with a bracket
    return list(_prose_statements(text))
