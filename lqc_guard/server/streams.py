"""Chat completions as server-sent events: reading the upstream's, and making the client's."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Awaitable, Callable, Iterator
from contextlib import aclosing
from dataclasses import dataclass, field

import httpx
from httpx_sse import EventSource

from lqc_guard.results import METADATA_KEY
from lqc_guard.server.errors import Json, UpstreamError
from lqc_guard.server.schemas import Chunk, Message, read_reply

Judge = Callable[[str, bool], Awaitable[Json]]
"""Gives the verdict on a reply, from its text and whether it calls tools."""


@dataclass
class _Draft:
    """What one choice has said so far."""

    pieces: list[str] = field(default_factory=list)
    calls_tools: bool = False
    finish: Json | None = None


class _Transcript:
    """Follows a stream. It keeps back the finish and usage chunks, since the verdict has to come before the end."""

    def __init__(self) -> None:
        self.drafts: dict[int, _Draft] = {}
        self.envelope: Json = {}
        self.usage: Json | None = None

    def follow(self, data: str) -> Iterator[Json]:
        """The chunks to send on at once."""
        raw, chunk = read_reply(data, Chunk)
        raw.pop(METADATA_KEY, None)
        if not chunk.choices:
            if raw.get("usage"):
                self.usage = {**raw, "choices": []}
            elif chunk.choices is not None:
                yield raw
            return
        self.envelope = {name: value for name, value in raw.items() if name not in ("choices", "usage")}
        for raw_choice, choice in zip(raw["choices"], chunk.choices):
            draft, delta = self.drafts.setdefault(choice.index, _Draft()), choice.delta or Message()
            draft.pieces.append(delta.text)
            draft.calls_tools |= delta.calls_tools
            # Clients add usage up, so a chunk that is split must give it only once.
            outer = raw if raw_choice is raw["choices"][-1] else self.envelope
            if not choice.finish_reason:
                yield {**outer, "choices": [raw_choice]}
                continue
            draft.finish = {**outer, "choices": [{**raw_choice, "delta": {}, "logprobs": None}]}
            if any((raw_choice.get("delta") or {}).values()):
                yield {**self.envelope, "choices": [{**raw_choice, "finish_reason": None}]}


async def _event_data(body: AsyncIterable[bytes]) -> AsyncGenerator[str]:
    async def terminated() -> AsyncIterator[bytes]:
        async for piece in body:
            yield piece
        yield b"\n\n"  # Some servers leave the blank line off their last event.

    response = httpx.Response(200, headers={"content-type": "text/event-stream"}, content=terminated())
    async with aclosing(EventSource(response).aiter_sse()) as events:
        async for event in events:
            if data := event.data.strip():
                yield data


async def relay(body: AsyncIterable[bytes], judge: Judge) -> AsyncGenerator[Json]:
    """Pass tokens on live, then give each choice one finish chunk, which holds its verdict.

    Raises:
        UpstreamError: The stream is broken. Clients would take one that merely stops for a whole answer.
    """
    transcript, done = _Transcript(), False
    async with aclosing(_event_data(body)) as events:
        async for data in events:
            if done := data == "[DONE]":
                break
            for chunk in transcript.follow(data):
                yield chunk
    if not transcript.drafts or not (done or all(draft.finish for draft in transcript.drafts.values())):
        raise UpstreamError(502, "upstream_cut_off", "The upstream's stream ended early; the answer was not checked.")
    for index, draft in sorted(transcript.drafts.items()):
        finish = draft.finish or {**transcript.envelope, "choices": [_finish(index, None, draft.calls_tools)]}
        yield {**finish, METADATA_KEY: await judge("".join(draft.pieces), draft.calls_tools)}
    if transcript.usage:
        yield transcript.usage


def _finish(index: int, reason: str | None, calls_tools: bool) -> Json:
    return {"index": index, "delta": {}, "finish_reason": reason or ("tool_calls" if calls_tools else "stop")}


async def replay(completion: Json, *, with_usage: bool) -> AsyncGenerator[Json]:
    """A whole completion, already judged, as the chunks of a stream."""
    envelope = {name: value for name, value in completion.items() if name not in ("choices", "usage", METADATA_KEY)}
    envelope["object"] = "chat.completion.chunk"
    for index, choice in enumerate(completion["choices"]):
        delta = {"role": "assistant", **choice["message"]}
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{**call, "index": at} for at, call in enumerate(calls)]
        said = {"index": index, "delta": delta, "logprobs": choice.get("logprobs"), "finish_reason": None}
        yield {**envelope, "choices": [said]}
        verdict = choice.get(METADATA_KEY, completion[METADATA_KEY])
        yield {**envelope, "choices": [_finish(index, choice.get("finish_reason"), bool(calls))], METADATA_KEY: verdict}
    if with_usage and completion.get("usage"):
        yield {**envelope, "choices": [], "usage": completion["usage"]}
