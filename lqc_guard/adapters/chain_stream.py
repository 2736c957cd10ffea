"""The stream of a wrapped model or chain, as its caller may see it."""

from collections.abc import AsyncGenerator, AsyncIterable
from contextvars import copy_context
from typing import Any

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.runnables import AddableDict

from lqc_guard.adapters.chain_shapes import Shape
from lqc_guard.adapters.graph_streams import announce_spans
from lqc_guard.adapters.messages import Reply, as_draft, remainder
from lqc_guard.adapters.steps import Mode
from lqc_guard.feeder import Feeder
from lqc_guard.turn import Progress, Turn


def joined(output: Any, chunk: Any) -> Any:
    """Chunks add up, except those of structured output, where each replaces the one before."""
    try:
        return chunk if output is None else output + chunk
    except TypeError:
        return chunk


class ChainStream:
    """Feeds a turn the answer in a chain's chunks.

    Attributes:
        output: The sum of the chunks so far.
    """

    def __init__(self, mode: Mode, turn: Turn, shape: Shape, *, writes_prose: bool) -> None:
        self._mode, self._turn, self._shape, self._writes_prose = mode, turn, shape, writes_prose
        self._feeder = Feeder(turn, self._note, mode.loop())
        self._context = copy_context()
        self._progress = Progress()
        self._released = ""
        self.output: Any = None

    def prepare(self) -> None:
        if self._writes_prose:
            self._feeder.put()

    async def judged(self) -> None:
        """Wait until the turn has taken all the text so far."""
        await self._mode.call(self._feeder.join, self._feeder.ajoin)

    def close(self) -> None:
        self._feeder.close()

    async def live(self, chunks: AsyncIterable[Any]) -> AsyncGenerator[Any, None]:
        """Every chunk, at once."""
        async for chunk in chunks:
            self._take(chunk)
            yield chunk

    async def held(self, chunks: AsyncIterable[Any]) -> AsyncGenerator[Any, None]:
        """Only the text that the turn releases. The chain is left unfinished if the turn rejects its answer."""
        async for chunk in chunks:
            self._take(chunk)
            await self.judged()
            progress, self._progress = self._progress, Progress()
            if progress.stop and not as_draft(self._shape.draft(self.output) or "").calls_tools:
                return
            if progress.text:
                self._released += progress.text
                yield self._like(chunk, progress.text)

    def rest_of(self, delivered: Any) -> Any:
        """The last chunk of a held stream: the delivered output, less the text that was released."""
        if not self._released or (reply := self._shape.draft(delivered)) is None:
            return delivered
        rest = remainder(reply, self._released) if isinstance(reply, AIMessage) else reply.removeprefix(self._released)
        key = self._shape.answer_key(delivered)
        return AddableDict({**delivered, key: rest}) if key else rest

    def _take(self, chunk: Any) -> None:
        self.output = joined(self.output, chunk)
        if self._writes_prose and (reply := self._shape.draft(chunk)) and (text := as_draft(reply).text):
            self._feeder.put(text)

    def _note(self, progress: Progress) -> None:
        self._progress = progress
        self._context.run(announce_spans, self._turn, progress)

    def _like(self, chunk: Any, text: str) -> Any:
        reply: Reply = text if isinstance(self._shape.draft(chunk), str) else AIMessageChunk(content=text)
        key = self._shape.answer_key(chunk)
        return AddableDict({key: reply}) if key else reply
