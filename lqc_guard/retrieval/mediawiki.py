"""Requests to a MediaWiki Action API: its two ways of failing, and its wish to be left alone for a while."""

import json
import re
import time
from email.utils import mktime_tz, parsedate_tz
from importlib.metadata import version
from typing import Any

import httpx

from lqc_guard.errors import RetrievalError

TIMED_OUT = "The wiki ran out of time; try again, or raise the retriever's timeout."
_TRIES = 3
_PAUSE = 1.0
_LARGEST_REPLY = 20_000_000
_BUSY = {"HTTP 429", "HTTP 502", "HTTP 503", "HTTP 504", "cirrussearch-too-busy-error", "maxlag", "ratelimited"}
_IDENTIFY = "Wikimedia limits clients that give no contact address: set contact, or LQC_GUARD_CONTACT."


class WikiError(RetrievalError):
    """A request that the wiki turned down. `code` is the API's error code, or "HTTP" and the status."""

    def __init__(self, code: str, remedy: str) -> None:
        super().__init__(f"The wiki answered with {code}. {remedy}")
        self.code = code


class MediaWiki:
    def __init__(self, contact: str | None) -> None:
        agent = f"lqc-guard/{version('lqc-guard')} {f'({contact}) ' if contact else ''}httpx/{httpx.__version__}"
        self._client = httpx.Client(headers={b"User-Agent": agent.encode()}, follow_redirects=True)
        self._identified = bool(contact)
        self._pause = (0.0, "")
        """Until when no request may be sent, and why. It holds for all searches, as a rate limit does."""

    def get(self, url: str, deadline: float, **parameters: str | int) -> dict[str, Any]:
        for attempt in range(_TRIES):
            until, code = self._pause
            if (wait := until - time.monotonic()) > 0:
                if until >= deadline:
                    raise self._refusal(code, f"It asks for a pause of {wait:.0f} s; try again then.")
                time.sleep(wait)
            response, body = self._fetch(url, {**parameters, "format": "json", "formatversion": 2}, deadline)
            refusal: dict[str, Any] = {"error": {"code": f"HTTP {response.status_code}"}}
            reply = _parsed(body) if response.is_success else refusal
            if not (errors := [reply["error"]] if "error" in reply else reply.get("errors")):
                return reply
            code = re.sub(r"[^\w -]", "", str(errors[0]["code"]))[:60]  # Its `info` can quote the user's text.
            if code not in _BUSY:
                raise self._refusal(code, "Check the retriever's endpoint and language.")
            self._pause = (time.monotonic() + _retry_after(response, _PAUSE * 2**attempt), code)
        raise self._refusal(code, "It is busy; try again later.")

    def _refusal(self, code: str, remedy: str) -> WikiError:
        anonymous = code in ("HTTP 403", "HTTP 429") and not self._identified
        return WikiError(code, f"{remedy} {_IDENTIFY}" if anonymous else remedy)

    def _fetch(self, url: str, parameters: dict[str, str | int], deadline: float) -> tuple[httpx.Response, bytearray]:
        if (seconds := deadline - time.monotonic()) <= 0:
            raise RetrievalError(TIMED_OUT)
        body = bytearray()
        try:
            with self._client.stream("GET", url, params=parameters, timeout=seconds) as response:
                for piece in response.iter_bytes():
                    body += piece
                    if time.monotonic() > deadline:  # httpx's time-out starts afresh with each piece.
                        raise RetrievalError(TIMED_OUT)
                    if len(body) > _LARGEST_REPLY:
                        raise RetrievalError("The wiki's reply is far longer than any page; check the endpoint.")
        except httpx.TimeoutException as error:
            raise RetrievalError(TIMED_OUT) from error
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            cause = type(error).__name__
            raise RetrievalError(f"The wiki was not reached ({cause}); check the network and endpoint.") from error
        return response, body


def _parsed(body: bytearray) -> dict[str, Any]:
    try:
        return dict(json.loads(body))
    except (ValueError, TypeError) as error:
        raise RetrievalError("The wiki's reply is not JSON; the endpoint should be its api.php.") from error


def _retry_after(response: httpx.Response, default: float) -> float:
    """The header holds seconds, or a date."""
    value = response.headers.get("Retry-After", "").strip()
    if value.isdecimal():
        return float(value)
    return mktime_tz(date) - time.time() if (date := parsedate_tz(value)) else default
