"""Writes rows as CSV or JSON Lines, to a file that appears whole or not at all."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, TextIO

from lqc_guard.errors import InputError

Rows = Iterable[Mapping[str, Any]]

PREFIX = "lqc_"
"""Of the columns that are added to the user's."""
JSON_LINES = (".jsonl", ".ndjson")
_SEPARATORS = {".csv": ",", ".tsv": "\t"}
ROW_FORMATS = (*_SEPARATORS, *JSON_LINES)

_FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?([eE][+-]?\d+)?")
_PERMISSIONS, _OWNER_WRITES, _ANYONE_WRITES = 0o777, 0o200, 0o666


def check_target(target: Path, option: str, suffixes: tuple[str, ...], sources: Iterable[str]) -> None:
    """Refuse, before the work begins, a name that its results could not be saved under."""
    if target.suffix.lower() not in suffixes:
        raise InputError(f"{option} {target} cannot be used; give a name that ends in {' or '.join(suffixes)}.")
    if not target.resolve().parent.is_dir():
        raise InputError(f"There is no folder {target.parent}; make it, or choose another {option}.")
    if not target.exists():
        return
    if any(Path(source).exists() and target.samefile(source) for source in sources):
        raise InputError(f"{target} is the input file, or one of them; choose another name or folder for {option}.")
    if not target.is_file():
        raise InputError(f"{target} is not an ordinary file; give {option} a file's name, or leave it out.")


def beside(target: Path, purpose: str) -> Path:
    """A hidden file that belongs to the target. A link keeps pointing at the results."""
    target = target.resolve()
    return target.with_name(f".{target.name}.{purpose}")


@contextmanager
def replacing(target: Path, encoding: str = "utf-8") -> Iterator[TextIO]:
    """A file that takes the target's place only when the block ends well."""
    partial = beside(target, "partial")
    partial.unlink(missing_ok=True)  # A run that was killed leaves one.
    permissions = target.stat().st_mode & _PERMISSIONS if target.exists() else _ANYONE_WRITES
    partial.touch(permissions | _OWNER_WRITES)
    try:
        with partial.open("w", encoding=encoding, errors="backslashreplace", newline="") as file:
            yield file
        partial.replace(target.resolve())
    finally:
        partial.unlink(missing_ok=True)


def write_rows(target: Path | TextIO, rows: Rows) -> None:
    if not isinstance(target, Path):
        _write_json_lines(target, rows)
    elif separator := _SEPARATORS.get(target.suffix.lower()):
        with replacing(target, "utf-8-sig") as file:  # Excel reads UTF-8 only after a byte-order mark.
            _write_csv(file, rows, separator)
    else:
        with replacing(target) as file:
            _write_json_lines(file, rows)


def _write_json_lines(file: TextIO, rows: Rows) -> None:
    for row in rows:  # Escapes keep the output valid on any terminal, and for a lone surrogate in the user's columns.
        print(json.dumps(row), file=file)


def _write_csv(file: TextIO, rows: Rows, separator: str) -> None:
    """Rows wait in a temporary file, because the header needs every key and JSON records may differ in theirs."""
    names: dict[str, None] = {}
    with TemporaryFile("w+") as waiting:
        for row in rows:
            names |= dict.fromkeys(row)
            print(json.dumps(row), file=waiting)
        header = sorted(names, key=lambda name: name.startswith(PREFIX))
        # Quoting everything keeps a cell whole in a spreadsheet that expects another separator.
        writer = csv.writer(file, delimiter=separator, quoting=csv.QUOTE_ALL)
        writer.writerow(map(_cell, header))
        waiting.seek(0)
        writer.writerows([_cell(row.get(name)) for name in header] for row in map(json.loads, waiting))


def _cell(value: Any) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    if value is None:
        return ""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
