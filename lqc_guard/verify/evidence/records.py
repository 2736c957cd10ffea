"""Statements from nested data: each record under the keys and names that lead to it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from lqc_guard.terms import has_digit
from lqc_guard.verify.evidence.data import cell, is_plain
from lqc_guard.verify.evidence.statement import (
    Statement,
    Table,
    column_names,
    joined_label,
    key_words,
    record_name,
    record_statements,
    shown_key,
)

_PROSE_FROM = 130
_FEWEST_COUNTED = 3
# Keys that only wrap the content, and would cost tokens on every statement.
_WRAPPERS = frozenset({"results", "result", "data", "text", "content", "page content", "documents", "metadata"})

ReadText = Callable[[str, str], Iterable[Statement]]
"""Makes statements of a long string, given its label."""


def _is_prose(value: Any) -> bool:
    return isinstance(value, str) and (len(value) >= _PROSE_FROM or "\n" in value)


def _as_rows(node: dict[str, Any]) -> dict[str, Any] | list[Any]:
    """Tables that come as columns, or as a header and rows, turned into records."""
    header, rows = node.get("columns"), node.get("rows", node.get("data"))
    if isinstance(header, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        rest = {key: value for key, value in node.items() if value is not header and value is not rows}
        return {**rest, "rows": [dict(zip(map(str, header), row)) for row in rows]}
    lengths = {len(value) if isinstance(value, list) and is_plain(value) else 0 for value in node.values()}
    if len(node) >= _FEWEST_COUNTED and len(lengths) == 1 and min(lengths) > 1:
        return [dict(zip(node, row)) for row in zip(*node.values())]
    return node


def _as_records(items: list[Any]) -> list[Any]:
    """Rows that come as lists, under the first one if that holds names, or else under their columns' numbers."""
    if not all(isinstance(item, list) and is_plain(item) for item in items):
        return items
    first = [cell(value) for value in items[0]]
    if items[1:] and not any(map(has_digit, first)) and any(has_digit(cell(value)) for value in items[1]):
        return [dict(zip(first + column_names(len(row))[len(first) :], row)) for row in items[1:]]
    return [dict(zip(column_names(len(row)), row)) for row in items]


def _counted(key: str, value: Any) -> tuple[str, str]:
    several = isinstance(value, list) and len(value) >= _FEWEST_COUNTED
    return key, cell(value) + (f" ({len(value)} in all)" if several else "")


class RecordReader:
    def __init__(self, read_text: ReadText) -> None:
        self._read_text = read_text

    def read(self, node: Any, label: str, key: str = "", table: Table | None = None) -> Iterator[Statement]:
        node = _as_rows(node) if isinstance(node, dict) else node
        inner = joined_label(label, "" if key in _WRAPPERS else shown_key(key))
        if _is_prose(node):
            yield from self._read_text(node, inner)
        elif is_plain(node) and not (isinstance(node, list) and any(map(_is_prose, node))):
            yield from record_statements([_counted(key, node)], label, table)
        elif isinstance(node, dict):
            yield from self._record(node, inner, table)
        else:
            rows = Table(key or "results")
            for item in _as_records(node):
                yield from self.read(item, inner, table=rows)

    def _record(self, node: dict[str, Any], label: str, table: Table | None) -> Iterator[Statement]:
        if isinstance(about := node.get("metadata"), dict):  # It names the document that stands beside it.
            node = about | {key: value for key, value in node.items() if value is not about}
        plain, nested = [], []
        for key, value in node.items():
            name = key_words(cell(key))
            if is_plain(value) and not _is_prose(value) and not _is_prose(cell(value)):
                plain.append(_counted(name, value))
            else:
                nested.append((name, value))
        yield from record_statements(plain, label, table)
        if table and plain:
            label = joined_label(label, record_name(plain))
        # Records under different keys, with the same fields, are the rows of one table.
        shapes = {tuple(value) if isinstance(value, dict) else None for _, value in nested}
        siblings = Table("entries") if len(nested) > 1 and len(shapes) == 1 and None not in shapes else None
        for name, value in nested:
            yield from self.read(value, label, name, siblings)
