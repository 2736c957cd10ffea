"""The guard as middleware for `create_agent`."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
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
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import Runtime
from langgraph.types import Command

from lqc_guard.adapters import turn
from lqc_guard.adapters.evidence import FirstFound, tool_results
from lqc_guard.adapters.messages import is_prose, is_summary, turn_start, with_text_added
from lqc_guard.adapters.steps import AWAITING, BLOCKING, Mode, Step, complete
from lqc_guard.guard import Guard
from lqc_guard.inputs import Evidence
from lqc_guard.results import METADATA_KEY, Decision

Request = ModelRequest[Any]
Response = ModelResponse[Any]

_NO_MODEL_CALL = "Other middleware ended the turn before the model was called."


class _OpenTurn(TypedDict):
    """Plain JSON, since it is checkpointed."""

    user: str | None
    """The fingerprint of the user's message."""
    query: dict[str, Any]
    verified: str | None
    """The fingerprint of the reply, if it has been verified already."""


class GuardAgentState(AgentState[Any]):
    lqc_turn: NotRequired[Annotated[_OpenTurn | None, PrivateStateAttr]]


def _fingerprint(message: BaseMessage) -> str:
    return sha256(f"{message.id}\n{message.text}".encode(errors="surrogatepass")).hexdigest()


def _user_fingerprint(messages: Sequence[BaseMessage]) -> str | None:
    return _fingerprint(messages[at]) if (at := turn_start(messages)) >= 0 else None


def _open_turn(state: Any) -> _OpenTurn | None:
    """A turn that failed leaves its record behind, and summarisation can remove the message of one that goes on."""
    record: _OpenTurn | None = state.get("lqc_turn")
    return record if record and _user_fingerprint(state["messages"]) in (None, record["user"]) else None


def _conversation(request: Request) -> list[BaseMessage]:
    said = [SystemMessage(message.text) if is_summary(message) else message for message in request.messages]
    return [request.system_message, *said] if request.system_message else [*said]


def _guided(request: Request, guidance: str | None) -> Request:
    if not guidance:
        return request
    messages, system = request.messages, request.system_message
    if system is None and messages and isinstance(messages[0], SystemMessage):
        system, messages = messages[0], messages[1:]
    system = with_text_added(system, guidance) if system else SystemMessage(guidance)
    return request.override(system_message=system, messages=messages)


def _prose(response: Response) -> AIMessage | None:
    last = response.result[-1] if response.result and response.structured_response is None else None
    return last if is_prose(last) else None


class GuardMiddleware(AgentMiddleware[GuardAgentState, Any, Any]):
    """Checks each user turn once, guides the agent's own model calls, and verifies its final prose.

    Example:
        agent = create_agent(model, tools, middleware=[GuardMiddleware()])
        agent.invoke({"messages": ["Who wrote Hamlet?"]})["messages"][-1].response_metadata["lqc_guard"]

    Args:
        evidence: Finds evidence in the agent's state. Without any, this turn's tool results are used.
        interrupt: Pause on a clarifying question until `Command(resume=reply)`. Resuming needs a checkpointer.
    """

    state_schema = GuardAgentState

    def __init__(
        self, guard: Guard | None = None, *, evidence: Callable[[Any], Evidence] | None = None, interrupt: bool = False
    ) -> None:
        self.guard = turn.given_or_default(guard)
        self._evidence = turn.optional_function("evidence", evidence) or (lambda _: None)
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

    def _evidence_in(self, state: Any) -> FirstFound:
        return FirstFound(partial(self._evidence, state), partial(tool_results, state["messages"]))

    async def _call_model(
        self, mode: Mode, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> ExtendedModelResponse[Any]:
        # The check is here and not in before_agent, which sees neither the system prompt nor redacted text.
        if record := _open_turn(request.state):
            decision = Decision.model_validate(record["query"])
        else:
            decision = await turn.begin(mode, self.guard, _conversation(request))
        guided = _guided(request, decision.guidance)

        async def hidden(request: Request, config: RunnableConfig) -> Response:
            async def call(*_: object) -> Response:
                return await handler(request)

            # A handler takes no config, so it inherits the tag from a run around it.
            response: Response = await mode.invoke(Step(turn.ANSWER_RUN, call), None, config)
            return response

        async def retry(message: str, config: RunnableConfig) -> AIMessage | None:
            messages: list[Any] = [*guided.messages, draft, HumanMessage(message)]
            return _prose(await hidden(guided.override(messages=messages), config))

        holds = self.guard.holds_tokens
        response = await (hidden(guided, turn.unstreamed(None)) if holds else handler(guided))
        verified = None
        # Verifying waits for after_agent, which sees other middleware's edits, unless that is too late:
        # a draft that leaves here is checkpointed, and a hook that interrupts runs twice.
        if (draft := _prose(response)) and (holds or (self._interrupt and decision.asks)):
            reply = await turn.close(mode, self.guard, decision, draft, self._evidence_in(request.state), retry)
            response, verified = ModelResponse([*response.result[:-1], reply]), _fingerprint(reply)
        user = _user_fingerprint(request.state["messages"])
        record = _OpenTurn(user=user, query=decision.model_dump(mode="json"), verified=verified)
        return ExtendedModelResponse(response, Command(update={"lqc_turn": record}))

    async def _end_turn(self, mode: Mode, state: GuardAgentState) -> dict[str, Any]:
        update: dict[str, Any] = {"lqc_turn": None}
        last: BaseMessage | None = state["messages"][-1] if state["messages"] else None
        if not isinstance(last, AIMessage | ToolMessage):
            return update
        if not (record := _open_turn(state)):
            unchecked = Decision(flagged=False, checked=False, reason=_NO_MODEL_CALL)
            return update | {"messages": [turn.skip(self.guard, unchecked, last, _NO_MODEL_CALL)]}
        decision = Decision.model_validate(record["query"])
        if state.get("structured_response") is not None:
            return update | {"messages": [turn.skip(self.guard, decision, last)]}
        if record["verified"] != _fingerprint(last) or METADATA_KEY not in last.response_metadata:
            last = await turn.close(mode, self.guard, decision, last, self._evidence_in(state))
            update["messages"] = [last]
        if self._interrupt and decision.asks and is_prose(last):
            return update | {"messages": [last, turn.wait_for_reply(last)], "jump_to": "model"}
        return update
