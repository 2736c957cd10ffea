"""One turn of a wrapped model or chain, from its input to its output with the verdict."""

from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import AddableDict, RunnableConfig
from langchain_core.runnables.config import merge_configs

from lqc_guard import inputs
from lqc_guard.adapters import runs
from lqc_guard.adapters.chain_evidence import Collector
from lqc_guard.adapters.chain_guidance import Chain, bound_tools, extended, is_model, rebuilt
from lqc_guard.adapters.chain_shapes import Shape
from lqc_guard.adapters.chain_stream import ChainStream, joined
from lqc_guard.adapters.chain_template import system_messages
from lqc_guard.adapters.graph_streams import announce, unstreamed
from lqc_guard.adapters.messages import Reply, with_verdict
from lqc_guard.adapters.model_name import ModelName
from lqc_guard.adapters.steps import Mode
from lqc_guard.conversation import Conversation
from lqc_guard.conversation.editing import as_note
from lqc_guard.results import METADATA_KEY, Passage, Verdict
from lqc_guard.turn import NOT_PROSE, Policy, Turn

_NO_ANSWER = "No key of the chain's output is plainly a prose answer; pass guard.wrap answer=KEY."

Call = tuple[Chain, Any]
"""A runnable, and its input."""


@dataclass(frozen=True)
class Wrapped:
    """What is the same for every turn."""

    chain: Chain
    shape: Shape
    system_template: ChatPromptTemplate | None
    parses_output: bool
    on_verdict: Callable[[Verdict], object] | None


class ChainTurn:
    """`kwargs` are the caller's further arguments for the chain, and `streams` says whether it wants chunks."""

    _turn: Turn

    def __init__(self, wrapped: Wrapped, mode: Mode, input: Any, kwargs: dict[str, Any], *, streams: bool) -> None:
        self._wrapped, self._shape = wrapped, wrapped.shape
        self._mode, self._input, self._kwargs, self._streams = mode, input, kwargs, streams
        self._collector = Collector()

    async def outputs(self, policy: Policy, config: RunnableConfig) -> AsyncGenerator[Any, None]:
        """Yields what may be shown early, and then the rest with the verdict."""
        chain, input = await self._begin(policy, config)
        writes_prose, model = not self._wrapped.parses_output, ModelName()
        holds = policy.holds_tokens and writes_prose
        inner = merge_configs(unstreamed(config) if holds else config, {"callbacks": [self._collector, model]})
        with closing(ChainStream(self._mode, self._turn, self._shape, writes_prose=writes_prose)) as stream:
            if is_model(self._wrapped.chain):  # A chain has yet to find its evidence.
                stream.prepare()
            if self._streams:
                chunks = self._mode.stream(chain, input, inner, **self._kwargs)
                async with aclosing(chunks), aclosing(stream.held(chunks) if holds else stream.live(chunks)) as shown:
                    async for chunk in shown:
                        yield chunk
                output = stream.output
            else:
                output = await self._whole_output((chain, input), inner)
            await stream.judged()
        delivered, verdict = await self._deliver(output, config)
        await runs.record(self._mode, self._turn, self._shape.draft(delivered) or "", verdict, model.name)
        if self._wrapped.on_verdict:
            self._wrapped.on_verdict(verdict)
        if holds or not self._streams:
            yield stream.rest_of(delivered)
        elif isinstance(output, AIMessageChunk):
            yield with_verdict(AIMessageChunk(content=output.content[:0], id=output.id), verdict)
        elif isinstance(output, AddableDict) and METADATA_KEY in delivered:
            yield AddableDict({METADATA_KEY: delivered[METADATA_KEY]})

    async def _begin(self, policy: Policy, config: RunnableConfig) -> Call:
        """Decide on the query, and give the call that carries any guidance."""
        conversation = cache(self._conversation)

        def with_system_prompt() -> Conversation:
            """Only for the query. As evidence, the prompt is taken as the model got it."""
            said = conversation()
            system = system_messages(self._wrapped.system_template, self._shape.variables(self._input))
            return replace(said, messages=Conversation.read(system).messages + said.messages)

        decision = await runs.decide(self._mode, policy, self._input, with_system_prompt, config)
        call = self._instructed(decision.guidance, ()) if decision.guidance else None
        if decision.guidance and not call:
            decision = decision.model_copy(update={"guidance": None, "asks": False})
        self._turn = Turn(policy, decision, conversation, self._evidence)
        self._turn.model_call = self._collector.model_call
        return call or (self._wrapped.chain, self._input)

    def _conversation(self) -> Conversation:
        tools = self._kwargs.get("tools", bound_tools(self._wrapped.chain))
        return Conversation.read(self._shape.messages(self._input), tools)

    def _evidence(self) -> list[Passage]:
        """What the model was given besides the conversation. A bare model is given nothing else."""
        found = [*inputs.passages(self._shape.given_evidence(self._input)), *self._collector.results()]
        if not is_model(self._wrapped.chain):
            guidance = self._turn.decision.guidance
            ours = [as_note(guidance), guidance] if guidance else []
            found += self._collector.prompt(*ours, self._shape.transcript(self._input))
        return list(dict.fromkeys(found))

    def _instructed(self, guidance: str | None, more: Sequence[BaseMessage]) -> Call | None:
        """The call that carries the guidance and `more` to the model, if any can."""
        chain = self._wrapped.chain
        if self._wrapped.parses_output:
            return None
        if is_model(chain):
            return chain, extended(self._input, guidance, more)
        if guided := rebuilt(chain, guidance, more):
            return guided, self._input
        added = self._shape.with_additions(self._input, guidance, more)
        return None if added is None else (chain, added)

    async def _whole_output(self, call: Call, config: RunnableConfig) -> Any:
        chain, input = call
        if not self._streams:
            return await self._mode.invoke(chain, input, config, **self._kwargs)
        whole = None  # A stream is run as one even when it is held, so that its output is still a chunk.
        async for chunk in self._mode.stream(chain, input, config, **self._kwargs):
            whole = joined(whole, chunk)
        return whole

    async def _retry(self, more: Sequence[BaseMessage], config: RunnableConfig) -> Reply | None:
        again = self._instructed(self._turn.decision.guidance, more)
        return self._shape.draft(await self._whole_output(again, config)) if again else None

    async def _deliver(self, output: Any, config: RunnableConfig) -> tuple[Any, Verdict]:
        if self._wrapped.parses_output:
            return self._skipped(output, NOT_PROSE)
        if (draft := self._shape.draft(output)) is None:
            return self._skipped(output, _NO_ANSWER if isinstance(output, dict) else NOT_PROSE)
        reply, verdict = await runs.finish(self._mode, self._turn, draft, self._retry, config)
        if key := self._shape.answer_key(output):
            kind = AddableDict if isinstance(output, AddableDict) else dict
            reply = kind({**output, key: reply, METADATA_KEY: verdict.model_dump(mode="json")})
        return reply, verdict

    def _skipped(self, output: Any, reason: str) -> tuple[Any, Verdict]:
        verdict = announce(self._turn.skip(reason))
        if isinstance(output, BaseMessage):
            output = with_verdict(output, verdict)
        return output, verdict
