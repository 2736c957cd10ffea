"""Finds tables in lines of text: Markdown's, delimited ones, and columns aligned with spaces."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from lqc_guard.terms import has_digit
from lqc_guard.verify.evidence.statement import column_names
from lqc_guard.verify.markdown import CELL_BORDER

_RULE = re.compile(r"[-=]{2}")
_RULE_CHARACTERS = " \t|:+=-"
_GAP = re.compile(r"\s{2,}")
_YEAR = re.compile(r"(?:19|20)\d\d")
_AMOUNT = re.compile(r"[-+$€£]?\d")
_FEWEST_CELLS = 3
"""In a row of a table that has no header."""
_NAMES_FOR_EACH_WITH_DIGITS = 3
_LONGEST_NAME = 40
_LONGEST_ROW = 10_000

_Splitter = Callable[[str], list[str]]


class FoundTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    end: int
    """The number of the line after it."""


def is_rule(line: str) -> bool:
    """A line that only separates others."""
    return len(line) < _LONGEST_ROW and not line.strip(_RULE_CHARACTERS) and bool(_RULE.search(line[:_LONGEST_NAME]))


def _between_marks(mark: str, line: str) -> list[str]:
    """Prose puts a space after each comma or semicolon, and a table does not."""
    is_prose = mark != "\t" and f"{mark} " in line and '"' not in line and not re.search(rf"{mark}\S", line)
    return [line] if is_prose else next(csv.reader([line], delimiter=mark), [])


def _between_bars(line: str) -> list[str]:
    line = line.strip()
    inner = line[1:].removesuffix("|") if line.startswith("|") else line
    return [cell.replace("\\|", "|") for cell in CELL_BORDER.split(inner)]


def _between_gaps(line: str) -> list[str]:
    return _GAP.split(line.strip())


_SPLITTERS: tuple[_Splitter, ...] = (_between_bars, *(partial(_between_marks, mark) for mark in "\t;,"), _between_gaps)


def _split_lines(lines: Sequence[str], first: int, split: _Splitter) -> Iterator[list[str]]:
    """From line `first`, and up to one that is too long for a row."""
    for at in range(first, len(lines)):
        if len(lines[at]) > _LONGEST_ROW:
            return
        yield split(lines[at])


def _stripped(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells]


def _heads_amounts(name: str, below: str) -> bool:
    """As "Q1" or "2025" does. An id or a year in a row of data has its like below it."""
    if _YEAR.fullmatch(name):
        return bool(_AMOUNT.match(below)) and not _YEAR.fullmatch(below)
    return name[:1].isalpha() and bool(_AMOUNT.match(below))


def _are_names(cells: Sequence[str], next_row: Sequence[str]) -> bool:
    doubtful = [cell for cell, below in zip(cells, next_row) if not _heads_amounts(cell, below)]
    are_short = all(len(cell) <= _LONGEST_NAME and ": " not in cell for cell in cells)
    few_have_digits = _NAMES_FOR_EACH_WITH_DIGITS * sum(map(has_digit, doubtful)) <= len(cells)
    return are_short and few_have_digits and not any(cell[:1].isdigit() for cell in doubtful)


def _with_header(lines: Sequence[str], first: int, split: _Splitter) -> FoundTable | None:
    """The first row has the header's width. A later one may lack its last cell, or have more in it."""
    header, is_underlined = _stripped(split(lines[first])), is_rule(lines[first + 1])
    if len(header) <= 1:
        return None
    if not (is_underlined or _are_names(header, _stripped(next(_split_lines(lines, first + 1, split), [])))):
        return None
    body, last = first + 1 + is_underlined, len(header) - 1
    rows: list[list[str]] = []
    for cells in _split_lines(lines, body, split):
        fits = len(cells) >= last if rows else len(cells) == len(header)
        if len(cells) <= 1 or not fits:
            break
        rows.append(_stripped([*cells[:last], ", ".join(cells[last:])]))
    return FoundTable(header, rows, body + len(rows)) if rows else None


def _without_header(lines: Sequence[str], first: int, split: _Splitter) -> FoundTable | None:
    """Lines with as many cells each."""
    rows: list[list[str]] = []
    for cells in _split_lines(lines, first, split):
        if len(cells) < _FEWEST_CELLS or (rows and len(cells) != len(rows[0])):
            break
        rows.append(_stripped(cells))
    return FoundTable(column_names(len(rows[0])), rows, first + len(rows)) if len(rows) > 1 else None


def _tightly_aligned(lines: Sequence[str], first: int) -> FoundTable | None:
    """Columns of single words, some only a space apart. Unlike prose, each row has an amount and a wider gap."""
    header, rows = lines[first].split(), []
    for at, cells in enumerate(_split_lines(lines, first + 1, str.split), first + 1):
        if len(cells) != len(header) or not any(map(_AMOUNT.match, cells)) or not _GAP.search(lines[at].strip()):
            break
        rows.append(cells)
    is_table = len(rows) > 1 and len(header) >= _FEWEST_CELLS and _are_names(header, rows[0])
    return FoundTable(header, rows, first + 1 + len(rows)) if is_table else None


def table_at(lines: Sequence[str], first: int) -> FoundTable | None:
    """The table that begins at line `first`."""
    if first + 1 >= len(lines) or len(lines[first]) > _LONGEST_ROW:
        return None
    for split in _SPLITTERS:
        if table := _with_header(lines, first, split):
            return table
    if table := _tightly_aligned(lines, first):
        return table
    return _without_header(lines, first, _between_bars) or _without_header(lines, first, _between_gaps)
