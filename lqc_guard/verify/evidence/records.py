"""Statements from nested data: each record under the keys and names that lead to it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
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


def _keyed(header: Sequence[str], row: Sequence[Any]) -> dict[str, Any]:
    """A cell beyond the header, or under a name that a join has repeated, goes under its column's number."""
    record: dict[str, Any] = {}
    for at, (number, value) in enumerate(zip(column_names(len(row)), row)):
        has_own_name = at < len(header) and header[at] not in record
        record[header[at] if has_own_name else number] = value
    return record


def _as_rows(node: dict[str, Any]) -> dict[str, Any] | list[Any]:
    """Tables that come as columns, or as a header and rows, turned into records."""
    rows_key = "rows" if "rows" in node else "data"
    header, rows = node.get("columns"), node.get(rows_key)
    if isinstance(header, list) and isinstance(rows, list) and all(isinstance(row, list) for row in rows):
        names = [str(name) for name in header]
        rest = {key: value for key, value in node.items() if key not in ("columns", rows_key)}
        return {**rest, "rows": [_keyed(names, row) for row in rows]}
    lengths = {len(value) if isinstance(value, list) and is_plain(value) else 0 for value in node.values()}
    if len(node) >= _FEWEST_COUNTED and len(lengths) == 1 and min(lengths) > 1:
        return [dict(zip(node, row)) for row in zip(*node.values())]
    return node


def _holds_digits(row: Sequence[Any]) -> bool:
    return any(has_digit(cell(value)) for value in row)


def _as_records(items: list[Any]) -> list[Any]:
    """Rows that come as lists, under the first one if that holds names, or else under their columns' numbers."""
    if not all(isinstance(item, list) and is_plain(item) for item in items):
        return items
    first, *rest = items
    if rest and not _holds_digits(first) and _holds_digits(rest[0]):
        names = [cell(value) for value in first]
        return [_keyed(names, row) for row in rest]
    return [_keyed([], row) for row in items]


def _with_metadata_lifted(node: dict[str, Any]) -> dict[str, Any]:
    """Metadata names the document that stands beside it. A field that says otherwise than the record's own stays."""
    if not isinstance(metadata := node.get("metadata"), dict):
        return node
    own = {key: value for key, value in node.items() if key != "metadata"}
    differing = {key: value for key, value in metadata.items() if own.get(key, value) != value or key == "metadata"}
    return metadata | own | ({"metadata": differing} if differing else {})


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
            yield from self._read_text(cell(node), inner)
        elif is_plain(node) and not (isinstance(node, list) and any(map(_is_prose, node))):
            yield from record_statements([_counted(key, node)], label, table)
        elif isinstance(node, dict):
            yield from self._record(node, inner, table)
        else:
            rows = Table(key or "results")
            for item in _as_records(node):
                yield from self.read(item, inner, table=rows)

    def _record(self, node: dict[str, Any], label: str, table: Table | None) -> Iterator[Statement]:
        plain, nested = [], []
        for key, value in _with_metadata_lifted(node).items():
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
