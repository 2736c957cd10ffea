"""The unit of evidence: a sentence or a record, under the label that says what it is about."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from lqc_guard.text import Range, sentences
from lqc_guard.verify.values.moments import with_dates_spelled

LONGEST_STATEMENT = 300
_LONGEST_RECORD = 220
_LONGEST_LABEL, _LONGEST_KEY = 130, 60
_UNNAMED = "\0"
_KEY_BREAK = re.compile(r"_|(?<=[a-z]{3})(?=[A-Z][a-z])")
_SNAKE_CASE = re.compile(r"[A-Za-z]+(?:_[A-Za-z]+)+")

Cells = Sequence[tuple[str, str]]
"""A record's keys and values."""


@dataclass(eq=False)
class Table:
    """Records of one shape, or the items of a list."""

    name: str
    rows: list[Cells] = field(default_factory=list)


@dataclass(frozen=True)
class Statement:
    text: str
    label: str = ""
    fields: Sequence[tuple[str, Range]] = ()
    """For a record: each key, and where its value stands in `text`."""
    table: Table | None = None
    is_heading: bool = False


def column_names(count: int) -> list[str]:
    """Keys for a table that has no header. They tell columns apart, and are not shown."""
    return [f"{_UNNAMED}{number}" for number in range(count)]


def shown_key(key: str) -> str:
    return "" if key.startswith(_UNNAMED) else key


def key_words(key: str) -> str:
    return _KEY_BREAK.sub(" ", key[:_LONGEST_KEY]).strip()


def joined_label(*parts: str) -> str:
    """The parts from outer to inner. Of too many, the outermost and innermost say the most."""
    label = " > ".join(dict.fromkeys(filter(None, parts)))
    if len(label) > _LONGEST_LABEL:
        label = f"{label[: _LONGEST_LABEL // 2]}…{label[-_LONGEST_LABEL // 2 :]}"
    return with_dates_spelled(label)


def sentence_statements(text: str, label: str, table: Table | None = None) -> Iterator[Statement]:
    text = with_dates_spelled(text)
    return (Statement(text[start:end], label, table=table) for start, end in sentences(text, LONGEST_STATEMENT))


def record_name(cells: Cells) -> str:
    """What tells a record from its neighbours: its name or title, or else its first value."""
    named = (value for key, value in cells if key.lower().endswith(("name", "title")))
    return next(named, cells[0][1] if cells else "")[:_LONGEST_KEY]


def record_statements(cells: Cells, label: str, table: Table | None = None) -> Iterator[Statement]:
    """`key: value` lines. A record too long for one keeps its name on each."""
    cells = [(key, _readable(value)) for key, value in cells if value]
    if table:
        table.rows.append(cells)
    continued = joined_label(label, record_name(cells))
    text, fields = "", list[tuple[str, Range]]()
    for key, value in cells:
        if len(value) > _LONGEST_RECORD:
            yield from sentence_statements(value, joined_label(continued, shown_key(key)))
            continue
        if text and len(text) + len(key) + len(value) > _LONGEST_RECORD:
            yield Statement(text, label, fields, table)
            text, fields, label = "", [], continued
        field_text = f"{key}: {value}" if shown_key(key) else value
        text = f"{text}; {field_text}" if text else field_text
        fields.append((key, (len(text) - len(value), len(text))))
    if text:
        yield Statement(text, label, fields, table)


def _readable(value: str) -> str:
    return value.replace("_", " ") if _SNAKE_CASE.fullmatch(value) else with_dates_spelled(value)
