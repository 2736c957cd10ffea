"""Lists the files under a folder, through links too, and each file once."""

from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path

Skip = Callable[[Path, str], None]
"""Is told of a path that is left out, and why."""

IS_HIDDEN = "It is hidden."
_HIDDEN_STARTS = (".", "~$")
"""How the names of hidden files, and of Word's and Excel's lock files, begin."""


def files_under(folder: Path, skip: Skip) -> list[Path]:
    return sorted(_Walk(folder, skip).files())


class _Walk:
    def __init__(self, folder: Path, skip: Skip) -> None:
        self._folder, self._skip = folder, skip
        self._seen = {folder.resolve()}
        self._links: deque[Path] = deque()

    def files(self) -> Iterator[Path]:
        """Links are followed last, so that a file goes by its own name if it has one in the folder."""
        yield from self._within(self._folder)
        while self._links:
            yield from self._at(self._links.popleft())

    def _within(self, folder: Path) -> Iterator[Path]:
        for path in sorted(folder.iterdir()):
            if path.name.startswith(_HIDDEN_STARTS):
                self._skip(path, IS_HIDDEN)
            elif path.is_symlink():
                self._links.append(path)
            else:
                yield from self._at(path)

    def _at(self, path: Path) -> Iterator[Path]:
        try:
            if obstacle := self._obstacle(path):
                self._skip(path, obstacle)
                return
            self._seen.add(path.resolve())
            if path.is_dir():
                yield from self._within(path)
            else:
                yield path
        except OSError as error:
            self._skip(path, f"It cannot be read ({error.strerror}).")

    def _obstacle(self, path: Path) -> str | None:
        if not path.exists():
            return "It is a link to nothing."
        if (target := path.resolve()) in self._seen:
            return "It was already reached under another name."
        if any(inner.resolve().is_relative_to(target) for inner in (path.parent, self._folder)):
            return "It links to a folder above it."
        return None if path.is_file() or path.is_dir() else "It is not a regular file."
