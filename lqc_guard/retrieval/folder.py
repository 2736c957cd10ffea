"""Evidence from a folder of the user's own text and Markdown files, offline."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from pydantic import Field

from lqc_guard.errors import RetrievalError
from lqc_guard.retrieval.base import Retriever
from lqc_guard.retrieval.ranking import Ranker, chunks

_SUFFIXES = (".txt", ".md", ".markdown")
_LONGEST_PAGE = 50_000
_LONGEST_CHUNK = 1000
_HEADING = re.compile(r"\A(?:---\n.*?\n---\n)?\s*# +([^\n]+)", re.DOTALL)  # The first line, after any front matter.


class FolderRetriever(Retriever):
    """Finds the files that best match a question. They are read once, when the retriever is made.

    Example:
        Guard(retriever=FolderRetriever("handbook"))

    Args:
        folder: Searched with its subfolders, except hidden ones.
        k: The most files to return. A very long file counts as several.
    """

    folder: Path
    k: int = Field(default=3, gt=0)

    _pages: list[Document]
    _first_chunks: list[int]
    _ranker: Ranker

    def __init__(self, folder: str | Path, **options: Any) -> None:
        super().__init__(folder=folder, **options)
        self._pages = list(_pages(self.folder.expanduser()))
        if not self._pages:
            raise RetrievalError(f"{self.folder} has no text in {', '.join(_SUFFIXES)} files; name another folder.")
        # A page ranks by its best chunk, so that one relevant paragraph is not lost in a long file.
        texts: list[str] = []
        self._first_chunks = []
        for page in self._pages:
            self._first_chunks.append(len(texts))
            text = page.page_content
            texts += [f"{page.metadata['title']}\n{text[a:b]}" for a, b in chunks(text, _LONGEST_CHUNK)]
        self._ranker = Ranker(texts)

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        scores = np.maximum.reduceat(self._ranker.scores(query), self._first_chunks)
        best = np.argsort(-scores, kind="stable")[: self.k]
        return [self._pages[row].model_copy(deep=True) for row in best if scores[row] > 0]


def _pages(folder: Path) -> Iterator[Document]:
    if not folder.is_dir():
        raise RetrievalError(f"{folder} is not a folder; name one that holds text or Markdown files.")
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder)
        if path.suffix.lower() in _SUFFIXES and path.is_file() and not any(p.startswith(".") for p in name.parts):
            text = _read(path)
            heading = _HEADING.match(text)
            # The source is relative because verdicts reach clients, who need not learn the server's paths.
            metadata = {"source": name.as_posix(), "title": heading[1].strip() if heading else path.stem}
            yield from (Document(text[a:b], metadata=dict(metadata)) for a, b in chunks(text, _LONGEST_PAGE))


def _read(path: Path) -> str:
    try:
        decoded = charset_normalizer.from_path(path).best()
    except OSError as error:
        raise RetrievalError(f"{path} cannot be read ({error.strerror}); fix that, or move the file.") from error
    if decoded is None:
        raise RetrievalError(f"{path} is not text in any known encoding; save it as UTF-8, or move it.")
    return str(decoded).replace("\r\n", "\n")
