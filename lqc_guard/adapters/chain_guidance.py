"""Puts guidance in front of the model inside a chain, leaving the chain itself untouched."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.messages import HumanMessage, convert_to_messages
from langchain_core.output_parsers import BaseLLMOutputParser, StrOutputParser
from langchain_core.prompt_values import PromptValue
from langchain_core.runnables import (
    Runnable,
    RunnableAssign,
    RunnableBranch,
    RunnableLambda,
    RunnableParallel,
    RunnableSequence,
    RunnableWithFallbacks,
)
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.configurable import DynamicRunnable

from lqc_guard.conversation.editing import with_guidance

Chain = Runnable[Any, Any]
Replace = Callable[[Chain, Chain | None], Chain]
"""Gives what takes a model's place, from the model and the step that feeds it, if one does."""


class ParsedOutput(Exception):
    """The model's reply goes to a parser, which would raise on a clarifying question."""


def as_messages(prompt: Any) -> list[Any]:
    """What a chat model makes of its input."""
    if isinstance(prompt, PromptValue):
        return prompt.to_messages()
    return [HumanMessage(prompt)] if isinstance(prompt, str) else convert_to_messages(prompt)


def extended(prompt: Any, guidance: str | None, more: Sequence[Any]) -> list[Any]:
    return [*with_guidance(as_messages(prompt), guidance), *more]


def is_model(runnable: object) -> bool:
    if isinstance(runnable, RunnableBindingBase):
        return is_model(runnable.bound)
    if isinstance(runnable, RunnableWithFallbacks):
        return is_model(runnable.runnable)
    if isinstance(runnable, DynamicRunnable):
        return is_model(runnable.default)
    # init_chat_model's configurable model is no BaseLanguageModel.
    return isinstance(runnable, BaseLanguageModel) or hasattr(type(runnable), "bind_tools")


def bound_tools(model: object) -> Any:
    """What `bind_tools` gave it, if anything."""
    if isinstance(model, RunnableBindingBase):
        return model.kwargs.get("tools") or bound_tools(model.bound)
    return bound_tools(model.runnable) if isinstance(model, RunnableWithFallbacks) else None


def with_answering_models(replace: Replace, chain: Chain, fed_by: Chain | None = None) -> Chain | None:
    """A copy in which each model that may write the answer is replaced; `None` if no model can be seen."""

    def inner(part: Chain) -> Chain | None:
        return with_answering_models(replace, part, fed_by)

    def each(parts: Sequence[Chain]) -> list[Chain] | None:
        copies = [inner(part) for part in parts]
        return [copy or part for copy, part in zip(copies, parts)] if any(copies) else None

    if is_model(chain):
        return replace(chain, fed_by)
    if isinstance(chain, RunnableSequence):
        return _with_last_model(replace, chain, fed_by)
    if isinstance(chain, RunnableBindingBase) and (bound := inner(chain.bound)):
        return chain.model_copy(update={"bound": bound})
    if isinstance(chain, RunnableAssign) and (mapper := inner(chain.mapper)):
        return chain.model_copy(update={"mapper": mapper})
    if isinstance(chain, RunnableParallel) and (copies := each(list(chain.steps__.values()))):
        return chain.model_copy(update={"steps__": dict(zip(chain.steps__, copies))})
    if isinstance(chain, RunnableWithFallbacks) and (copies := each(list(chain.runnables))):
        return chain.model_copy(update={"runnable": copies[0], "fallbacks": copies[1:]})
    if isinstance(chain, RunnableBranch):
        conditions, outcomes = zip(*chain.branches)
        if copies := each([*outcomes, chain.default]):
            return chain.model_copy(update={"branches": list(zip(conditions, copies)), "default": copies[-1]})
    return None


def _with_last_model(replace: Replace, sequence: RunnableSequence[Any, Any], fed_by: Chain | None) -> Chain | None:
    """Earlier models rewrite or route the question."""
    steps = sequence.steps
    feeders = [fed_by, *steps]
    for at in reversed(range(len(steps))):
        if isinstance(steps[at], BaseLLMOutputParser) and not isinstance(steps[at], StrOutputParser):
            raise ParsedOutput
        if step := with_answering_models(replace, steps[at], feeders[at]):
            return RunnableSequence(*steps[:at], step, *steps[at + 1 :], name=sequence.name)
    return None


def rebuilt(chain: Chain, guidance: str | None, more: Sequence[Any]) -> Chain | None:
    """A copy whose answering model also gets the guidance and `more` messages; `None` if no model can be seen."""
    guide = RunnableLambda(partial(extended, guidance=guidance, more=more), name="lqc_guard.guide")
    return with_answering_models(lambda model, _: guide | model, chain)


def returns_parsed_output(chain: Chain) -> bool:
    try:
        rebuilt(chain, None, ())
    except ParsedOutput:
        return True
    return False
