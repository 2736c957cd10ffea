"""Parquet files and Excel workbooks."""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from io import BufferedReader
from itertools import chain, islice, zip_longest
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from lqc_guard.audit.files.cells import as_json
from lqc_guard.audit.files.columns import Columns
from lqc_guard.audit.files.opening import open_bytes
from lqc_guard.audit.files.tables import HEADER_WITHIN, Header, Records, find_header, likeliest_header
from lqc_guard.errors import GuardError, InputError, needs_extra

_ROWS_AT_ONCE = 64
_READ_BUFFER = 1 << 20
"""Without one, pyarrow reads a whole row group, which may be the whole file."""


@contextmanager
def _seekable(path: str | Path) -> Iterator[IO[bytes]]:
    """Both formats have their index at the end."""
    with open_bytes(path) as source:
        if isinstance(source, BufferedReader) and source.seekable():
            yield source
            return
        with TemporaryFile() as copy:
            shutil.copyfileobj(source, copy)
            yield copy


@contextmanager
def _read_as(path: str | Path, format: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except GuardError:
        raise
    except Exception as error:  # A damaged file can make a parser raise anything.
        raise InputError(f"{path} cannot be read as {format} ({error!s:.200}); {remedy}.") from error


def parquet_records(path: str | Path, wanted: Columns) -> Records:
    with needs_extra("audit"):
        import pyarrow.parquet
    with _seekable(path) as source, _read_as(path, "Parquet", "export it again"):
        file = pyarrow.parquet.ParquetFile(source, buffer_size=_READ_BUFFER, pre_buffer=False)
        wanted.among(file.schema_arrow.names)
        batches = file.iter_batches(_ROWS_AT_ONCE, use_threads=False)
        rows = chain.from_iterable(batch.to_pylist(maps_as_pydicts="lossy") for batch in batches)
        for number, row in enumerate(rows, 1):
            yield number, {name: _without_null_fields(as_json(cell)) for name, cell in row.items()}


def _without_null_fields(value: Any) -> Any:
    """Parquet gives each object of a column the fields of all the others too."""
    if isinstance(value, dict):
        return {name: _without_null_fields(inner) for name, inner in value.items() if inner is not None}
    return [_without_null_fields(inner) for inner in value] if isinstance(value, list) else value


def workbook_records(path: str | Path, wanted: Columns) -> Records:
    """From every sheet that has the wanted columns."""
    with needs_extra("audit"):
        import openpyxl
    with _seekable(path) as source, _read_as(path, "a workbook", "save it as .xlsx"):
        with warnings.catch_warnings(action="ignore"):  # It remarks on styles, which are not read.
            book = openpyxl.load_workbook(source, read_only=True, data_only=True)
        with closing(book):
            yield from _sheet_records(book.worksheets, wanted)


def _sheet_records(sheets: list[Any], wanted: Columns) -> Records:
    heads = {sheet: _head(sheet) for sheet in sheets}
    headers = {sheet: header for sheet, head in heads.items() if (header := find_header(head, wanted))}
    if not headers:
        raise InputError(wanted.complaint(likeliest_header(chain.from_iterable(heads.values()))))
    for sheet, header in headers.items():
        origin = {"lqc_sheet": sheet.title} if len(headers) > 1 else {}
        for number, cells in islice(enumerate(_rows(sheet), 1), header.position + 1, None):
            if header.is_data(cells):
                widened = Header(header.position, header.cells + [""] * (len(cells) - len(header.cells)))
                yield number, dict(zip_longest(widened.names, cells, fillvalue="")) | origin


def _head(sheet: Any) -> list[list[str]]:
    return [[str(cell).strip() for cell in cells] for cells in islice(_rows(sheet), HEADER_WITHIN)]


def _rows(sheet: Any) -> Iterator[list[Any]]:
    from openpyxl.utils.escape import unescape

    sheet.reset_dimensions()  # Some programs state too small a size, which would cut the sheet short.
    for row in sheet.iter_rows(values_only=True):
        cells = ("" if cell is None else as_json(cell) for cell in row)
        yield [unescape(cell) if isinstance(cell, str) else cell for cell in cells]
