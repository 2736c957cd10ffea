"""Evidence as text and as data, and the values in it."""

import json
import math
import re
import warnings
from itertools import pairwise

from lqc_guard.conversation.questions import split_message
from lqc_guard.verify.evidence.documents import document_statements
from lqc_guard.verify.evidence.statement import LONGEST_STATEMENT
from lqc_guard.verify.values.reading import find_values, spellings
from lqc_guard.verify.values.value import MINUTES_A_DAY, Match, match
from tests.properties.parser import TRACER, of_data, of_text

_DOCUMENTS = [
    "# Boats\n\n[1] Tern\nIt seats four and must never\nleave the bay.\n---\nFees:\n  - Day: 4. Kiwi too.\n  - kiwi",
    '<doc title="Tern"><b>Old</b>[2] boat.</doc>\n<title>Skua</title>\nSold on 2026-03-12T09:00 to a kiwi.',
    "Fleet\n| boat | seats |\n|---|---|\n| Tern | 4 |\n| a\\|b | kiwi |",
    'boat,seats\n"Tern, old",4\nSkua,9,kiwi',
    "Tern    4    old\nSkua    9    kiwi",
    "Found: [Row(boat='Tern', fee=Decimal('1.50'), at=datetime.date(2026, 3, 1), path='C:\\d')]\nDone, kiwi.",
    '{"rows": [["a", 1.50]], "columns": ["b", "c"], "text": "# A\\nB \\ud800"}\n{"ok": false}\nkiwi',
]
_MARKS = [*"|,;\t\"':{}[]()=<>\\\n\r\0", "\n\n", "  ", "---", "# ", "a: ", "- ", "<a>", "7", "1if", "It rose. " * 40]
_SURROGATE = re.compile("[\ud800-\udfff]")


def _checked_statements(text):
    with warnings.catch_warnings(record=True, action="always") as warned:
        statements = document_statements(text)
    assert not warned
    for statement in statements:
        assert len(statement.text) <= LONGEST_STATEMENT
        assert not _SURROGATE.search(statement.label + statement.text)  # It would stop the tokenizer.
        edges = [0, *(edge for _, at in statement.fields for edge in at), len(statement.text)]
        assert edges == sorted(edges)
    return statements


@of_text(_DOCUMENTS, _MARKS)
def documents(text):
    """Statements are short, and their fields' offsets hold. They have the last line's words, as it is no header."""
    kept = "".join(statement.text for statement in _checked_statements(text))
    *_, last_line = "", *text.splitlines()
    may_be_syntax = not set("<>[]{}()").isdisjoint(last_line)
    assert may_be_syntax or TRACER not in last_line or TRACER in kept
    own, pasted = split_message(text)
    assert text.strip() in (own + pasted, pasted + own)


_RECORDS = [
    {"pier": "North", "berths": [{"id": "N-1", "fee": 12.5, "free": False}, {"id": "N-2", "fee": 9, "free": None}]},
    {"columns": ["boat", "seats", "seats"], "rows": [["Tern", 4, 41], ["Skua", 9, 91]], "data": 7},
    [["boat", "seats"], ["Tern", 4], ["Skua", 9, 17]],
    {"boat": ["Tern", "Skua"], "seats": [4, 9], "built": [1990, 2004]},
    [{"page_content": "It is old.\nIt leaks.", "year": 1902, "metadata": {"title": "Mill", "year": 2011}}],
    {"north": {"open": 8, "tags": [1, 2, 3]}, "south": {"open": 6, "tags": []}},
]


def _numbers_in(value):
    if isinstance(value, dict):
        return [number for key, inner in value.items() if key != "columns" for number in _numbers_in(inner)]
    if isinstance(value, list):
        return [number for inner in value for number in _numbers_in(inner)]
    return [str(value)] if type(value) in (int, float) else []


@of_data(_RECORDS)
def records(data):
    """JSON and Python's repr give the same statements, which hold every number."""
    as_json, as_repr = (
        [(statement.label, statement.text) for statement in _checked_statements(write({"found": data}))]
        for write in (json.dumps, repr)
    )
    assert as_json == as_repr
    kept = " ".join(text for _, text in as_json)
    assert all(number in kept for number in _numbers_in(data))


_VALUES = [
    "It cost about $1,204.50, or -3.5% more, for 1 hour 30 minutes and 2-3 kg of 1.2bn.",
    "Monday 3rd of March 2026 at 9:30 pm, 2026-03-12, 01/02/2026, 14h30, noon, half an hour, 3/4",
    "am 3. Mai um 8.15 Uhr für 1.234,5 €; 2026年3月5日 9時半に3万円",
]
_VALUE_WORDS = [*"0129.,:/-+ %$€'٣²İſK月日\0", "24", "31", "000", "May", "pm", " days", " years", "Monday", " million"]
_LANGUAGES = ("en", "de", "ja", "tr")


@of_text(_VALUES, _VALUE_WORDS)
def values(text):
    """Numbers, dates and times are disjoint slices of the text. Each is possible, and matches itself."""
    for language in _LANGUAGES:
        found = find_values(text, language)
        assert all(first.end <= second.start for first, second in pairwise(found))
        for value in found:
            assert value.text == text[value.start : value.end] != ""
            assert all(map(math.isfinite, value.amounts))
            assert all(day._replace(day=day.day or 1).date() for day in value.days)
            assert value.kind != "time" or all(0 <= minutes < MINUTES_A_DAY for minutes in value.amounts)
            assert match(value, value) is Match.EXACT
            assert spellings(value)
