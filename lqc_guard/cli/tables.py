"""Streams the rows of CSV, JSON Lines and plain text files, as people save them."""

import argparse
import csv
import io
import json
import re
import sys
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any, Literal, get_args

from lqc_guard import limits
from lqc_guard.cli.columns import Columns, Row
from lqc_guard.errors import InputError

Format = Literal["csv", "jsonl", "text"]
Line = tuple[int, str]
Rows = Iterator[tuple[int, Row | InputError]]

STANDARD_STREAM = "-"
SUFFIXES: Mapping[str, Format] = {".csv": "csv", ".tsv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl"}
_NOT_TEXT = {".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".gz", ".zip", ".pdf", ".docx"}
_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_HEADER_WITHIN = 50
_UNDECODED = re.compile("[\udc80-\udcff]")


def _column_choice(text: str) -> tuple[str, str]:
    column, _, name = text.partition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form COLUMN=NAME, such as text=Frage")
    return column, name


def add_table_options(options: argparse._ActionsContainer) -> None:
    """The options that `read_rows` names in its messages. `table_options(args)` hands them on to it."""
    options.add_argument("--format", choices=get_args(Format), help="the file's format (default: by its name)")
    options.add_argument("--encoding", metavar="NAME", help="such as cp1252 (default: UTF-8, UTF-16 or UTF-32)")
    options.add_argument(
        "--column",
        type=_column_choice,
        action="append",
        metavar="COLUMN=NAME",
        help="what the file calls a column; may be repeated",
    )


def table_options(args: argparse.Namespace) -> dict[str, Any]:
    return {"format": args.format, "encoding": args.encoding, "names": dict(args.column or ())}


@contextmanager
def open_text(path: str | Path, encoding: str | None = None) -> Iterator[io.TextIOWrapper]:
    """A file, or standard input for "-". Line ends are kept, and `check_decoded` finds bytes that did not decode."""
    if Path(path).suffix.lower() in _NOT_TEXT:
        raise InputError(f"{path} is not a text file; save it as CSV, JSON Lines or plain text.")
    with ExitStack() as stack:
        raw: Any = sys.stdin.buffer if str(path) == STANDARD_STREAM else stack.enter_context(Path(path).open("rb"))
        try:
            file = io.TextIOWrapper(raw, encoding or json.detect_encoding(raw.peek(4)), "surrogateescape", newline="")
        except LookupError as error:
            raise InputError(f"--encoding {encoding} is unknown; try one such as cp1252 or gb18030.") from error
        stack.callback(file.detach)  # Standard input stays open.
        try:
            yield file
        except UnicodeError as error:
            raise InputError(f"{path} is not {file.encoding} text; name its encoding with --encoding.") from error


def read_text(path: str | Path, encoding: str | None = None) -> str:
    with open_text(path, encoding) as file:
        try:
            return check_decoded(file.read())
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


def check_decoded(text: str) -> str:
    if _UNDECODED.search(text):
        raise InputError("The text is in another encoding; name it with --encoding, such as --encoding cp1252.")
    return text


def read_rows(
    path: str | Path,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    *,
    format: Format | None = None,
    encoding: str | None = None,
    names: Mapping[str, str] | None = None,
) -> Rows:
    """Each row's first line number, with the row or with what is wrong with it. Empty rows are left out.

    A fault of the whole file raises `InputError`. CSV cells are strings, and JSON values keep their types.

    Args:
        columns: Those that each row must have. If there is only one, the file may be plain text, one row a line.
        optional: Further columns to look for; a row lacks the key if the file lacks the column.
        names: The file's own name for a column, from `--column`.
    """
    wanted = Columns(columns, optional, names or {})
    csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.EVIDENCE))
    with open_text(path, encoding) as file:
        numbered = dropwhile(lambda line: not line[1].strip(), enumerate(file, 1))
        if not (first := next(numbered, None)):
            return
        format = format or SUFFIXES.get(Path(path).suffix.lower()) or _format_of(first[1], wanted)
        yield from _READERS[format](chain([first], numbered), wanted)


def _format_of(first_line: str, wanted: Columns) -> Format:
    if re.match(r'\s*\{\s*"', first_line):
        return "jsonl"
    separator = _header_separator(first_line, wanted)
    if len(wanted.required) > 1 or wanted.chosen or separator == "\t":  # Spreadsheets save tabbed tables as .txt.
        return "csv"
    if separator:
        raise InputError(
            f"The first line, {first_line.strip()!r:.80}, may be a header; pass --format csv or --format text."
        )
    return "text"


def _text_rows(lines: Iterator[Line], wanted: Columns) -> Rows:
    if len(wanted.required) > 1:
        raise InputError(f"Plain text has no columns {', '.join(wanted.required)}; use CSV or JSON Lines.")
    for number, line in lines:
        if line.strip():
            try:
                yield number, Row({wanted.required[0]: check_decoded(line.rstrip("\r\n"))}, {})
            except InputError as error:
                yield number, error


def _json_rows(lines: Iterator[Line], wanted: Columns) -> Rows:
    for at, (number, line) in enumerate(lines):
        line = line.lstrip("\ufeff").strip()  # Files joined end to end have byte-order marks inside.
        if at == 0 and (line == "{" or line.startswith("[")):
            raise InputError("The file is one JSON document; save it as JSON Lines, with one object on each line.")
        if line:
            try:
                record = _json_record(check_decoded(line), wanted)
                yield number, Row(record, wanted.among(record))
            except InputError as error:
                yield number, error


def _json_record(line: str, wanted: Columns) -> dict[str, Any]:
    try:
        value = json.loads(line, parse_constant=lambda _: None)  # Python writes NaN for a missing value.
    except (ValueError, RecursionError) as error:
        cause = f"{error.msg}, character {error.colno}" if isinstance(error, json.JSONDecodeError) else "too large"
        raise InputError(f"The line is not valid JSON ({cause}); put one whole object on each line.") from error
    if isinstance(value, str) and len(wanted.required) == 1:
        return {wanted.required[0]: value}
    if not isinstance(value, dict):
        raise InputError(f"The line is not a JSON object; write one with the keys {', '.join(wanted.required)}.")
    return value


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _header_separator(line: str, wanted: Columns) -> str | None:
    """The separator that makes this line a header with the wanted columns, if any does."""
    splits = {separator: _cells(line, separator) for separator in (_NO_SEPARATOR, *_SEPARATORS)}
    fitting = [separator for separator, cells in splits.items() if not wanted.missing(cells)]
    return max(fitting, key=lambda separator: len(splits[separator]), default=None)


def _distinct(header: Sequence[str]) -> list[str]:
    """Names for the header's cells, so that none of the user's columns hides another."""
    names: list[str] = []
    for at, cell in enumerate(header, 1):
        names.append(f"{cell} (column {at})".strip() if not cell or cell in names else cell)
    return names


def _csv_rows(lines: Iterator[Line], wanted: Columns) -> Rows:
    head = list(islice(lines, _HEADER_WITHIN))
    separators = [_header_separator(line, wanted) for _, line in head]
    tables = [_cells(line, separator) if separator else [] for (_, line), separator in zip(head, separators)]
    if not any(separators):
        check_decoded(head[0][1])
        likeliest = max((_cells(line, separator) for _, line in head[:5] for separator in _SEPARATORS), key=len)
        hint = " If the file has no header, pass --format text." if len(wanted.required) == 1 else ""
        raise InputError(wanted.complaint(likeliest) + hint)
    # A title such as "Question" is a header of one column, so the line that fills the most cells wins.
    start = max(range(len(head)), key=lambda at: sum(map(bool, tables[at])))
    header = tables[start]
    check_decoded(head[start][1])
    wanted.among(header)  # Refuses a wanted column that is there twice.
    names = _distinct(header)
    found = wanted.among(names)
    for number, cells in _records(chain(head[start + 1 :], lines), separators[start] or _NO_SEPARATOR):
        try:
            if isinstance(cells, csv.Error):
                raise InputError(f"The row's quotes do not pair up ({cells}); write a quote inside a cell twice.")
            if any(cell.strip() for cell in cells[len(names) :]):
                raise InputError(
                    f"The row has {len(cells)} cells and the header has {len(names)}; "
                    "put quotes around a cell that holds the separator."
                )
            stripped = [check_decoded(cell).strip() for cell in cells]
            if any(stripped) and stripped != header:  # Files joined end to end repeat the header.
                yield number, Row(dict(zip(names, chain(cells, [""] * len(names)))), found)
        except InputError as error:
            yield number, error


def _records(lines: Iterator[Line], separator: str) -> Iterator[tuple[int, list[str] | csv.Error]]:
    """After a record that does not parse, reading resumes at its second line, so a stray quote costs one row."""
    again: deque[Line] = deque()
    taken: list[Line] = []

    def feed() -> Iterator[str]:
        while line := again.popleft() if again else next(lines, None):
            taken.append(line)
            yield line[1]

    while True:
        taken.clear()
        try:
            cells = next(csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True), None)
        except csv.Error as error:
            again.extendleft(reversed(taken[1:]))
            yield taken[0][0], error
            continue
        if cells is None:
            return
        yield taken[0][0], cells


_READERS = {"csv": _csv_rows, "jsonl": _json_rows, "text": _text_rows}
