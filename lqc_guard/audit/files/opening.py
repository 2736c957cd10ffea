"""Opens a file or standard input, gzipped or not."""

import gzip
import io
import json
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from lqc_guard import limits
from lqc_guard.errors import InputError

STANDARD_STREAM = "-"
CHARACTERS_AT_ONCE = 4096

_GZIP_START = b"\x1f\x8b"
_NOT_TEXT = {".xlsx", ".xls", ".ods", ".numbers", ".parquet", ".zip", ".zst", ".bz2", ".xz", ".pdf", ".docx"}
_UNDECODED = re.compile("[\udc80-\udcff]")


def suffix_of(path: str | Path) -> str:
    """The one before any `.gz`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


@contextmanager
def open_bytes(path: str | Path) -> Iterator[Any]:
    with ExitStack() as stack:
        raw: Any = sys.stdin.buffer if str(path) == STANDARD_STREAM else stack.enter_context(Path(path).open("rb"))
        is_gzipped = raw.peek(len(_GZIP_START)).startswith(_GZIP_START)
        try:
            yield stack.enter_context(gzip.open(raw)) if is_gzipped else raw
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"{path} is cut short or damaged ({error}); copy it again.") from error


@contextmanager
def open_text(path: str | Path, encoding: str | None = None) -> Iterator[io.TextIOWrapper]:
    """Line ends are kept, and `check_decoded` finds bytes that did not decode."""
    if suffix_of(path) in _NOT_TEXT:
        raise InputError(f"{path} is not a text file; save it as CSV, JSON Lines or plain text.")
    with open_bytes(path) as raw:
        try:
            file = io.TextIOWrapper(raw, encoding or json.detect_encoding(raw.peek(4)), "surrogateescape", newline="")
        except LookupError as error:
            raise InputError(f"--encoding {encoding} is unknown; try one such as cp1252 or gb18030.") from error
        try:
            yield file
        except UnicodeError as error:
            raise InputError(f"{path} is not {file.encoding} text; name its encoding with --encoding.") from error
        finally:
            file.detach()  # Standard input stays open.


def read_text(path: str | Path, encoding: str | None = None) -> str:
    with open_text(path, encoding) as file:
        try:
            return check_decoded(file.read())
        except InputError as error:
            raise InputError(f"{path}: {error}") from error


def lines_of(head: str, file: io.TextIOWrapper) -> Iterator[str]:
    """Those of a file whose `head` has been read. One that is too long ends the reading, and is never held whole."""
    read_line = partial(file.readline, limits.RECORD + 1)
    for line in chain(io.StringIO(head + read_line(), newline=""), iter(read_line, "")):
        if len(line) > limits.RECORD:
            raise InputError(f"A line is longer than the limit of {limits.RECORD:,} characters; split it.")
        yield line


def check_decoded(text: str) -> str:
    if not text.isascii() and _UNDECODED.search(text):
        raise InputError("The text is in another encoding; name it with --encoding, such as --encoding cp1252.")
    return text
