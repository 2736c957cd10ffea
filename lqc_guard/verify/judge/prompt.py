"""The prompt verifier: any LangChain chat model, asked to mark what is wrong."""

import pickle
import time
from collections.abc import Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from langchain_core.language_models import LanguageModelLike
from langchain_core.messages import BaseMessage
from langchain_core.runnables.config import ContextThreadPoolExecutor
from langgraph.constants import TAG_NOSTREAM

from lqc_guard.errors import InputError
from lqc_guard.options import require_choice, require_count, require_fraction, require_positive
from lqc_guard.results import Passage, Verification
from lqc_guard.runtime.threads import within
from lqc_guard.text import QUESTION_MARKS, Range, chunks, without_middle
from lqc_guard.verify.claims import read_claims
from lqc_guard.verify.judge.conclusion import JudgedPart, conclude
from lqc_guard.verify.judge.excerpts import CHUNK, OMISSION, Excerpts
from lqc_guard.verify.judge.judge_prompt import Basis, ReplyFormat, judge_messages
from lqc_guard.verify.judge.pickling import pickled
from lqc_guard.verify.judge.replies import Reply, has_marks, read_reply
from lqc_guard.verify.judge.voting import tally
from lqc_guard.verify.protocol import DEFAULT_STRICTNESS

_LONGEST_PART = 3000  # An echo of this much fits common limits on output tokens.
_LONGEST_QUESTION = 4000
_CONCURRENT_CALLS = 8
_NO_WORDS = "The answer has no words to check."
_TIMED_OUT = "The judge ran out of time; try again, or raise the verifier's timeout."
_UNREADABLE = "The judge's reply could not be matched to the answer; try a stronger model, or another reply_format."
_OFF_TOPIC = "The judge found the evidence to be on another topic; pass evidence that concerns the question."
_UNKNOWN_SUBJECT = "The judge does not know the subject; pass evidence, or give the guard a retriever."


class Opinion(NamedTuple):
    verification: Verification
    complete: bool
    """Whether the judge replied on all the prose, if only to say that the evidence does not cover it."""


class _Part(NamedTuple):
    start: int
    text: str
    evidence: list[Passage]
    messages: list[BaseMessage]
    echo: bool


class _Vote(NamedTuple):
    reply: Reply
    trouble: str
    """The reason to give if the reply leaves text unjudged."""


class PromptVerifier:
    """Has an LLM mark the false words of an answer: against the evidence or, without any, from its own knowledge.

    Example:
        Guard(verifier=PromptVerifier(ChatOpenAI(model="gpt-4o")))

    Args:
        llm: A chat model, or several that vote.
        reply_format: Ask for the answer echoed with marks, as in the paper, or for quotes in JSON, which is shorter.
        samples: Votes per model. They differ only at a temperature above zero.
        threshold: The share of votes from which text is marked, at the default strictness.
        timeout: Seconds for all the calls that one answer needs.
        max_evidence: Characters of evidence per call. Of longer evidence, the most relevant parts are sent.
    """

    def __init__(
        self,
        llm: LanguageModelLike | Sequence[LanguageModelLike],
        *,
        reply_format: ReplyFormat = "echo",
        samples: int = 1,
        threshold: float = 0.5,
        timeout: float = 60.0,
        max_evidence: int = 16_000,
    ) -> None:
        models = list(llm) if isinstance(llm, Sequence) else [llm]
        if not models or not all(hasattr(model, "invoke") for model in models):
            # The value is left out, because a client's `repr` can hold its key.
            raise InputError("The value of llm cannot be used; pass a LangChain chat model, or a list of them.")
        require_choice("reply_format", reply_format, ReplyFormat)
        require_count("samples", samples)
        require_positive("threshold", threshold)
        require_fraction("threshold", threshold)
        require_positive("timeout", timeout)
        require_count("max_evidence", max_evidence, least=CHUNK)
        self._judges = models * samples
        self._format, self._threshold, self._timeout, self._budget = reply_format, threshold, timeout, max_evidence

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_judges": pickled(self._judges)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _judges=pickle.loads(state["_judges"]))

    def makes_claims(self, question: str, answer: str) -> bool:
        return any(not claim.text.endswith(QUESTION_MARKS) for claim in read_claims(answer).claims)

    def verify(
        self, question: str, answer: str, evidence: Sequence[Passage], strictness: float = DEFAULT_STRICTNESS
    ) -> Verification:
        return self.opinion(question, answer, evidence, strictness).verification

    def opinion(self, question: str, answer: str, evidence: Sequence[Passage], strictness: float) -> Opinion:
        claims, basis = read_claims(answer), Basis.of(evidence)
        has_prose = bool(claims.claims or (claims.links and not claims.unread))
        if not has_prose and not claims.unread:
            return Opinion(Verification(status="unverified", reason=_NO_WORDS, scores=[0.0] * len(answer)), True)
        # At full strictness one vote marks text, and at none it takes them all.
        threshold = float(np.interp(strictness, [0, DEFAULT_STRICTNESS, 1], [1, self._threshold, 0]))
        # What is asked stands before or after pasted text, seldom inside it.
        question = without_middle(question, _LONGEST_QUESTION, OMISSION)
        parts = self._judged_parts(question, answer, evidence, threshold) if has_prose else []
        return Opinion(conclude(answer, claims, parts, basis), not any(part.trouble for part in parts))

    def _judged_parts(
        self, question: str, answer: str, evidence: Sequence[Passage], threshold: float
    ) -> list[JudgedPart]:
        deadline = time.monotonic() + self._timeout
        excerpts, basis = Excerpts(evidence, self._budget), Basis.of(evidence)
        parts = [self._part(question, answer, at, excerpts, basis) for at in chunks(answer, _LONGEST_PART)]
        with ContextThreadPoolExecutor(_CONCURRENT_CALLS) as pool:
            calls = [[pool.submit(self._ask, judge, part, deadline) for judge in self._judges] for part in parts]
        return [_counted(part, own, threshold) for part, own in zip(parts, calls)]

    def _part(self, question: str, answer: str, at: Range, excerpts: Excerpts, basis: Basis) -> _Part:
        text = answer[slice(*at)]
        evidence = excerpts.concerning(question, text)
        # In an echo, the answer's own marks could not be told from the judge's.
        form = "quotes" if has_marks(text) else self._format
        return _Part(at[0], text, evidence, judge_messages(question, text, evidence, basis, form), form == "echo")

    def _ask(self, judge: LanguageModelLike, part: _Part, deadline: float) -> _Vote:
        silence = Reply([], (0, 0))
        if (seconds := deadline - time.monotonic()) <= 0:
            return _Vote(silence, _TIMED_OUT)
        # OpenAI clients have no time-out of their own, so an abandoned call would hold its thread for good.
        options: dict[str, Any] = {"timeout": self._timeout} if hasattr(judge, "root_client") else {}

        def call() -> Reply:
            said = judge.invoke(part.messages, {"tags": [TAG_NOSTREAM], "run_name": "lqc_guard_judge"}, **options)
            return read_reply(said if isinstance(said, str) else said.text, part.text, echo_expected=part.echo)

        try:
            reply = within(seconds, call)
        except TimeoutError:
            return _Vote(silence, _TIMED_OUT)
        except Exception as error:  # Its message can quote a key, and verdicts reach clients.
            return _Vote(silence, f"The judge raised {type(error).__name__}; check the model's settings and service.")
        if reply.declined:
            return _Vote(reply, _OFF_TOPIC if part.evidence else _UNKNOWN_SUBJECT)
        return _Vote(reply, _UNREADABLE)


def _counted(part: _Part, calls: Sequence[Future[_Vote]], threshold: float) -> JudgedPart:
    votes = [call.result() for call in calls]
    replies = [vote.reply for vote in votes]
    result = tally(part.text, replies, threshold)
    least_useful = min(votes, key=lambda vote: vote.reply.covered[1])
    trouble = least_useful.trouble if result.unjudged else None
    return JudgedPart(part.start, part.text, part.evidence, replies, result, trouble)
