"""Feeds a turn the tokens of a LangChain model, and tells a graph's streams what comes of them."""

import asyncio
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from functools import partial
from typing import Any, TypeVar
from uuid import UUID, uuid4

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, merge_configs

from lqc_guard.adapters.graph_streams import announce_spans, push, unstreamed
from lqc_guard.adapters.messages import remainder
from lqc_guard.adapters.model_name import ModelName
from lqc_guard.adapters.steps import Mode
from lqc_guard.feeder import Feeder
from lqc_guard.turn import Progress, Turn

Result = TypeVar("Result")


class _Rejected(BaseException):
    """Ends the model's call. It is no `Exception`, which retries and fallbacks would catch."""


class Follower(BaseCallbackHandler):
    """Follows one call of the answer LLM. Tokens come only if the run streams its messages.

    Attributes:
        turn: The turn to finish. It is a new one if a retry or a fallback has begun the reply again.
        model: Knows the model's name once it has been called.
    """

    run_inline = True

    def __init__(self, mode: Mode, turn: Turn, *, writes_prose: bool = True) -> None:
        self._mode, self._writes_prose = mode, writes_prose
        self.model = ModelName()
        self._loop = mode.loop()
        self._context = copy_context()
        self._run_id: UUID | None = None
        self._cancel: Callable[[], object] = lambda: None
        self._begin(turn)

    def _begin(self, turn: Turn) -> None:
        self.turn, self._feeder = turn, Feeder(turn, self._show, self._loop)
        self._message_id, self._released = str(uuid4()), ""
        self._has_text = self._is_rejected = self._is_unwanted = False

    async def call(
        self, ask: Callable[[RunnableConfig], Awaitable[Result]], config: RunnableConfig | None
    ) -> Result | None:
        """What `ask` returns; `None` if the call was ended because its reply is rejected."""
        config = unstreamed(config) if self.turn.policy.holds_tokens else ensure_config(config)
        config = merge_configs(config, {"callbacks": [self.model]})
        if not self._writes_prose:
            return await ask(config)
        self._feeder.put()
        try:
            result = await self._until_rejected(ask(merge_configs(config, {"callbacks": [self]})))
            await self._mode.call(self._feeder.join, self._feeder.ajoin)
        except _Rejected:
            return None
        finally:
            self._feeder.close()
        return result

    async def _until_rejected(self, call: Awaitable[Result]) -> Result:
        """An awaited call is cancelled. A blocking one can only be ended from within, at its next token."""
        if not self._loop:
            return await call
        task = asyncio.ensure_future(call)
        self._cancel = partial(self._loop.call_soon_threadsafe, task.cancel)
        try:
            await asyncio.wait([task])
        finally:
            self._is_unwanted = True
            task.cancel()
        if task.cancelled() and self._is_rejected:
            raise _Rejected
        return task.result()

    def completed(self, delivered: AIMessage) -> AIMessage:
        """If part of the message was streamed, stream the rest. Its id then keeps it from being streamed again."""
        if not self._released or not delivered.text.startswith(self._released):
            return delivered
        delivered = delivered.model_copy(update={"id": self._message_id})
        push(remainder(delivered, self._released))
        return delivered

    def on_chat_model_start(self, *args: Any, run_id: UUID, **kwargs: Any) -> None:
        if "ls_structured_output_format" in (kwargs.get("options") or {}):  # Middleware that picks tools, or a route.
            return
        if self._has_text:
            self._feeder.close()
            self._begin(self.turn.afresh())
        self._run_id = run_id

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **kwargs: Any) -> None:
        if run_id != self._run_id or not isinstance(chunk, ChatGenerationChunk):
            return
        if self._is_rejected and not self._loop:
            raise _Rejected
        if self._is_rejected or self._is_unwanted:
            # A cancellation can be swallowed by `asyncio.wait_for`, which clients put around each chunk.
            self._cancel()
        elif text := str(chunk.message.text):
            self._has_text = True
            self._feeder.put(text)

    def _show(self, progress: Progress) -> None:
        if progress.stop:
            self._is_rejected = True
            self._cancel()
        self._released += progress.text
        self._context.copy().run(announce_spans, self.turn, progress)
        if progress.text:
            self._context.copy().run(push, AIMessageChunk(content=progress.text, id=self._message_id))
