"""Tables with a header, as people and spreadsheets save them."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from typing import Any, NamedTuple

from lqc_guard import limits
from lqc_guard.audit.files.cells import is_blank
from lqc_guard.audit.files.columns import Columns
from lqc_guard.audit.files.opening import check_decoded
from lqc_guard.errors import InputError

Line = tuple[int, str]
Records = Iterator[tuple[int, dict[str, Any] | InputError]]
"""Each record's first line, with the record or with what is wrong with it."""

HEADER_WITHIN = 50
_TITLE_WITHIN = 5
_LONGEST_HEADER = 1_000_000
_LONGEST_CELL = 2 * limits.EVIDENCE
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"


class Header(NamedTuple):
    position: int
    cells: list[str]

    @property
    def names(self) -> list[str]:
        """Distinct, so that none of the user's columns hides another."""
        names: dict[str, None] = {}
        for at, name in enumerate(self.cells, 1):
            while not name or name in names:
                name = f"{name} (column {at})".strip()
            names[name] = None
        return list(names)

    @property
    def width(self) -> int:
        """Up to its last name. Pandas leaves the first column without one."""
        return max((at for at, cell in enumerate(self.cells, 1) if cell), default=0)

    def is_data(self, cells: Sequence[Any]) -> bool:
        """Files joined end to end repeat the header."""
        stripped = [cell.strip() if isinstance(cell, str) else cell for cell in cells]
        return not all(map(is_blank, cells)) and stripped != self.cells


def find_header(head: Sequence[list[str]], wanted: Columns) -> Header | None:
    """A title such as "Question" is a header of one column, so the first of the widest rows wins."""
    fitting = [Header(at, cells) for at, cells in enumerate(head) if not wanted.missing(cells)]
    header = max(fitting, key=lambda header: header.width, default=None)
    if header:
        wanted.among(header.cells)  # Refuses a wanted column that is there twice.
    return header


def likeliest_header(rows: Iterable[list[str]]) -> list[str]:
    """For a message on a file whose header lacks a column."""
    return max((list(filter(None, cells)) for cells in rows), key=len, default=[])


def _cells(line: str, separator: str) -> list[str]:
    """Of a line that may be the header."""
    cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def header_separator(line: str, wanted: Columns) -> str | None:
    """The separator that makes this line a header with the wanted columns, if any does."""
    # The limit is the process's own, and by default refuses a long passage.
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
    splits = {separator: _cells(line, separator) for separator in (_NO_SEPARATOR, *_SEPARATORS)}
    fitting = [separator for separator, cells in splits.items() if not wanted.missing(cells)]
    return max(fitting, key=lambda separator: len(splits[separator]), default=None)


def csv_records(lines: Iterator[Line], wanted: Columns) -> Records:
    head = list(islice(lines, HEADER_WITHIN))
    header, separator = _header_and_separator([line for _, line in head], wanted)
    names = header.names
    for number, cells in _split(chain(head[header.position + 1 :], lines), separator):
        try:
            if header.is_data(checked := _checked(cells, len(names))):
                yield number, dict(zip(names, chain(checked, repeat(""))))
        except InputError as error:
            yield number, error


def _header_and_separator(head: Sequence[str], wanted: Columns) -> tuple[Header, str]:
    separators = list(_header_separators(head, wanted))
    rows = [_cells(line, separator) if separator else [] for line, separator in zip(head, separators)]
    if not (header := find_header(rows, wanted)):
        check_decoded(head[0])
        splits = (_cells(line, separator) for line in head[:_TITLE_WITHIN] for separator in _SEPARATORS)
        hint = " If the file has no header, pass --format text." if wanted.of_plain_text else ""
        raise InputError(wanted.complaint(likeliest_header(splits)) + hint)
    check_decoded(head[header.position])
    return header, separators[header.position] or _NO_SEPARATOR


def _header_separators(head: Sequence[str], wanted: Columns) -> Iterator[str | None]:
    """For each line. Below a header, a cell can hold what looks like a wider one, such as a Markdown table's."""
    above: str | None = None
    is_within_quotes = False
    for line in head:
        separator = header_separator(line, wanted)
        if is_within_quotes or above not in (None, _NO_SEPARATOR, separator):
            separator = None
        yield separator
        above = separator or above
        if above and line.count('"') % 2:
            is_within_quotes = not is_within_quotes


def _checked(cells: list[str] | csv.Error, width: int) -> list[str]:
    if isinstance(cells, csv.Error):
        raise InputError(
            f"The row's quotes do not pair up, or a cell is too long ({cells}); write a quote inside a cell twice."
        )
    if not all(map(is_blank, cells[width:])):
        raise InputError(
            f"The row has {len(cells)} cells and the header has {width}; "
            "put quotes around a cell that holds the separator."
        )
    return [check_decoded(cell) for cell in cells]


def _split(lines: Iterator[Line], separator: str) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """After a row that does not parse, reading resumes at its second line, so a stray quote costs one row."""
    parse = partial(csv.reader, delimiter=separator, skipinitialspace=True, strict=True)
    taken: list[Line] = []

    def row_from(source: Iterable[Line]) -> list[str] | csv.Error:
        def texts() -> Iterator[str]:
            for line in source:
                taken.append(line)
                yield line[1]

        taken.clear()
        try:
            return next(parse(texts()))
        except csv.Error as error:
            return error

    again: Line | None = None
    while first := again or next(lines, None):
        row, again = row_from(chain([first], lines)), None
        yield first[0], row
        if isinstance(row, csv.Error) and len(taken) > 1:
            _, *within, again = taken
            # A quote that one of these leaves open would run into the same fault, so none is given a second line.
            yield from ((line[0], row_from([line])) for line in within)
