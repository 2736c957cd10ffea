"""MediaWiki's two APIs, and their ways of failing: the Action API for searches, and the REST API for pages."""

import json
import re
import threading
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import quote

import httpx

from lqc_guard.errors import RetrievalError
from lqc_guard.retrieval.wiki_client import TIMED_OUT, Reply, WikiClient, WikiError, line

_TRIES = 3
_PAUSE = 1.0
"""Seconds before the second try, unless the wiki says otherwise. It doubles with each try."""
_LONGEST_CODE = 60
_BUSY = {"HTTP 429", "HTTP 502", "HTTP 503", "HTTP 504", "cirrussearch-too-busy-error", "maxlag", "ratelimited"}
_NOT_ALLOWED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
_NO_SUCH_PAGE = b"rest-nonexistent-title"


class Visit:
    """One question's requests to the wiki whose `api.php` is at `url`.

    It has the line from its first request until it is closed. If questions took turns by the request, a crowd of them
    would all run out of time together.
    """

    def __init__(self, client: WikiClient, url: str, deadline: float) -> None:
        self._client, self._url, self._deadline = client, httpx.URL(url), deadline
        self._turn: threading.Lock | None = None

    def close(self) -> None:
        if self._turn:
            self._turn.release()

    def action(self, name: str, **parameters: str | int) -> dict[str, Any]:
        url = self._url.copy_merge_params({"action": name, **parameters, "format": "json", "formatversion": 2})
        return _parsed(self._get(url, {}, _action_error))

    def page_html(self, title: str, variant: str | None) -> str:
        """The rendered page, which is empty if it has been deleted since the search."""
        url = self._url.join(f"rest.php/v1/page/{quote(title.replace(' ', '_'), safe='')}/html")
        reply = self._get(url, {"Accept-Language": variant} if variant else {}, _rest_error)
        if reply.status == HTTPStatus.OK and reply.headers.get("Content-Type", "").startswith("text/html"):
            return reply.body.decode(errors="replace")
        if reply.status == HTTPStatus.NOT_FOUND and _NO_SUCH_PAGE in reply.body:
            return ""
        return self._html_without_rest_api(title, variant)

    def _html_without_rest_api(self, title: str, variant: str | None) -> str:
        """For wikis before MediaWiki 1.35, and web servers that do not route `rest.php`."""
        options = {"page": title, "prop": "text"} | ({"variant": variant} if variant else {})
        try:
            html: str = self.action("parse", redirects=1, disableeditsection=1, **options)["parse"]["text"]
        except WikiError as error:
            if error.code == "missingtitle":
                return ""
            raise
        return html

    def _get(self, url: httpx.URL, headers: Mapping[str, str], error_in: Callable[[Reply], str | None]) -> Reply:
        self._take_turn()
        for attempt in range(_TRIES):
            reply = self._client.get(url, headers, self._deadline)
            if (code := error_in(reply)) is None:
                return reply
            if code not in _BUSY:
                raise self._client.refusal(code, "Check the retriever's endpoint and language.")
            self._client.pause(reply.retry_after(_PAUSE * 2**attempt), code)
            busy = self._client.refusal(code, "It is busy; try again later.")
        raise busy

    def _take_turn(self) -> None:
        if not self._turn:
            turn = line().turn
            if not turn.acquire(timeout=max(self._deadline - time.monotonic(), 0)):
                raise RetrievalError(TIMED_OUT)
            self._turn = turn


def _rest_error(reply: Reply) -> str | None:
    """Only refusals count. Any other failure may mean that the wiki has no REST API."""
    code = f"HTTP {reply.status}"
    return code if code in _BUSY or reply.status in _NOT_ALLOWED else None


def _action_error(reply: Reply) -> str | None:
    """Most errors come with HTTP 200. Only their code is repeated, because their `info` can quote the user's text."""
    if not httpx.codes.is_success(reply.status):
        return f"HTTP {reply.status}"
    fields = _parsed(reply)
    errors = [fields["error"]] if "error" in fields else fields.get("errors")
    return re.sub(r"[^\w -]", "", str(errors[0]["code"]))[:_LONGEST_CODE] if errors else None


def _parsed(reply: Reply) -> dict[str, Any]:
    try:
        return dict(json.loads(reply.body))
    except (ValueError, TypeError) as error:
        raise RetrievalError("The wiki's reply is not JSON; the endpoint should be its api.php.") from error
