"""Streams the records of a file, whatever its format."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, dropwhile
from pathlib import Path
from typing import Literal, get_args

from lqc_guard.audit.files import binary_files, json_files
from lqc_guard.audit.files.columns import Columns
from lqc_guard.audit.files.json_documents import document_values, is_document
from lqc_guard.audit.files.opening import CHARACTERS_AT_ONCE, check_decoded, lines_of, open_text, suffix_of
from lqc_guard.audit.files.tables import Line, Records, csv_records, header_separator
from lqc_guard.errors import InputError

Format = Literal["csv", "json", "jsonl", "parquet", "text", "xlsx"]

SUFFIXES: Mapping[str, Format] = {
    ".csv": "csv",
    ".tsv": "csv",
    ".json": "json",
    ".jsonl": "json",
    ".ndjson": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
}
"""Whether JSON is one document or a record a line shows in how it begins, and often not in its name."""

_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')


def read_records(
    path: str | Path, wanted: Columns, format: Format | None = None, encoding: str | None = None
) -> Records:
    """Empty rows are left out. CSV cells are strings, and other formats keep their types.

    Raises:
        InputError: For a fault of the whole file, or one after which it cannot be read on.
    """
    if format not in (None, *get_args(Format)):
        raise InputError(f"--format {format} is unknown; pass one of {', '.join(get_args(Format))}.")
    match format := format or SUFFIXES.get(suffix_of(path)):
        case "parquet":
            yield from binary_files.parquet_records(path, wanted)
        case "xlsx":
            yield from binary_files.workbook_records(path, wanted)
        case _:
            with open_text(path, encoding) as file:
                yield from _text_file_records(file, wanted, format)


def read_rows(
    path: str | Path,
    columns: Sequence[str],
    optional: Sequence[str] = (),
    *,
    format: Format | None = None,
    encoding: str | None = None,
    names: Mapping[str, str] | None = None,
) -> Records:
    """Records that also have the wanted columns under the names that were asked for.

    Args:
        columns: Those that each row must have. If there is only one, the file may be plain text, one row a line.
        optional: Further columns to look for; a row lacks the key if the file lacks the column.
        names: The file's own name or dotted path for a column, from `--column`.
    """
    wanted = Columns(columns, optional, names or {})
    for line, record in read_records(path, wanted, format, encoding):
        try:
            yield line, record if isinstance(record, InputError) else record | wanted.of(record)
        except InputError as error:
            yield line, error


def _text_file_records(file: io.TextIOWrapper, wanted: Columns, format: Format | None) -> Records:
    head = file.read(CHARACTERS_AT_ONCE)  # Not a line, because a whole document may be on one.
    if format is None and _JSON_START.match(head):
        format = "json"
    if format == "json" and is_document(head):
        return json_files.document_records(document_values(head, file.read), wanted)
    numbered = dropwhile(lambda line: not line[1].strip(), enumerate(lines_of(head, file), 1))
    if not (first := next(numbered, None)):
        return iter(())
    lines = chain([first], numbered)
    match format or _csv_or_text(first[1], wanted):
        case "csv":
            return csv_records(lines, wanted)
        case "text":
            return _plain_records(lines, wanted)
        case _:
            return json_files.line_records(lines, wanted)


def _csv_or_text(first_line: str, wanted: Columns) -> Format:
    separator = header_separator(first_line, wanted)
    if not wanted.of_plain_text or wanted.chosen or separator == "\t":  # Spreadsheets save tabbed tables as .txt.
        return "csv"
    if separator:
        raise InputError(
            f"The first line, {first_line.strip()!r:.80}, may be a header; pass --format csv or --format text."
        )
    return "text"


def _plain_records(lines: Iterator[Line], wanted: Columns) -> Records:
    if not (column := wanted.of_plain_text):
        raise InputError("Plain text lacks the columns that this command needs; use CSV or JSON Lines.")
    for number, line in lines:
        if line.strip():
            try:
                yield number, {column: check_decoded(line.rstrip("\r\n"))}
            except InputError as error:
                yield number, error
