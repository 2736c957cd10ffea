"""One chat request as a turn of the guard: what goes upstream, and what becomes of the reply."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from lqc_guard import inputs
from lqc_guard.guard import Guard, Outcome
from lqc_guard.results import METADATA_KEY, Decision, Passage
from lqc_guard.server.errors import Json
from lqc_guard.server.metrics import Metrics
from lqc_guard.server.schemas import ChatRequest, Completion, Message

_STREAMING = ("stream", "stream_options")


def _without(body: Json, *names: str) -> Json:
    return {name: value for name, value in body.items() if name not in names}


def _guided(messages: list[Json], guidance: str | None) -> list[Json]:
    """Many chat templates take only one system message, at the start, so the guidance joins any that is there."""
    if not guidance:
        return messages
    first, *rest = messages
    role, content = inputs.role_and_content(first)
    if role != "system":
        return [{"role": "system", "content": guidance}, *messages]
    return [{**first, "content": inputs.content_with(content, guidance)}, *rest]


def _added(usage: Any, more: Any) -> Any:
    if isinstance(usage, dict) and isinstance(more, dict):
        return {name: _added(usage.get(name), more.get(name)) for name in usage | more}
    if isinstance(usage, int | float) and isinstance(more, int | float):
        return usage + more
    return more if usage is None else usage


@dataclass(frozen=True)
class ProxiedTurn:
    guard: Guard
    metrics: Metrics
    decision: Decision
    body: Json
    request: ChatRequest
    complete: Callable[[Json], Awaitable[tuple[Json, Completion]]]
    """Makes a further upstream call, for a revision."""

    @property
    def streams_live(self) -> bool:
        return bool(self.request.stream) and (self._structured or not self.guard.holds_tokens)

    @property
    def upstream_body(self) -> Json:
        held = self.request.stream and not self.streams_live
        body = _without(self.body, METADATA_KEY, *(_STREAMING if held else ()))
        return {**body, "messages": _guided(body["messages"], self.decision.guidance)}

    async def judge_streamed(self, text: str, calls_tools: bool) -> Json:
        return (await self._finish(text, calls_tools)).verdict.model_dump(mode="json")

    async def judge_whole(self, raw: Json, completion: Completion) -> Json:
        """The completion to deliver. The first choice's verdict is at the top; of several, each has its own."""
        delivered = dict(raw)
        choices = await asyncio.gather(
            *(self._judge_choice(r, choice.message, delivered) for r, choice in zip(raw["choices"], completion.choices))
        )
        verdict = choices[0][METADATA_KEY] if choices[1:] else choices[0].pop(METADATA_KEY)
        return {**delivered, "choices": choices, METADATA_KEY: verdict}

    async def _judge_choice(self, choice: Json, message: Message, delivered: Json) -> Json:
        # A replaced choice keeps nothing of the first: its reasoning and log-probabilities spell out the rejected text.
        replacement: Json = {"logprobs": None, "finish_reason": "stop"}

        async def revise(instruction: str) -> str:
            raw, revision = await self.complete(self._revision_body(instruction))
            delivered["usage"] = _added(delivered.get("usage"), raw.get("usage"))
            replacement["finish_reason"] = raw["choices"][0].get("finish_reason") or "stop"
            reply = revision.choices[0].message
            return "" if reply.calls_tools else reply.text

        text, verdict = await self._finish(message.text, message.calls_tools, revise)
        if verdict.verification and verdict.verification.action:
            choice = {"index": choice.get("index", 0), "message": {"role": "assistant", "content": text}, **replacement}
        return {**choice, METADATA_KEY: verdict.model_dump(mode="json")}

    def _revision_body(self, instruction: str) -> Json:
        body = _without(self.upstream_body, "n", *_STREAMING)
        body["messages"] = [*body["messages"], {"role": "user", "content": instruction}]
        return {**body, "tool_choice": "none"} if body.get("tools") else body

    async def _finish(
        self, text: str, calls_tools: bool, revise: Callable[[str], Awaitable[str]] | None = None
    ) -> Outcome:
        if reason := self._reason_to_skip(text, calls_tools):
            outcome = Outcome(text, self.guard.skip_verification(self.decision, reason))
        else:
            outcome = await self.guard.afinish_turn(self.decision, text, self._evidence, revise)
        self.metrics.count_answer(outcome.verdict.verification)
        return outcome

    def _reason_to_skip(self, text: str, calls_tools: bool) -> str | None:
        if calls_tools:
            return "The reply calls a tool; only the turn's final prose is verified."
        if self._structured:
            return "The reply is structured output; only prose is verified."
        return None if text.strip() else "The reply has no text."

    @property
    def _structured(self) -> bool:
        return (self.request.response_format or {}).get("type") not in (None, "text")

    @property
    def _evidence(self) -> inputs.Evidence:
        this_turn = [*takewhile(lambda message: message.role != "user", reversed(self.request.messages))][::-1]
        tools = {call.id: call.function.name for m in this_turn for call in m.tool_calls or () if call.function}
        results = [
            Passage(text=inputs.content_text(m.content, "\n"), source=m.name or tools.get(m.tool_call_id))
            for m in this_turn
            if m.role in ("tool", "function")
        ]
        return self.request.lqc_guard.evidence or results
