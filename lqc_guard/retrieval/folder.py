"""Evidence from a folder of the user's own documents, offline."""

import logging
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from pydantic import Field

from lqc_guard.errors import GuardError, RetrievalError
from lqc_guard.retrieval.base import Retriever
from lqc_guard.retrieval.files.reading import read_file
from lqc_guard.retrieval.ranking import Ranker, best_first
from lqc_guard.text import chunks
from lqc_guard.walking import files_under

_LONGEST_PAGE = 50_000
_LONGEST_CHUNK = 1000

_log = logging.getLogger("lqc_guard")


class FolderRetriever(Retriever):
    """Finds the files that best match a question. They are read once, when the retriever is made.

    Example:
        Guard(retriever=FolderRetriever("handbook"))

    Args:
        folder: Searched with its subfolders and links. A warning names each file that is skipped.
        k: The most files to return. A very long file counts as several.
    """

    folder: Path
    k: int = Field(default=3, gt=0)

    _pages: list[Document]
    _skipped: dict[str, str]
    _first_chunks: list[int]
    _ranker: Ranker

    def __init__(self, folder: str | Path, **options: Any) -> None:
        super().__init__(folder=folder, **options)
        self._pages, self._skipped = _read_folder(self.folder.expanduser())
        _warn_of(self.folder, self._skipped)
        if not self._pages:
            raise RetrievalError(f"{self.folder} has no text that can be read; name another folder.")
        # A page ranks by its best chunk, so that one relevant paragraph is not lost in a long file.
        texts: list[str] = []
        self._first_chunks = []
        for page in self._pages:
            self._first_chunks.append(len(texts))
            text = page.page_content
            texts += [f"{page.metadata['title']}\n{text[a:b]}" for a, b in chunks(text, _LONGEST_CHUNK)]
        self._ranker = Ranker(texts)

    @property
    def skipped(self) -> dict[str, str]:
        """Why each file or subfolder was left out, in whole or in part, by its path within the folder."""
        return dict(self._skipped)

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        scores = np.maximum.reduceat(self._ranker.scores(query), self._first_chunks)
        return [self._pages[row].model_copy(deep=True) for row in best_first(scores, self.k) if scores[row] > 0]


def _read_folder(folder: Path) -> tuple[list[Document], dict[str, str]]:
    """Names are relative, because verdicts reach clients, who need not learn the server's paths."""
    if not folder.is_dir():
        raise RetrievalError(f"{folder} is not a folder; name one that holds your documents.")
    pages: list[Document] = []
    skipped: dict[str, str] = {}

    def skip(path: Path, reason: str) -> None:
        skipped[path.relative_to(folder).as_posix()] = reason

    try:
        paths = files_under(folder, skip)
    except OSError as error:
        raise RetrievalError(f"{folder} cannot be read ({error.strerror}); fix that, or name another.") from error
    for path in paths:
        try:
            text, title, gap = read_file(path)
        except GuardError as error:
            skip(path, str(error))
            continue
        if gap:
            skip(path, gap)
        metadata = {"source": path.relative_to(folder).as_posix(), "title": title or path.stem}
        pages += (Document(text[a:b], metadata=dict(metadata)) for a, b in chunks(text, _LONGEST_PAGE))
    return pages, dict(sorted(skipped.items()))


def _warn_of(folder: Path, skipped: Mapping[str, str]) -> None:
    """One line for each reason, since a folder can hold hundreds of images. `repr` escapes control characters."""
    names_by_reason = defaultdict(list)
    for name, reason in skipped.items():
        names_by_reason[reason].append(repr(name))
    for reason, names in names_by_reason.items():
        _log.warning("Skipped in %s: %s. %s", folder, ", ".join(names), reason)
