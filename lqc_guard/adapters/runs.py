"""Runs a `Turn`'s steps as named LangChain runs, and carries out what they return."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphBubbleUp
from langgraph.types import interrupt

from lqc_guard.adapters.graph_streams import announce, unstreamed
from lqc_guard.adapters.handover import take_over
from lqc_guard.adapters.messages import Reply, as_draft, replacement, with_verdict
from lqc_guard.adapters.steps import Mode, Step
from lqc_guard.conversation import Conversation
from lqc_guard.conversation.chat import role_of
from lqc_guard.results import METADATA_KEY, Decision, Verdict
from lqc_guard.turn import NOT_PROSE, Delivery, Draft, Policy, Revision, Turn

CHECK_RUN, ANSWER_RUN, VERIFY_RUN = "lqc_guard.check", "lqc_guard.answer", "lqc_guard.verify"
NOT_THE_MODELS = "The turn's last message is not the model's answer."

Retry = Callable[[Sequence[BaseMessage], RunnableConfig], Awaitable[Reply | None]]
"""Calls the answer LLM again, with more messages."""


async def decide(
    mode: Mode, policy: Policy, input: Any, read: Callable[[], Conversation], config: RunnableConfig | None = None
) -> Decision:
    """`input` is only for traces, which show the decision as the run's output."""

    async def work(mode: Mode, *_: object) -> Decision:
        turn = await mode.call(Turn.begin, Turn.abegin, policy, read)
        return turn.decision

    decision: Decision = await mode.invoke(Step(CHECK_RUN, work), input, config)
    return decision


async def _verify(
    mode: Mode, turn: Turn, draft: Reply, retry: Retry | None, config: RunnableConfig | None
) -> tuple[Delivery, Reply | None]:
    """What to deliver, and the model's second reply if it gave one."""
    delivery: Delivery
    second: Reply | None = None

    async def revise(revision: Revision, config: RunnableConfig) -> Draft | Exception | None:
        nonlocal second
        try:
            second = await retry(convert_to_messages(revision.messages), unstreamed(config)) if retry else None
        except GraphBubbleUp:
            raise
        except Exception as error:
            return error
        return None if second is None else as_draft(second)

    async def work(mode: Mode, _: object, config: RunnableConfig) -> Verdict:
        nonlocal delivery
        step = await mode.call(turn.finish, turn.afinish, as_draft(draft))
        if isinstance(step, Revision):
            step = await mode.call(turn.finish_revision, turn.afinish_revision, step, await revise(step, config))
        delivery = step
        return delivery.verdict

    # The run's input is the question alone, since events and traces must not repeat a withheld draft.
    await mode.invoke(Step(VERIFY_RUN, work), turn.decision.question, config)
    return delivery, second


def _delivered(draft: Reply, delivery: Delivery, second: Reply | None) -> Any:
    announce(delivery.verdict)
    is_replaced = delivery.replaces(as_draft(draft))
    if isinstance(draft, str):
        return delivery.text if is_replaced else draft
    message = replacement(draft, delivery.text, second) if is_replaced else draft
    return with_verdict(message, delivery.verdict)


async def finish(
    mode: Mode, turn: Turn, draft: Reply, retry: Retry | None = None, config: RunnableConfig | None = None
) -> tuple[Any, Verdict]:
    """The reply to deliver, of the draft's type, and its verdict."""
    delivery, second = await _verify(mode, turn, draft, retry, config)
    return _delivered(draft, delivery, second), delivery.verdict


async def release(mode: Mode, turn: Turn, draft: AIMessage, retry: Retry) -> AIMessage:
    """A held reply as it may be streamed and stored. One that calls tools gets a verdict only if it loses its prose."""
    calls_tools = as_draft(draft).calls_tools
    if calls_tools and not draft.text:
        return draft
    delivery, second = await _verify(mode, turn, draft, retry, None)
    return draft if calls_tools and not delivery.replaces(as_draft(draft)) else _delivered(draft, delivery, second)


async def close(mode: Mode, turn: Turn, last: BaseMessage) -> BaseMessage:
    """A turn's last message with its verdict. It is already in the state, where only the same id replaces it."""
    if not isinstance(last, AIMessage):
        return skip(turn, last)
    if role_of(last) != "assistant":
        return skip(turn, last, NOT_THE_MODELS)
    take_over(turn, last)
    reply: AIMessage = (await finish(mode, turn, last))[0]
    return reply.model_copy(update={"id": last.id})


def skip(turn: Turn, last: BaseMessage, reason: str = NOT_PROSE) -> BaseMessage:
    return with_verdict(last, announce(turn.skip(reason)))


async def record(mode: Mode, turn: Turn, delivered: BaseMessage | str, verdict: Verdict, model: str | None) -> None:
    """`model` is the one that was asked for, where the host knows it."""
    metadata = {} if isinstance(delivered, str) else delivered.response_metadata
    reply = as_draft(delivered) if isinstance(delivered, AIMessage | str) else Draft("")
    model = model or metadata.get("model_name") or metadata.get("model")
    await mode.call(turn.record, turn.arecord, reply, verdict, model, metadata.get("id"))


async def record_last(mode: Mode, turn: Turn, last: BaseMessage, model: str | None = None) -> None:
    """For a message that carries its verdict, if it has one."""
    if METADATA_KEY in last.response_metadata:
        await record(mode, turn, last, Verdict.model_validate(last.response_metadata[METADATA_KEY]), model)


def waits_for_user(turn: Turn, last: BaseMessage) -> bool:
    return isinstance(last, AIMessage) and turn.waits_for_user(as_draft(last))


def wait_for_reply(question: BaseMessage) -> HumanMessage:
    """Pause the graph on a clarifying question. The caller resumes it with the user's reply."""
    reply = interrupt({"question": str(question.text), METADATA_KEY: question.response_metadata[METADATA_KEY]})
    if isinstance(reply, HumanMessage):
        return reply
    return HumanMessage(reply if isinstance(reply, list) else str(reply))
