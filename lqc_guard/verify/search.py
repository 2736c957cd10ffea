"""Asks the retriever about a question and its open claims. A search can leave the machine, so it holds nothing else."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from lqc_guard import inputs
from lqc_guard.conversation.questions import request_in
from lqc_guard.failures import cause
from lqc_guard.results import Passage
from lqc_guard.runtime.threads import within
from lqc_guard.text import Range, overlap, word_list
from lqc_guard.verify.claims import read_claims

if TYPE_CHECKING:
    from langchain_core.retrievers import RetrieverLike

MOST_CLAIMS = 8
_QUESTIONS_JOINED = 3
_NOTHING = "The retriever found nothing; pass evidence, or widen its sources."
_OUT_OF_TIME = "The search for evidence ran out of time; try again, or raise retrieval_timeout."


class Findings(NamedTuple):
    passages: list[Passage]
    failure: str | None
    """Why there are none, or may be too few."""


def question_queries(said: Sequence[str], *, is_reply: bool = False) -> list[str]:
    """The last of the user's messages, and then that joined with those before, which a follow-up continues.

    Args:
        is_reply: The last message replies to a clarifying question, so it means nothing alone.
    """
    requests = [request_in(text) for text in said[-_QUESTIONS_JOINED:]]
    joined = " ".join(filter(None, requests))
    return [joined] if is_reply else [*requests[-1:], joined]


def claim_queries(answer: str, open_ranges: Sequence[Range]) -> list[str]:
    """The claims that the ranges touch. Code is none of them: no search settles it, and it can hold keys."""
    claims = read_claims(answer).claims
    return [claim.text for claim in claims if any(overlap((claim.start, claim.end), at) for at in open_ranges)]


def _vocabulary(text: str) -> set[str]:
    return set(word_list(text.casefold()))


@dataclass(frozen=True)
class Search:
    retriever: RetrieverLike
    timeout: float
    """Seconds for all the searches that one answer needs."""

    def find(self, questions: Sequence[str], claims: Iterable[str]) -> Findings:
        """One search at a time, as public services ask. What was found before a failure is kept."""
        queries = dict.fromkeys(filter(None, [*questions, *islice(claims, MOST_CLAIMS)]))
        deadline = time.monotonic() + self.timeout
        found: dict[Passage, set[str]] = {}
        try:
            for query in queries:
                if query not in questions and any(map(_vocabulary(query).issubset, found.values())):
                    continue  # A passage with all of the claim's words is at hand.
                new = [passage for passage in self._ask(query, deadline) if passage not in found]
                found |= {passage: _vocabulary(passage.text) for passage in new}
        except TimeoutError:
            return Findings(list(found), _OUT_OF_TIME)
        except Exception as error:
            return Findings(list(found), f"The search for evidence failed. {cause(error)}")
        return Findings(list(found), None if found or not queries else _NOTHING)

    def _ask(self, query: str, deadline: float) -> list[Passage]:
        if (seconds_left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        return inputs.passages(within(seconds_left, partial(self.retriever.invoke, query)))
