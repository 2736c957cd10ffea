"""Turns the names of files, folders and patterns into files."""

import glob
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from lqc_guard.audit.files.opening import STANDARD_STREAM, suffix_of
from lqc_guard.audit.files.reading import SUFFIXES
from lqc_guard.errors import InputError
from lqc_guard.walking import IS_HIDDEN, files_under

_UNKNOWN_FORMAT = "Its name does not show its format; name it to have it read."


def find_files(sources: Iterable[str | os.PathLike[str]], notify: Callable[[str], None]) -> list[str]:
    """In a fixed order, and each file once. `notify` is told of what a folder holds that is not read."""
    files: dict[str, str] = {}
    for source in (os.fspath(source) for source in sources):
        found = [file for match in _matches(source) for file in _files_at(match, notify)]
        if not found:
            raise InputError(f"{source} gives no file; a folder is searched for {', '.join(SUFFIXES)}, gzipped or not.")
        for file in found:
            files.setdefault(os.path.realpath(file), file)
    return list(files.values())


def _matches(source: str) -> list[str]:
    if source == STANDARD_STREAM or Path(source).exists():
        return [source]
    if glob.escape(source) == source:
        Path(source).stat()  # Raises the error that names it.
    return sorted(glob.glob(source, recursive=True))  # noqa: PTH207  (`Path.glob` refuses absolute patterns)


def _files_at(path: str, notify: Callable[[str], None]) -> Iterator[str]:
    if not Path(path).is_dir():
        yield path
        return

    def skip(entry: Path, reason: str) -> None:
        if reason != IS_HIDDEN:  # The guard's own journals and locks lie beside the logs.
            notify(f"{entry} is skipped. {reason}")

    for file in files_under(Path(path), skip):
        if suffix_of(file) in SUFFIXES:
            yield str(file)
        else:
            skip(file, _UNKNOWN_FORMAT)
