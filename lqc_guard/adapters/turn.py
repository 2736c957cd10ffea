"""The two halves of a guarded turn, as every LangChain adapter runs them."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config
from langgraph.config import get_stream_writer
from langgraph.constants import TAG_NOSTREAM
from langgraph.types import interrupt

from lqc_guard.adapters.messages import in_place_of, is_prose, with_text_replaced, with_verdict
from lqc_guard.adapters.steps import Mode, Step, complete
from lqc_guard.errors import InputError
from lqc_guard.guard import Guard, Outcome
from lqc_guard.inputs import Evidence
from lqc_guard.results import METADATA_KEY, Decision, Verdict

CHECK_RUN, ANSWER_RUN, VERIFY_RUN = "lqc_guard.check", "lqc_guard.answer", "lqc_guard.verify"
NOT_PROSE = "The turn ended with a tool call or structured output, and only prose is verified."

Retry = Callable[[str, RunnableConfig], Awaitable[Any]]
"""Calls the answer LLM again, with one more user message."""


def given_or_default(guard: Guard | None) -> Guard:
    if not isinstance(guard, Guard | None):
        raise InputError(f"The guard is of type {type(guard).__name__}; pass a Guard, or nothing for the default.")
    return guard or Guard()


def optional_function(option: str, value: Callable[[Any], Any] | None) -> Callable[[Any], Any] | None:
    if not (value is None or callable(value)):
        raise InputError(f"{option}= is of type {type(value).__name__}; pass a function of one argument.")
    return value


def unstreamed(config: RunnableConfig | None) -> RunnableConfig:
    """Keeps the tokens of every model call under this config out of a graph's message stream."""
    config = ensure_config(config)
    return {**config, "tags": [*config.get("tags", []), TAG_NOSTREAM]}


def announce(verdict: Verdict) -> Verdict:
    """A message that has streamed is not sent again when it changes, so a graph's custom stream gets the verdict."""
    with suppress(RuntimeError, KeyError):  # Outside a graph there is no such stream.
        get_stream_writer()({METADATA_KEY: verdict.model_dump(mode="json")})
    return verdict


def text_of(reply: object) -> str:
    return reply if isinstance(reply, str) else str(reply.text) if is_prose(reply) else ""


async def finish(
    mode: Mode,
    guard: Guard,
    decision: Decision,
    draft: AIMessage | str,
    evidence: Evidence,
    retry: Retry | None = None,
    config: RunnableConfig | None = None,
) -> tuple[Any, Verdict]:
    """The reply to deliver, of the draft's type, and its verdict."""
    revision: Any = None
    outcome: Outcome

    async def work(mode: Mode, _: object, config: RunnableConfig) -> Verdict:
        nonlocal outcome

        async def revise(request: str) -> str:
            nonlocal revision
            revision = await retry(request, unstreamed(config)) if retry else ""
            return text_of(revision)

        if mode.blocking:
            outcome = guard.finish_turn(decision, text_of(draft), evidence, lambda request: complete(revise(request)))
        else:
            outcome = await guard.afinish_turn(decision, text_of(draft), evidence, revise)
        return outcome.verdict

    # The run's input is the question alone, since events and traces must not repeat a withheld draft.
    verdict = announce(await mode.invoke(Step(VERIFY_RUN, work), decision.question, config))
    if isinstance(draft, str):
        return (draft if outcome.text == draft else outcome.text), verdict
    action = verdict.verification and verdict.verification.action
    if action == "revised" and isinstance(revision, AIMessage):
        draft = in_place_of(draft, revision)
    elif action:
        draft = with_text_replaced(draft, outcome.text)
    return with_verdict(draft, verdict), verdict


async def begin(mode: Mode, guard: Guard, messages: Any, config: RunnableConfig | None = None) -> Decision:
    async def work(mode: Mode, *_: object) -> Decision:
        return await mode.call(guard.begin_turn, guard.abegin_turn, messages)

    decision: Decision = await mode.invoke(Step(CHECK_RUN, work), messages, config)
    return decision


def skip(guard: Guard, decision: Decision, last: BaseMessage, reason: str = NOT_PROSE) -> BaseMessage:
    return with_verdict(last, announce(guard.skip_verification(decision, reason)))


async def close(
    mode: Mode, guard: Guard, decision: Decision, last: BaseMessage, evidence: Evidence, retry: Retry | None = None
) -> BaseMessage:
    """A turn's last message with its verdict, whether or not it is prose."""
    if not is_prose(last):
        return skip(guard, decision, last)
    reply: BaseMessage = (await finish(mode, guard, decision, last, evidence, retry))[0]
    return reply


def wait_for_reply(question: BaseMessage) -> HumanMessage:
    """Pause the graph on a clarifying question. The caller resumes it with the user's reply."""
    reply = interrupt({"question": str(question.text), METADATA_KEY: question.response_metadata[METADATA_KEY]})
    return reply if isinstance(reply, HumanMessage) else HumanMessage(reply if isinstance(reply, list) else str(reply))
