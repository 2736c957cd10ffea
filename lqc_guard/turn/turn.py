"""Follows one turn from the user's message to the delivered answer."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Self

from lqc_guard import inputs
from lqc_guard.conversation import Conversation
from lqc_guard.conversation.editing import with_guidance
from lqc_guard.conversation.questions import holds_a_question
from lqc_guard.conversation.reasoning import without_reasoning
from lqc_guard.errors import InputError
from lqc_guard.failures import logged
from lqc_guard.inputs import Evidence
from lqc_guard.recording.finished import FinishedTurn
from lqc_guard.recording.labels import Fault, fault_in
from lqc_guard.results import Decision, Span, Verdict, Verification
from lqc_guard.runtime.threads import off_loop
from lqc_guard.turn.policy import Policy
from lqc_guard.turn.replies import Delivery, Draft, Progress, Revision
from lqc_guard.verify.growing import GrowingReply, Settled
from lqc_guard.verify.redaction import Redaction
from lqc_guard.verify.remedies import withheld
from lqc_guard.verify.search import question_queries
from lqc_guard.verify.stage import AnswerCheck, Grounds

NOT_PROSE = "The turn ended with a tool call or structured output, and only prose is verified."
_LONGEST_PREAMBLE = 500
"""Characters of prose after which a tool call is no longer expected."""


class Turn:
    """Decides on the query, then says what becomes of each reply. It never raises: the verdict says what went wrong.

    Example:
        turn = Turn.begin(guard.policy, lambda: Conversation.read(messages))
        reply = ""
        for token in llm.stream(turn.guided(messages)):
            reply += token
            show(turn.feed(token))
        step = turn.finish(Draft(reply))
        if isinstance(step, Revision):
            step = turn.finish_revision(step, Draft(llm(turn.guided(messages) + step.messages)))
        turn.record(Draft(step.text), step.verdict)

    Args:
        decision: What `begin` decided, for a host that keeps it between the steps of a turn.
        read: Gives the conversation. It is called off the event loop, and where a failure becomes a verdict.
        given: Likewise gives the evidence that is not among the messages. It is asked again when the reply ends.

    Attributes:
        model_call: Gives the prompt and tools that the model got, for a host in which they can differ from `read`'s.
        fault: Why `finish` flagged the model's reply, if it did. A notice or a revision has no span that says so.
    """

    def __init__(
        self, policy: Policy, decision: Decision, read: Callable[[], Conversation], given: Callable[[], Evidence] = list
    ) -> None:
        self.policy, self.decision = policy, decision
        self._conversation = cache(read)
        self._given = given
        self.model_call: Callable[[], Conversation] = Conversation
        self.fault: Fault | None = None
        self._check: AnswerCheck | None = None
        self._reply, self._redaction = GrowingReply(), Redaction()
        self._is_following = not policy.answers.is_off
        self._told_up_to = 0
        self._rejection: Verification | None = None

    @classmethod
    def begin(cls, policy: Policy, read: Callable[[], Conversation], given: Callable[[], Evidence] = list) -> Self:
        read = cache(read)
        return cls(policy, policy.queries.decide_or_explain(read), read, given)

    @classmethod
    async def abegin(
        cls, policy: Policy, read: Callable[[], Conversation], given: Callable[[], Evidence] = list
    ) -> Self:
        return await off_loop("quick", partial(cls.begin, policy, read, given))

    def afresh(self) -> "Turn":
        """The same turn, for another reply."""
        turn = Turn(self.policy, self.decision, self._conversation, self._given)
        turn.model_call = self.model_call
        return turn

    def take_over(self, fed: "Turn") -> None:
        """Reuse the judgements of a turn that was fed this one's reply, as far as they still apply."""
        if fed.policy is self.policy:
            self._check = fed._check

    def guided(self, messages: Sequence[Any]) -> list[Any]:
        """The host's messages, as the answer LLM is to get them."""
        return with_guidance(messages, self.decision.guidance)

    def feed(self, text: str) -> Progress:
        """Take the reply's next characters, and judge the claims that they complete. Feeding is optional.

        The first call indexes the evidence, so one with no text does that while the model thinks.
        """
        if not self._is_following:
            return Progress()
        try:
            return self._follow(text)
        except Exception:  # `finish` meets the same failure, and puts it into the verdict.
            self._is_following = False
            return Progress()

    def _follow(self, text: str) -> Progress:
        check = self._check or self._current_check()
        if check.prepare() is None:  # The verifier judges only whole answers.
            self._is_following = False
            return Progress()
        settled = self._reply.add(text)
        if not settled or not (verification := check.verify_settled(settled)):
            return Progress()
        if self.policy.releases_early:
            return Progress(text=self._redaction.release(settled, verification))
        if self.policy.on_flagged == "withhold" and verification.spans and not self._may_call_tools(settled):
            self._rejection, self._is_following = verification, False
            return Progress(stop=True)
        if self.policy.holds_tokens:
            return Progress()
        new = [span for span in verification.spans if span.start >= self._told_up_to]
        self._told_up_to = len(settled.reply)
        return Progress(spans=new)

    def _may_call_tools(self, settled: Settled) -> bool:
        """A call goes ahead without the rejected prose before it, so the model must be allowed to get that far."""
        if len(settled.answer) > _LONGEST_PREAMBLE:
            return False
        return bool(self._conversation().tools or self.model_call().tools)

    def finish(self, draft: Draft) -> Delivery | Revision:
        """The verdict does not depend on what was fed, except that a reply which was stopped stays rejected."""
        if draft.calls_tools:
            return self._beside_tool_calls(draft.text)
        verification = self._rejection or self._verify(draft.text)
        self.fault = fault_in(verification)
        if verification and self.policy.revises(verification):
            return Revision(draft, verification)
        return self._settle(draft.text, verification)

    async def afinish(self, draft: Draft) -> Delivery | Revision:
        return await off_loop("waiting", partial(self.finish, draft))

    def finish_revision(self, revision: Revision, reply: Draft | Exception | None) -> Delivery:
        """`reply` is the second draft, the error that the call raised, or `None` if the host cannot ask again."""
        if isinstance(reply, Exception):
            logged("The answer was not revised.", reply)
        # The second draft's reasoning would discuss the rejected text.
        text = without_reasoning(reply.text) if isinstance(reply, Draft) and not reply.calls_tools else ""
        if not text.strip():
            return self._settle(revision.draft.text, revision.verification)
        verification = self._verify(text)
        if verification:
            verification = verification.model_copy(update={"action": "revised"})
        return self._settle(text, verification)

    async def afinish_revision(self, revision: Revision, reply: Draft | Exception | None) -> Delivery:
        return await off_loop("waiting", partial(self.finish_revision, revision, reply))

    def skip(self, reason: str = NOT_PROSE) -> Verdict:
        """The verdict on a turn that ends in something other than the model's prose, which is never replaced."""
        return self._verdict(None if self.policy.answers.is_off else Verification(status="unverified", reason=reason))

    def record(
        self, delivered: Draft, verdict: Verdict, model: str | None = None, response_id: str | None = None
    ) -> None:
        """A host calls it once, when the verdict is final. A reply that calls tools is only a step, and is left out."""
        if delivered.calls_tools:
            return
        turn = FinishedTurn(
            answer=delivered.text,
            verdict=verdict,
            fault=self.fault,
            model=model,
            response_id=response_id,
            conversation=self._conversation,
            given=lambda: inputs.passages(self._given()),
        )
        self.policy.recorder.record(turn)

    async def arecord(
        self, delivered: Draft, verdict: Verdict, model: str | None = None, response_id: str | None = None
    ) -> None:
        await off_loop("waiting", partial(self.record, delivered, verdict, model, response_id))

    def partial_verdict(self, spans: Sequence[Span]) -> Verdict:
        """Spans that `feed` found, in the shape of the verdict that is to follow."""
        return self._verdict(Verification(status="flagged", spans=list(spans)))

    def waits_for_user(self, delivered: Draft) -> bool:
        """Whether the model asked the clarifying question. Every guidance also lets it simply answer."""
        asked = not delivered.calls_tools and holds_a_question(without_reasoning(delivered.text))
        return self.decision.asks and asked

    def _beside_tool_calls(self, text: str) -> Delivery:
        """Such prose is not the turn's answer, but users see it, so what would be rejected is left out."""
        if self.policy.holds_tokens and without_reasoning(text).strip():
            verification = self._verify(text)
            self.fault = fault_in(verification)
            if verification and self.policy.rejects(verification):
                _, verification = withheld(verification)
                return Delivery("", self._verdict(verification))
            text, verdict = self._settle(text, verification)
            if verdict.verification and verdict.verification.action:
                return Delivery(text, verdict)
        return Delivery(text, self.skip())

    def _settle(self, text: str, verification: Verification | None) -> Delivery:
        if verification and self.policy.withholds(verification):
            text, verification = withheld(verification)
        elif verification and self.policy.on_flagged == "redact":
            text, verification = self._redaction.finish(text, verification)
        return Delivery(text, self._verdict(verification))

    def _verdict(self, verification: Verification | None) -> Verdict:
        return Verdict(route=self.decision.route, query=self.decision, verification=verification)

    def _verify(self, text: str) -> Verification | None:
        if self.policy.answers.is_off:
            return None
        try:
            return self._current_check().verify(text)
        except Exception as error:
            return Verification(status="unverified", reason=logged("The answer was not checked.", error))

    def _current_check(self) -> AnswerCheck:
        """A chain or a graph can add evidence while the reply is written, which voids the judgements so far."""
        grounds = self._grounds()
        if not self._check or self._check.grounds != grounds:
            self._check = AnswerCheck(self.policy.answers, grounds)
        return self._check

    def _grounds(self) -> Grounds:
        given = inputs.passages(self._given())
        try:
            conversation = self._conversation()
        except InputError:
            if not given:
                raise
            conversation = Conversation()  # The verdict on the query says why it cannot be read.
        said = [message.text for message in conversation.messages if message.role == "user"]
        is_reply = self.decision.question != conversation.question
        queries = question_queries(said or [self.decision.question], is_reply=is_reply)
        unseen = conversation.has_unseen_evidence or self.model_call().has_unseen_evidence
        return Grounds(self.decision.question, conversation.evidence_with(given), queries, unseen)
