"""The guarded graph, and its nodes and router for graphs of your own."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Any, NotRequired, TypedDict

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, AnyMessage, BaseMessage, SystemMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Checkpointer

from lqc_guard.adapters import runs
from lqc_guard.adapters.chain_guidance import bound_tools, is_model
from lqc_guard.adapters.following import Follower
from lqc_guard.adapters.handover import hand_over
from lqc_guard.adapters.options import given_or_default
from lqc_guard.adapters.steps import Mode, Step
from lqc_guard.conversation import Conversation
from lqc_guard.errors import InputError
from lqc_guard.guard import Guard
from lqc_guard.inputs import Tools
from lqc_guard.results import METADATA_KEY, Decision, Route
from lqc_guard.turn import Turn

ChatModel = Runnable[LanguageModelInput, Any]
Node = Runnable[Any, dict[str, Any]]


class GuardInput(TypedDict):
    messages: Annotated[list[AnyMessage], add_messages]
    evidence: NotRequired[list[Any] | None]
    """More passages to check this turn's answer against. The model is not shown them, and they last one turn."""


class GuardState(GuardInput):
    """The state that the nodes need. Subclass it to add keys."""

    lqc_query: NotRequired[dict[str, Any]]
    """This turn's `Decision`, as JSON."""


def _decision(state: GuardState) -> Decision:
    if "lqc_query" not in state:
        raise InputError("The state has no 'lqc_query'; derive it from GuardState, and run guard_node first.")
    return Decision.model_validate(state["lqc_query"])


def _prompt(state: GuardState, system_prompt: str | None) -> list[BaseMessage]:
    return [*([SystemMessage(system_prompt)] if system_prompt else []), *state["messages"]]


def _turn(guard: Guard, state: GuardState, system_prompt: str | None, model: ChatModel | None = None) -> Turn:
    read = partial(Conversation.read, _prompt(state, system_prompt), bound_tools(model))
    return Turn(guard.policy, _decision(state), read, lambda: state.get("evidence"))


def route(state: GuardState) -> Route:
    """The router that follows `guard_node`: "clarify" for a flagged query, else "answer"."""
    return _decision(state).route


def guard_node(guard: Guard | None = None, *, system_prompt: str | None = None, tools: Tools | None = None) -> Node:
    """Judges the last user message, knowing the LLM's `tools`. Run it once per turn, outside any tool loop."""
    guard = given_or_default(guard)

    async def check(mode: Mode, state: GuardState, _: RunnableConfig) -> dict[str, Any]:
        decision = await mode.call(guard.begin_turn, guard.abegin_turn, _prompt(state, system_prompt), tools)
        return {"lqc_query": decision.model_dump(mode="json")}

    return Step(runs.CHECK_RUN, check)


def answer_node(model: ChatModel, guard: Guard | None = None, *, system_prompt: str | None = None) -> Node:
    """Calls the model with the turn's guidance. It serves both routes."""
    guard = given_or_default(guard)
    if not isinstance(model, Runnable):
        raise InputError(f"The model is of type {type(model).__name__}; pass a LangChain chat model.")

    async def answer(mode: Mode, state: GuardState, config: RunnableConfig) -> dict[str, Any]:
        turn = _turn(guard, state, system_prompt, model)
        prompt = turn.guided(_prompt(state, system_prompt))

        async def ask(more: Sequence[BaseMessage], config: RunnableConfig) -> Any:
            reply = await mode.invoke(model, [*prompt, *more], config)
            return AIMessage(reply) if isinstance(reply, str) else reply

        # Of a chain's models, there is no telling which writes the answer.
        follower = Follower(mode, turn, writes_prose=is_model(model))
        draft = await follower.call(partial(ask, ()), config) or AIMessage("")
        if not isinstance(draft, AIMessage):
            return {"messages": [draft]}
        if not turn.policy.holds_tokens:
            hand_over(follower.turn, draft)
            return {"messages": [draft]}
        # Whatever a node returns is streamed and checkpointed.
        reply = follower.completed(await runs.release(mode, follower.turn, draft, ask))
        await runs.record_last(mode, follower.turn, reply, follower.model.name)
        return {"messages": [reply]}

    return Step(runs.ANSWER_RUN, answer)


def verify_node(guard: Guard | None = None, *, system_prompt: str | None = None) -> Node:
    """Puts the verdict on the turn's last message, and clears `evidence`."""
    turn_of = partial(_turn, given_or_default(guard), system_prompt=system_prompt)
    return _verify_node(turn_of, keeps_evidence=lambda _: False)


def _verify_node(turn_of: Callable[[GuardState], Turn], keeps_evidence: Callable[[GuardState], bool]) -> Node:
    async def verify(mode: Mode, state: GuardState, _: RunnableConfig) -> dict[str, Any]:
        update: dict[str, Any] = {"evidence": None} if state.get("evidence") and not keeps_evidence(state) else {}
        if state["messages"] and METADATA_KEY not in (last := state["messages"][-1]).response_metadata:
            turn = turn_of(state)
            closed = await runs.close(mode, turn, last)
            await runs.record_last(mode, turn, closed)
            update["messages"] = [closed]
        return update

    return Step("lqc_guard.deliver", verify)


def _wait(state: GuardState) -> dict[str, Any]:
    return {"messages": [runs.wait_for_reply(state["messages"][-1])]}


def build_graph(
    model: ChatModel,
    guard: Guard | None = None,
    checkpointer: Checkpointer = None,
    *,
    system_prompt: str | None = None,
    interrupt: bool = False,
) -> CompiledStateGraph[GuardState, None, Any, GuardState]:
    """guard → (clarify or answer) → verify, around any LangChain chat model.

    Example:
        state = build_graph(model).invoke({"messages": ["When was the tower built?"], "evidence": [passage]})
        state["messages"][-1].response_metadata["lqc_guard"]

    Args:
        interrupt: Pause on a clarifying question until `Command(resume=reply)`. Resuming needs a checkpointer.
    """
    guard = given_or_default(guard)
    answer = answer_node(model, guard, system_prompt=system_prompt)
    turn_of = partial(_turn, guard, system_prompt=system_prompt, model=model)

    def waits(state: GuardState) -> bool:
        return interrupt and runs.waits_for_user(turn_of(state), state["messages"][-1])

    graph = StateGraph(GuardState, input_schema=GuardInput)
    graph.add_node("guard", guard_node(guard, system_prompt=system_prompt, tools=bound_tools(model)))
    graph.add_node("clarify", answer)
    graph.add_node("answer", answer)
    graph.add_node("verify", _verify_node(turn_of, keeps_evidence=waits))
    graph.add_edge(START, "guard")
    graph.add_conditional_edges("guard", route)
    graph.add_edge("clarify", "verify")
    graph.add_edge("answer", "verify")
    if interrupt:  # A node runs again on resume, so waiting has one of its own.
        graph.add_node("wait", _wait)
        graph.add_conditional_edges("verify", waits, {True: "wait", False: END})
        graph.add_edge("wait", "guard")
    else:
        graph.add_edge("verify", END)
    return graph.compile(checkpointer=checkpointer, name="lqc_guard")
