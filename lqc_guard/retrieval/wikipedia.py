"""Evidence from Wikipedia, or from any other MediaWiki site."""

import os
import threading
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any, NamedTuple, TypeVar

from cachetools import TTLCache
from langchain_core.callbacks import CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from pydantic import Field

from lqc_guard.errors import RetrievalError
from lqc_guard.retrieval.base import Retriever
from lqc_guard.retrieval.language import detect_language
from lqc_guard.retrieval.mediawiki import Visit
from lqc_guard.retrieval.page_text import page_text
from lqc_guard.retrieval.search_terms import names, search_terms, search_text
from lqc_guard.retrieval.wiki_client import TIMED_OUT, WikiClient
from lqc_guard.runtime.threads import within

Value = TypeVar("Value")

_WIKIPEDIA = "https://{language}.wikipedia.org/w/api.php"
_HITS = 10
_CACHE_SECONDS = 3600
_CHARACTERS_PER_KEY = 400
_CODE = r"^[a-z]{2,12}(-[a-z]{1,12}){0,2}$"


class _Page(NamedTuple):
    title: str
    url: str


class WikipediaRetriever(Retriever):
    """Finds whole articles, infoboxes included, in the question's language. The question's words go to the wiki.

    Example:
        Guard(retriever=WikipediaRetriever(contact="ops@example.com"))

    Args:
        contact: Your email address or site, for the User-Agent. The default is `LQC_GUARD_CONTACT`.
        language: A Wikipedia's code, such as "de". By default it is detected for each question.
        variant: The script, where a wiki has several, such as "zh-hans" or "sr-el".
        endpoint: Any MediaWiki `api.php`. `{language}` in it stands for the code. The default is
            `LQC_GUARD_WIKI_ENDPOINT`, or else Wikipedia.
        k: The most articles to return.
        timeout: Seconds for one question, with its wait for a turn and all its requests, pauses and retries.
        cache_size: Characters of searches and articles to keep, each for an hour.
    """

    contact: str | None = Field(
        default_factory=lambda: os.environ.get("LQC_GUARD_CONTACT"), pattern=r"^[^\r\n]*$", validate_default=True
    )
    language: str | None = Field(default=None, pattern=_CODE)
    variant: str | None = Field(default=None, pattern=_CODE)
    endpoint: str = Field(
        default_factory=lambda: os.environ.get("LQC_GUARD_WIKI_ENDPOINT") or _WIKIPEDIA,
        pattern=r"^https?://\S+$",
        validate_default=True,
    )
    k: int = Field(default=2, gt=0, le=_HITS)
    timeout: float = Field(default=12.0, gt=0, allow_inf_nan=False)
    cache_size: int = Field(default=10_000_000, ge=0)

    _client: WikiClient
    _cache: TTLCache[tuple[str, str, str], Any]
    _lock: threading.Lock

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._client = WikiClient(self.endpoint.replace("{language}", "en"), self.contact)
        self._lock = threading.Lock()
        self._cache = TTLCache(self.cache_size, _CACHE_SECONDS, getsizeof=_size)

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the options are pickled. The connections and the cache stay behind."""
        return partial(type(self), **dict(self)), ()

    def _get_relevant_documents(self, query: str, *, run_manager: CallbackManagerForRetrieverRun) -> list[Document]:
        if not (terms := search_terms(query)):
            return []
        url = self.endpoint
        if "{language}" in url:
            url = url.replace("{language}", self.language or detect_language(query))
        deadline = time.monotonic() + self.timeout
        try:
            return within(self.timeout, lambda: self._documents(url, terms, deadline))
        except TimeoutError as error:
            raise RetrievalError(TIMED_OUT) from error
        except (LookupError, TypeError, AttributeError) as error:
            raise RetrievalError("The wiki's reply is not the MediaWiki API's; check the endpoint.") from error

    def _documents(self, url: str, terms: list[str], deadline: float) -> list[Document]:
        documents: list[Document] = []
        with closing(Visit(self._client, url, deadline)) as visit:
            key = ("search", url, search_text(terms, " "))
            for page in self._remembered(key, lambda: _articles(visit, _titles(visit, terms))):
                if text := self._remembered(("page", url, page.title), partial(self._text, visit, page.title)):
                    documents.append(Document(text, metadata={"source": page.url, "title": page.title}))
                if len(documents) == self.k:
                    break
        return documents

    def _text(self, visit: Visit, title: str) -> str:
        return page_text(visit.page_html(title, self.variant))

    def _remembered(self, key: tuple[str, str, str], fetch: Callable[[], Value]) -> Value:
        with self._lock:
            value: Value | None = self._cache.get(key)
        if value is None:
            value = fetch()
            if _size(value) <= self.cache_size:
                with self._lock:
                    self._cache[key] = value
        return value


def _titles(visit: Visit, terms: list[str]) -> list[str]:
    """The hits, those that the question names first."""
    question = search_text(terms, " ")
    titles = _search(visit, question)
    if terms[1:] and not any(names(question, title) for title in titles):
        titles += _search(visit, search_text(terms, " OR "))
    return sorted(dict.fromkeys(titles), key=lambda title: not names(question, title))[:_HITS]


def _search(visit: Visit, text: str) -> list[str]:
    # By default a hit must hold every word, which few articles do for a whole question. Wikis without
    # CirrusSearch only warn about the profile.
    options = {"srsearch": text, "srqdprofile": "perfield_builder_relaxed", "srprop": "", "srinfo": ""}
    reply = visit.action("query", list="search", srlimit=_HITS, **options)
    return [hit["title"] for hit in reply["query"]["search"]]


def _articles(visit: Visit, titles: list[str]) -> list[_Page]:
    """Where the titles lead, without missing pages and disambiguation pages."""
    if not titles:
        return []
    options = {"titles": "|".join(titles), "prop": "info|pageprops", "inprop": "url", "ppprop": "disambiguation"}
    reply = visit.action("query", redirects=1, converttitles=1, **options)["query"]
    for step in ("normalized", "converted", "redirects"):
        moves = {move["from"]: move["to"] for move in reply.get(step, [])}
        titles = [moves.get(title, title) for title in titles]
    pages = reply["pages"].values() if isinstance(reply["pages"], dict) else reply["pages"]  # format 1 or 2
    usable = {page["title"]: _Page(page["title"], page["fullurl"]) for page in pages if _is_article(page)}
    return [usable[title] for title in dict.fromkeys(titles) if title in usable]


def _is_article(page: dict[str, Any]) -> bool:
    """The API marks the others by a key, whose value may be an empty string."""
    return not ("missing" in page or "invalid" in page or "disambiguation" in page.get("pageprops", {}))


def _size(value: object) -> int:
    """Roughly, with an allowance for the key."""
    return len(str(value)) + _CHARACTERS_PER_KEY
