"""Writes rows as CSV or JSON Lines, to a file that appears whole or not at all."""

import csv
import json
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

from lqc_guard.errors import InputError

Record = Mapping[str, Any]

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")


def _cell(value: Any) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    text = "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def write_json_lines(file: TextIO, rows: Iterable[Record]) -> None:
    for row in rows:  # Escapes keep the output valid on any terminal, and for a lone surrogate in the user's columns.
        print(json.dumps(row), file=file)


def write_csv(file: TextIO, rows: Iterable[Record], last_columns: Sequence[str], separator: str) -> None:
    """Rows wait in a temporary file, because the header needs every key and JSON records may differ in theirs."""
    names: dict[str, None] = {}
    with TemporaryFile("w+") as waiting:
        for row in rows:
            names |= dict.fromkeys(row)
            print(json.dumps(row), file=waiting)
        header = [*(name for name in names if name not in last_columns), *last_columns]
        # Quoting everything keeps a cell whole in a spreadsheet that expects another separator.
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL)
        writer.writerow(map(_cell, header))
        waiting.seek(0)
        writer.writerows([_cell(row.get(name)) for name in header] for row in map(json.loads, waiting))


@contextmanager
def open_output(target: Path | None, source: str | Path, encoding: str) -> Iterator[TextIO]:
    """Standard output, or a file that takes the target's place only when the block ends well."""
    if target is None:
        yield sys.stdout
        return
    if target.exists() and Path(source).exists() and target.samefile(source):
        raise InputError(f"{target} is the input file; choose another name for --output.")
    if target.exists() and not target.is_file():
        raise InputError(f"{target} is not an ordinary file; give --output a file's name, or leave it out.")
    target = target.resolve()  # A link keeps pointing at the results.
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        partial.touch(target.stat().st_mode & 0o777 | 0o200 if target.exists() else 0o666)
    except OSError as error:
        raise InputError(f"Could not write to {target.parent} ({error.strerror}); choose another --output.") from error
    try:
        with partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
