"""Finds tables in lines of text: Markdown's, delimited ones, and columns aligned with spaces."""

import csv
import re
from collections.abc import Callable, Sequence

from lqc_guard.terms import has_digit
from lqc_guard.verify.evidence.statement import column_names

_RULE = re.compile(r"[\s|:+=-]*[-=]{2}[\s|:+=-]*")
_GAP = re.compile(r"\s{2,}")
_FEWEST_CELLS = 3
_LONGEST_NAME = 40
_LONGEST_ROW = 10_000


def is_rule(line: str) -> bool:
    """A line that only separates others."""
    return len(line) < _LONGEST_ROW and not line.strip(" \t|:+=-") and bool(_RULE.search(line[:_LONGEST_NAME]))


def _delimited(delimiter: str) -> Callable[[str], list[str]]:
    def split(line: str) -> list[str]:
        if f"{delimiter} " in line and '"' not in line and delimiter != "\t" and not re.search(rf"{delimiter}\S", line):
            return [line]  # Prose puts a space after each mark.
        return next(csv.reader([line], delimiter=delimiter), [])

    return split


def _between_bars(line: str) -> list[str]:
    line = line.strip()
    return (line[1:].removesuffix("|") if line.startswith("|") else line).split("|")


_SPLITTERS: tuple[Callable[[str], list[str]], ...] = (
    _between_bars,
    *map(_delimited, "\t;,"),
    lambda line: _GAP.split(line.strip()),
)


def _is_header(cells: Sequence[str], underlined: bool) -> bool:
    names = all(len(cell) <= _LONGEST_NAME and not cell[:1].isdigit() and ": " not in cell for cell in cells)
    few_digits = 3 * sum(map(has_digit, cells)) <= len(cells)
    return len(cells) > 1 and (underlined or (names and few_digits))


def table_at(lines: Sequence[str], first: int) -> tuple[list[list[str]], int] | None:
    """The table whose header is line `first`, as rows of cells, and the number of the line after it."""
    if first + 1 >= len(lines) or len(lines[first]) > _LONGEST_ROW:
        return None
    underlined = is_rule(lines[first + 1])
    for split in _SPLITTERS:
        header = [cell.strip() for cell in split(lines[first])]
        if not _is_header(header, underlined):
            continue
        rows, after = [header], first + 1 + underlined
        while after < len(lines) and len(lines[after]) <= _LONGEST_ROW and len(row := split(lines[after])) > 1:
            if len(row) < len(header) - 1 or (len(row) != len(header) and not rows[1:]):
                break
            last = len(header) - 1
            rows.append([cell.strip() for cell in (*row[:last], ", ".join(row[last:]))])
            after += 1
        if rows[1:]:
            return rows, after
    return _without_header(lines, first)


def _without_header(lines: Sequence[str], first: int) -> tuple[list[list[str]], int] | None:
    """Lines with as many cells each, between bars or gaps."""
    for split in (_SPLITTERS[0], _SPLITTERS[-1]):
        rows: list[list[str]] = []
        for at in range(first, len(lines)):
            row = [cell.strip() for cell in split(lines[at][:_LONGEST_ROW])]
            if len(row) < _FEWEST_CELLS or len(lines[at]) > _LONGEST_ROW or (rows and len(row) != len(rows[0])):
                break
            rows.append(row)
        if len(rows) > 1:
            return [column_names(len(rows[0])), *rows], first + len(rows)
    return None
