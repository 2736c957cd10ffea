"""The guard around a chat model or chain."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from functools import partial
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.utils import ConfigurableFieldSpec
from langgraph.pregel import Pregel

from lqc_guard.adapters.chain_guidance import Chain, returns_parsed_output
from lqc_guard.adapters.chain_shapes import Selector, Shape
from lqc_guard.adapters.chain_template import system_template
from lqc_guard.adapters.chain_turn import ChainTurn, Wrapped
from lqc_guard.adapters.options import given_or_default, optional_function
from lqc_guard.adapters.steps import AWAITING, BLOCKING, Mode, Step, iterate
from lqc_guard.errors import InputError
from lqc_guard.guard import Guard
from lqc_guard.results import Verdict


class GuardedRunnable(Runnable[Any, Any]):
    """What `Guard.wrap` returns: the same input, output, streaming, batching and config, with a verdict.

    Example:
        guarded = guard.wrap(rag_chain, on_verdict=print)
        guarded.invoke({"question": "When was the tower completed?"})

    Args:
        question: The input's key for the user's question, or a function of the input. The usual keys need none.
        history: Likewise, for earlier messages.
        evidence: Likewise, for passages. The model's prompt, and the run's documents and tool results, count too.
        answer: The key of the answer, in an output that is a dict.
        on_verdict: Called with each turn's `Verdict`, which an output such as a string has no place for.
    """

    def __init__(
        self,
        runnable: Chain,
        guard: Guard | None = None,
        *,
        question: Selector = None,
        history: Selector = None,
        evidence: Selector = None,
        answer: str | None = None,
        on_verdict: Callable[[Verdict], object] | None = None,
    ) -> None:
        if not isinstance(runnable, Runnable):
            raise InputError(f"A {type(runnable).__name__} cannot be wrapped; pass a LangChain chat model or chain.")
        if isinstance(runnable, Pregel):  # It would keep the guidance, and any withheld draft, in its state.
            raise InputError("A graph cannot be wrapped; use GuardMiddleware in an agent, or the nodes in a graph.")
        for name, selector in (("question", question), ("history", history), ("evidence", evidence)):
            optional_function(name, None if isinstance(selector, str) else selector)
        self.name = "lqc_guard"
        self.runnable, self.guard = runnable, given_or_default(guard)
        self._wrapped = Wrapped(
            chain=runnable,
            shape=Shape(question, history, evidence, answer),
            system_template=system_template(runnable),
            parses_output=returns_parsed_output(runnable),
            on_verdict=optional_function("on_verdict", on_verdict),
        )

    @property
    def InputType(self) -> Any:
        return self.runnable.InputType

    @property
    def OutputType(self) -> Any:
        return self.runnable.OutputType

    @property
    def config_specs(self) -> list[ConfigurableFieldSpec]:
        return self.runnable.config_specs

    def get_input_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.runnable.get_input_schema(config)

    def get_output_schema(self, config: RunnableConfig | None = None) -> Any:
        return self.runnable.get_output_schema(config)

    def bind_tools(self, *args: Any, **kwargs: Any) -> "GuardedRunnable":
        return self._derived("bind_tools", *args, **kwargs)

    def with_structured_output(self, *args: Any, **kwargs: Any) -> "GuardedRunnable":
        return self._derived("with_structured_output", *args, **kwargs)

    def _derived(self, method: str, /, *args: Any, **kwargs: Any) -> "GuardedRunnable":
        runnable = getattr(self.runnable, method)(*args, **kwargs)
        return GuardedRunnable(runnable, self.guard, **vars(self._wrapped.shape), on_verdict=self._wrapped.on_verdict)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return Step(self.get_name(), partial(self._whole, **kwargs)).invoke(input, config)

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await Step(self.get_name(), partial(self._whole, **kwargs)).ainvoke(input, config)

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Iterator[Any]:
        def run(inputs: Iterator[Any], config: RunnableConfig) -> Iterator[Any]:
            for input in inputs:
                yield from iterate(self._turn(BLOCKING, input, config, kwargs, streams=True))

        return self._transform_stream_with_config(iter([input]), run, config)  # type: ignore[arg-type]

    def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> AsyncIterator[Any]:
        async def once() -> AsyncIterator[Any]:
            yield input

        async def run(inputs: AsyncIterator[Any], config: RunnableConfig) -> AsyncIterator[Any]:
            async for input in inputs:
                async for chunk in self._turn(AWAITING, input, config, kwargs, streams=True):
                    yield chunk

        return self._atransform_stream_with_config(once(), run, config)  # type: ignore[arg-type]

    async def _whole(self, mode: Mode, input: Any, config: RunnableConfig, /, **kwargs: Any) -> Any:
        (output,) = [output async for output in self._turn(mode, input, config, kwargs, streams=False)]
        return output

    def _turn(
        self, mode: Mode, input: Any, config: RunnableConfig, kwargs: dict[str, Any], *, streams: bool
    ) -> AsyncGenerator[Any, None]:
        return ChainTurn(self._wrapped, mode, input, kwargs, streams=streams).outputs(self.guard.policy, config)
