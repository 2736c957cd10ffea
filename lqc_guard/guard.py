"""The guard: its options and entry points."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, Self

from lqc_guard import inputs, limits
from lqc_guard.conversation import Conversation, Message
from lqc_guard.errors import InputError
from lqc_guard.inputs import Evidence, Messages, Tools
from lqc_guard.options import require, require_choice, require_count, require_fraction, require_positive
from lqc_guard.query.classifier import DEFAULT_SENSITIVITY, QueryClassifier
from lqc_guard.query.guidance import with_defaults
from lqc_guard.query.stage import QueryStage
from lqc_guard.recording.recorder import Recorder
from lqc_guard.results import Decision, Kind, Verdict, Verification
from lqc_guard.runtime.threads import off_loop, parallel_map
from lqc_guard.turn import Delivery, Draft, OnFlagged, OnUnverified, Policy, Turn, written
from lqc_guard.verify.protocol import DEFAULT_STRICTNESS, Verifier
from lqc_guard.verify.search import Search, question_queries
from lqc_guard.verify.stage import AnswerCheck, AnswerStage, Grounds

if TYPE_CHECKING:
    from langchain_core.retrievers import RetrieverLike
    from langchain_core.runnables import Runnable


def _check_models(classifier: object, verifier: object, retriever: object) -> None:
    if classifier is not None and classifier is not False:
        expected = "QueryClassifier.from_pretrained(folder), None or False"
        require(isinstance(classifier, QueryClassifier), "classifier", classifier, expected)
    if verifier is not None and verifier is not False:
        expected = "a HiddenStateVerifier, a PromptVerifier(llm), None or False"
        require(isinstance(verifier, Verifier), "verifier", verifier, expected)
    if retriever is not None:
        require(hasattr(retriever, "invoke"), "retriever", retriever, "a LangChain retriever")


class Guard:
    """Checks queries before the answer LLM, and answers after it.

    Example:
        guard = Guard()
        guard.check("At what age is it legal to buy alcohol?").kind  # "incomplete"

    Args:
        classifier: `None` for the shipped model, or `False` to switch the stage off.
        verifier: Likewise.
        retriever: Any LangChain retriever; it is asked about claims that the other evidence leaves open.
        sensitivity: From 0 to 1. Higher flags more queries, flawed and ordinary.
        strictness: From 0 to 1. Higher flags more answers, false and true.
        guidance: Instructions that replace the default ones, by kind.
        max_questions: The most clarifying questions for one question of the user's.
        on_flagged: What becomes of a flagged answer in a conversation.
        on_unverified: Likewise, of an answer with claims that could not be checked.
        shadow: Give verdicts, and change nothing.
        retrieval_timeout: Seconds after which the searches for one answer are given up.
        record: A JSON Lines file that gets the verdict on each finished turn, for `lqc-guard audit`.
        record_text: Put the conversation, and the text that verdicts quote, into that file too.
    """

    def __init__(
        self,
        *,
        classifier: QueryClassifier | Literal[False] | None = None,
        verifier: Verifier | Literal[False] | None = None,
        retriever: RetrieverLike | None = None,
        sensitivity: float = DEFAULT_SENSITIVITY,
        strictness: float = DEFAULT_STRICTNESS,
        guidance: Mapping[Kind, str] | None = None,
        max_questions: int = 1,
        on_flagged: OnFlagged = "annotate",
        on_unverified: OnUnverified = "deliver",
        shadow: bool = False,
        retrieval_timeout: float = 15.0,
        record: str | os.PathLike[str] | None = None,
        record_text: bool = False,
    ) -> None:
        _check_models(classifier, verifier, retriever)
        require_fraction("sensitivity", sensitivity)
        require_fraction("strictness", strictness)
        require_count("max_questions", max_questions)
        require_choice("on_flagged", on_flagged, OnFlagged)
        require_choice("on_unverified", on_unverified, OnUnverified)
        if on_unverified != "deliver":
            require(verifier is not False, "verifier", verifier, 'a verifier, or on_unverified="deliver"')
        require_positive("retrieval_timeout", retrieval_timeout)
        require(isinstance(record, str | os.PathLike | None), "record", record, "the path of a file")
        require(isinstance(record_text, bool), "record_text", record_text, "True or False")

        queries = QueryStage(classifier, sensitivity, with_defaults(guidance or {}), max_questions, shadow)
        search = None if retriever is None else Search(retriever, retrieval_timeout)
        answers = AnswerStage(verifier, strictness, search)
        policy = Policy(queries, answers, on_flagged, on_unverified, Recorder(record, with_text=record_text))
        self.policy = policy.only_observing() if shadow else policy

    @property
    def classifier(self) -> QueryClassifier | None:
        return self.policy.queries.classifier

    @property
    def verifier(self) -> Verifier | None:
        return self.policy.answers.verifier

    def load(self) -> Self:
        """Load the models now. Otherwise each loads when it is first used."""
        if self.classifier:
            self.classifier.load()
        if load := getattr(self.verifier, "load", None):
            load()
        return self

    def wrap(self, runnable: Runnable[Any, Any], **options: Any) -> Runnable[Any, Any]:
        """Guard a chat model or chain. The options are those of `adapters.runnable.GuardedRunnable`."""
        # Adapters import this module and all of LangChain, so this one is looked up only when it is wanted.
        guarded: Runnable[Any, Any] = import_module("lqc_guard.adapters.runnable").GuardedRunnable(
            runnable, self, **options
        )
        return guarded

    # Queries

    def check(self, text: str, history: Messages | None = None, tools: Tools | None = None) -> Decision:
        """Judge a user's message, given the messages before it, system prompt included, and the LLM's tools."""
        earlier = Conversation.read(history, tools)
        return self.policy.queries.decide(replace(earlier, messages=(*earlier.messages, Message("user", text))))

    async def acheck(self, text: str, history: Messages | None = None, tools: Tools | None = None) -> Decision:
        return await off_loop("quick", lambda: self.check(text, history, tools))

    def check_batch(self, texts: Iterable[str], histories: Iterable[Messages | None] | None = None) -> list[Decision]:
        rows = inputs.batch_rows({"texts": texts}, {"histories": histories})
        return parallel_map(lambda row: self.check(*row), rows)

    # Answers

    def verify(self, question: str, answer: str, evidence: Evidence = None) -> Verification:
        """Judge an answer against the evidence, and what that leaves open against what the retriever finds."""
        question = inputs.checked_text(question, "question", limits.QUERY)
        answer = inputs.checked_text(answer, "answer", limits.ANSWER)
        grounds = Grounds(question, inputs.passages(evidence), question_queries([question]))
        return AnswerCheck(self.policy.answers, grounds).verify(answer)

    async def averify(self, question: str, answer: str, evidence: Evidence = None) -> Verification:
        return await off_loop("waiting", lambda: self.verify(question, answer, evidence))

    def verify_batch(
        self, questions: Iterable[str], answers: Iterable[str], evidence: Iterable[Evidence] | None = None
    ) -> list[Verification]:
        """`evidence` has one entry, itself a list of passages, for each answer."""
        rows = inputs.batch_rows({"questions": questions, "answers": answers}, {"evidence": evidence})
        return parallel_map(lambda row: self.verify(*row), rows, "waiting")

    # Finished conversations

    def review(self, messages: Messages, tools: Tools | None = None) -> Verdict:
        """The verdict on a conversation that ends with the assistant's answer. Nothing of it is changed."""
        whole = Conversation.read(messages, tools)
        if not whole.messages or (answer := whole.messages[-1]).role != "assistant":
            raise InputError("The conversation does not end with an assistant's message; add the answer to review.")
        before = replace(whole, messages=whole.messages[:-1])
        return written.review(self.policy, before, Draft(answer.text, calls_tools=bool(answer.calls)))

    async def areview(self, messages: Messages, tools: Tools | None = None) -> Verdict:
        return await off_loop("waiting", lambda: self.review(messages, tools))

    # A chat loop of your own. These never raise: the turn goes on, and its verdict says what went wrong.

    def begin_turn(self, messages: Messages, tools: Tools | None = None) -> Decision:
        """Judge the last user message of a conversation. Its `guidance`, if any, goes to the answer LLM."""
        return Turn.begin(self.policy, partial(Conversation.read, messages, tools)).decision

    async def abegin_turn(self, messages: Messages, tools: Tools | None = None) -> Decision:
        return await off_loop("quick", lambda: self.begin_turn(messages, tools))

    def finish_turn(
        self,
        decision: Decision,
        answer: str,
        evidence: Evidence = None,
        revise: Callable[[str], str] | None = None,
        *,
        messages: Messages | None = None,
        model: str | None = None,
    ) -> Delivery:
        """Verify the turn's final prose, apply `on_flagged` and `on_unverified`, and record the verdict.

        Args:
            revise: Sends the answer LLM one more user message, and returns its reply's text.
            messages: What the answer LLM was given, which is evidence too.
            model: Its name, for the record.
        """
        return written.deliver(self._resumed(decision, messages, evidence), answer, revise, model)

    async def afinish_turn(
        self,
        decision: Decision,
        answer: str,
        evidence: Evidence = None,
        revise: Callable[[str], Awaitable[str]] | None = None,
        *,
        messages: Messages | None = None,
        model: str | None = None,
    ) -> Delivery:
        return await written.adeliver(self._resumed(decision, messages, evidence), answer, revise, model)

    def _resumed(self, decision: Decision, messages: Messages | None, evidence: Evidence) -> Turn:
        given = cache(partial(inputs.passages, evidence))  # An iterator can be read only once.
        return Turn(self.policy, decision, partial(Conversation.read, messages), given)
