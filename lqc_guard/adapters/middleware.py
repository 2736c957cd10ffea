"""The guard as middleware for `create_agent`."""

from collections.abc import Awaitable, Callable, Sequence
from functools import cache, partial
from hashlib import sha256
from typing import Annotated, Any, NotRequired, TypedDict

from langchain.agents.middleware.types import (
    AgentMiddleware,
    AgentState,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    PrivateStateAttr,
    hook_config,
)
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import UntrackedValue
from langgraph.func import task
from langgraph.runtime import Runtime
from langgraph.types import Command

from lqc_guard.adapters import runs
from lqc_guard.adapters.following import Follower
from lqc_guard.adapters.handover import hand_over
from lqc_guard.adapters.options import given_or_default, optional_function
from lqc_guard.adapters.steps import AWAITING, BLOCKING, Mode, Step, complete
from lqc_guard.conversation import Conversation
from lqc_guard.conversation.chat import role_of
from lqc_guard.guard import Guard
from lqc_guard.inputs import Evidence
from lqc_guard.recording.labels import Fault
from lqc_guard.results import METADATA_KEY, Decision
from lqc_guard.turn import NOT_PROSE, Turn

Request = ModelRequest[Any]
Response = ModelResponse[Any]

_NO_MODEL_CALL = "Other middleware ended the turn before the model was called."


class _OpenTurn(TypedDict):
    """Plain JSON, since it is checkpointed."""

    user: str | None
    """The fingerprint of the user's message."""
    query: dict[str, Any]
    reply: NotRequired[str | None]
    """The id of the model's latest reply."""
    verified: str | None
    """The fingerprint of the reply, if it has been verified already."""
    fault: NotRequired[Fault | None]
    """Why it was flagged then."""
    model: NotRequired[str | None]


class GuardAgentState(AgentState[Any]):
    lqc_turn: NotRequired[Annotated[_OpenTurn | None, PrivateStateAttr]]
    lqc_prompt: NotRequired[Annotated[Callable[[], Conversation] | None, UntrackedValue, PrivateStateAttr]]
    """Reads what the model was last given. It holds the system prompt, so it is neither stored nor serialised."""


def _fingerprint(message: BaseMessage) -> str:
    return sha256(f"{message.id}\n{message.text}".encode(errors="surrogatepass")).hexdigest()


def _user_fingerprint(messages: Sequence[BaseMessage]) -> str | None:
    return next((_fingerprint(message) for message in reversed(messages) if role_of(message) == "user"), None)


def _open_turn(state: Any) -> _OpenTurn | None:
    """A turn that failed leaves its record behind, and summarisation can remove the message of one that goes on."""
    record: _OpenTurn | None = state.get("lqc_turn")
    return record if record and _user_fingerprint(state["messages"]) in (None, record["user"]) else None


def _prompt(request: Request) -> list[BaseMessage]:
    return [request.system_message, *request.messages] if request.system_message else [*request.messages]


def _with_prompt(request: Request, prompt: Sequence[Any]) -> Request:
    if request.system_message:
        return request.override(system_message=prompt[0], messages=[*prompt[1:]])
    return request.override(messages=[*prompt])


def _reply(response: Response) -> AIMessage | None:
    return next((message for message in response.result if isinstance(message, AIMessage)), None)


def _draft(response: Response) -> AIMessage | None:
    """The reply, unless its text is the structured output."""
    reply = _reply(response)
    return reply if reply and (response.structured_response is None or reply.tool_calls) else None


def _follows_the_reply(messages: Sequence[BaseMessage], record: _OpenTurn) -> bool:
    """Whether other middleware wrote the last message, as it does when a limit is reached."""
    reply_id = record.get("reply")
    return reply_id is not None and any(message.id == reply_id for message in messages[:-1])


async def _skipped(mode: Mode, turn: Turn, last: BaseMessage, reason: str, model: str | None) -> dict[str, Any]:
    last = runs.skip(turn, last, reason)
    await runs.record_last(mode, turn, last, model)
    return {"messages": [last]}


async def _record_before_pausing(mode: Mode, turn: Turn, last: BaseMessage, model: str | None) -> None:
    """A hook that interrupts runs again on resume, but a task that it has completed does not."""

    @task
    def lqc_guard_record() -> None:
        complete(runs.record_last(BLOCKING, turn, last, model))

    if mode.blocking:
        lqc_guard_record().result()
    else:
        await lqc_guard_record()


class GuardMiddleware(AgentMiddleware[GuardAgentState, Any, Any]):
    """Checks each user turn once, guides the agent's own model calls, and verifies its final prose.

    Example:
        agent = create_agent(model, tools, middleware=[GuardMiddleware()])
        agent.invoke({"messages": ["Who wrote Hamlet?"]})["messages"][-1].response_metadata["lqc_guard"]

    Args:
        evidence: Finds more evidence in the agent's state, besides what the model is given.
        interrupt: Pause on a clarifying question until `Command(resume=reply)`. Resuming needs a checkpointer.
    """

    state_schema = GuardAgentState

    def __init__(
        self, guard: Guard | None = None, *, evidence: Callable[[Any], Evidence] | None = None, interrupt: bool = False
    ) -> None:
        self.guard = given_or_default(guard)
        self._evidence = optional_function("evidence", evidence) or (lambda _: None)
        self._interrupt = interrupt

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> ExtendedModelResponse[Any]:
        async def call(request: Request) -> Response:
            return handler(request)

        return complete(self._call_model(BLOCKING, request, call))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> ExtendedModelResponse[Any]:
        return await self._call_model(AWAITING, request, handler)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: GuardAgentState, runtime: Runtime[Any]) -> dict[str, Any]:
        return complete(self._end_turn(BLOCKING, state))

    @hook_config(can_jump_to=["model"])
    async def aafter_agent(self, state: GuardAgentState, runtime: Runtime[Any]) -> dict[str, Any]:
        return await self._end_turn(AWAITING, state)

    async def _call_model(
        self, mode: Mode, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> ExtendedModelResponse[Any]:
        @cache
        def read() -> Conversation:
            return Conversation.read(_prompt(request), request.tools)

        # The check is here and not in before_agent, which sees neither the system prompt nor redacted text.
        if record := _open_turn(request.state):
            decision = Decision.model_validate(record["query"])
        else:
            decision = await runs.decide(mode, self.guard.policy, _prompt(request), read)
        turn = self._turn(decision, request.state, read)
        prompt = turn.guided(_prompt(request))

        async def ask(more: Sequence[BaseMessage], config: RunnableConfig) -> Response:
            async def call(*_: object) -> Response:
                return await handler(_with_prompt(request, [*prompt, *more]))

            # A handler takes no config, so it inherits tags and callbacks from a run around it.
            response: Response = await mode.invoke(Step(runs.ANSWER_RUN, call), None, config)
            return response

        async def retry(more: Sequence[BaseMessage], config: RunnableConfig) -> AIMessage | None:
            return _draft(await ask(more, config))

        follower = Follower(mode, turn, writes_prose=request.response_format is None)
        response = await follower.call(partial(ask, ()), None) or ModelResponse([AIMessage("")])
        reply, verified = _reply(response), None
        # Verifying waits for after_agent, which sees other middleware's edits, unless that is too late:
        # a draft that leaves here is checkpointed, and a hook that interrupts runs twice.
        if (draft := _draft(response)) and (turn.policy.holds_tokens or self._waits(turn, draft)):
            reply = follower.completed(await runs.release(mode, follower.turn, draft, retry))
            result = [reply if message is draft else message for message in response.result]
            response, verified = ModelResponse(result, response.structured_response), _fingerprint(reply)
        elif draft:
            hand_over(follower.turn, draft)
        record = _OpenTurn(
            user=_user_fingerprint(request.state["messages"]),
            query=turn.decision.model_dump(mode="json"),
            reply=reply.id if reply else None,
            verified=verified,
            fault=follower.turn.fault,
            model=follower.model.name,
        )
        return ExtendedModelResponse(response, Command(update={"lqc_turn": record, "lqc_prompt": read}))

    async def _end_turn(self, mode: Mode, state: GuardAgentState) -> dict[str, Any]:
        update: dict[str, Any] = {"lqc_turn": None, "lqc_prompt": None}
        last: BaseMessage | None = state["messages"][-1] if state["messages"] else None
        if not isinstance(last, AIMessage | ToolMessage):
            return update
        # A turn that was paused after the model's last call has only the state's messages left.
        read = state.get("lqc_prompt") or partial(Conversation.read, state["messages"])
        if not (record := _open_turn(state)):
            unchecked = Turn(self.guard.policy, Decision(flagged=False, checked=False, reason=_NO_MODEL_CALL), read)
            return update | await _skipped(mode, unchecked, last, _NO_MODEL_CALL, None)
        turn, model = self._turn(Decision.model_validate(record["query"]), state, read), record.get("model")
        turn.fault = record.get("fault")
        if state.get("structured_response") is not None:
            return update | await _skipped(mode, turn, last, NOT_PROSE, model)
        if isinstance(last, AIMessage) and _follows_the_reply(state["messages"], record):
            return update | await _skipped(mode, turn, last, runs.NOT_THE_MODELS, model)
        if record["verified"] != _fingerprint(last) or METADATA_KEY not in last.response_metadata:
            last = await runs.close(mode, turn, last)
            update["messages"] = [last]
        if self._waits(turn, last):
            await _record_before_pausing(mode, turn, last, model)
            return update | {"messages": [last, runs.wait_for_reply(last)], "jump_to": "model"}
        await runs.record_last(mode, turn, last, model)
        return update

    def _turn(self, decision: Decision, state: Any, read: Callable[[], Conversation]) -> Turn:
        return Turn(self.guard.policy, decision, read, partial(self._evidence, state))

    def _waits(self, turn: Turn, last: BaseMessage) -> bool:
        return self._interrupt and runs.waits_for_user(turn, last)
