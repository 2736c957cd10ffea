"""Gives the guard evidence through the `wikipedia` package, for an app that already uses and configures it.

    guard = Guard(retriever=WikipediaPackageRetriever())

Any LangChain retriever plugs in the same way. The package sets no time-out, so `Guard(retrieval_timeout=)` is what
ends a hung search; and its text has no infoboxes.
"""

from contextlib import suppress

import wikipedia
from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever

from lqc_guard.retrieval.search_terms import search_terms, search_text


class WikipediaPackageRetriever(BaseRetriever):
    """Searches in the language that the app has set with `wikipedia.set_lang`."""

    k: int = 2

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        # Without OR, a hit would have to hold every word of the question.
        search = search_text(search_terms(query), " OR ")
        documents = []
        for title in wikipedia.search(search, results=self.k) if search else []:
            with suppress(wikipedia.DisambiguationError, wikipedia.PageError):
                page = wikipedia.page(title, auto_suggest=False)  # A suggestion would replace the exact title.
                documents.append(Document(page.content, metadata={"source": page.url, "title": page.title}))
        return documents
