"""OpenAI's chat completions."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any

from pydantic import BaseModel, Field

from lqc_guard.conversation import Conversation
from lqc_guard.conversation.content import content_text
from lqc_guard.conversation.editing import with_guidance
from lqc_guard.results import METADATA_KEY, Span
from lqc_guard.server.errors import ApiError, Json
from lqc_guard.server.protocols.protocol import Protocol, ProxiedRequest, Transcript, only, total_usage, without
from lqc_guard.server.schemas import read_reply
from lqc_guard.turn import Draft

SPANS_KEY = "lqc_guard_spans"
_MOST_CHOICES = 128
_HARMLESS_FIELDS = ("object", "created", "model", "usage", "service_tier", "system_fingerprint")
_CALL_FIELDS = ("tool_calls", "function_call")
_REASONING_FIELDS = ("reasoning", "reasoning_content", "reasoning_details")
_WHOLE_IN_EACH_DELTA = ("role", "id", "type", "name", "format")


class _Message(BaseModel):
    content: str | list[Any] | None = None
    tool_calls: list[Json] | None = None
    function_call: Json | None = None


class _RequestMessage(_Message):
    role: str


class _Request(ProxiedRequest):
    messages: list[_RequestMessage] = Field(min_length=1)
    stream_options: Json | None = None
    response_format: Json | None = None


class _Choice(BaseModel):
    message: _Message


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1, max_length=_MOST_CHOICES)


class _ChunkChoice(BaseModel):
    index: int = Field(0, ge=0, lt=_MOST_CHOICES)
    delta: _Message | None = None
    finish_reason: str | None = None


class _Chunk(BaseModel):
    choices: list[_ChunkChoice] | None = None


def _calls(message: Json) -> Json:
    return {name: value for name, value in only(message, *_CALL_FIELDS).items() if value}


def _finish(index: int, choice: Json) -> Json:
    usual = "tool_calls" if _calls(choice["message"]) else "stop"
    return {"index": index, "delta": {}, "finish_reason": choice.get("finish_reason") or usual}


def _verdict_of(choice: Json, judged: Json) -> Json:
    return only(judged | choice, METADATA_KEY)


def _merged(parts: Sequence[Any]) -> Any:
    """The value that a stream gave in these parts."""
    parts = [part for part in parts if part is not None]
    if not parts:
        return None
    if all(isinstance(part, str) for part in parts):
        return "".join(parts)
    if all(isinstance(part, list) for part in parts):
        return _merged_items([item for part in parts for item in part])
    if all(isinstance(part, dict) for part in parts):
        return _merged_fields(parts)
    return parts[-1]


def _merged_fields(parts: Sequence[Json]) -> Json:
    fields = defaultdict(list)
    for part in parts:
        for name, value in part.items():
            fields[name].append(value)
    merged = {}
    for name, values in fields.items():
        merged[name] = next(filter(None, values), None) if name in _WHOLE_IN_EACH_DELTA else _merged(values)
    return merged


def _merged_items(items: list[Any]) -> list[Any]:
    if not all(isinstance(item, dict) and isinstance(item.get("index"), int) for item in items):
        return items
    by_index = defaultdict(list)
    for item in items:
        by_index[item["index"]].append(item)
    return list(map(_merged, by_index.values()))


class _Transcript(Transcript):
    def __init__(self) -> None:
        super().__init__()
        self._envelope: Json = {}
        self._usage: Any = None
        self._parts: dict[int, list[Json]] = defaultdict(list)
        self._finishes: dict[int, Json] = {}
        self._trailing: list[Json] = []

    @property
    def is_complete(self) -> bool:
        return bool(self._parts) and (self.is_over or self._finishes.keys() == self._parts.keys())

    def follow(self, data: str) -> list[Json]:
        raw, chunk = read_reply(data, _Chunk)
        raw = without(raw, METADATA_KEY, SPANS_KEY)
        self._usage = raw.get("usage") or self._usage
        if not chunk.choices and raw.get("usage"):
            self._trailing.append({**raw, "choices": []})
            return []
        if not chunk.choices:
            return [] if chunk.choices is None else [raw]
        self._envelope = without(raw, "choices", "usage")
        sent = []
        for given, choice in zip(raw["choices"], chunk.choices):
            # Clients add usage up, so a chunk that is split must give it only once.
            outer = raw if choice is chunk.choices[-1] else self._envelope
            sent += self._follow_choice(outer, given, choice.index)
        return sent

    def _follow_choice(self, outer: Json, choice: Json, index: int) -> list[Json]:
        delta = choice.get("delta") or {}
        if index == 0 and delta.get("content"):
            text = self.note_text(content_text(delta["content"]))
            delta = {**delta, "content": text} if isinstance(delta["content"], str) else delta
        self._parts[index].append({"message": delta, "logprobs": choice.get("logprobs")})
        choice, says_more = {**choice, "delta": delta}, any(without(delta, "role").values())
        if choice.get("finish_reason"):
            self._finishes[index] = {**outer, "choices": [{**choice, "delta": {}, "logprobs": None}]}
            return [{**self._envelope, "choices": [{**choice, "finish_reason": None}]}] if says_more else []
        if index in self._finishes and not says_more:
            self._trailing.append({**outer, "choices": [choice]})
            return []
        return [{**outer, "choices": [choice]}]

    def reply(self) -> Json:
        choices = [self._choice(index) for index in sorted(self._parts)]
        return {**self._envelope, "object": "chat.completion", "choices": choices, "usage": self._usage}

    def _choice(self, index: int) -> Json:
        choice = _merged(self._parts[index])
        text = "".join(content_text(part["message"].get("content")) for part in self._parts[index])
        choice["message"]["content"] = text or None
        finish = self._finishes[index]["choices"][0] if index in self._finishes else {}
        return {**choice, "index": index, "finish_reason": finish.get("finish_reason")}

    def ending(self, judged: Json) -> Iterator[Json]:
        for choice in judged["choices"]:
            missing = {**self._envelope, "choices": [_finish(choice["index"], choice)]}
            yield self._finishes.get(choice["index"], missing) | _verdict_of(choice, judged)
        yield from self._trailing

    def span_events(self, spans: Sequence[Span]) -> list[Json]:
        choices = [{"index": 0, "delta": {}, "finish_reason": None}]
        return [{**self._envelope, "choices": choices, SPANS_KEY: [span.model_dump(mode="json") for span in spans]}]


class ChatCompletions(Protocol):
    path = "chat/completions"
    request_shape, reply_shape = _Request, _Completion
    last_line = "data: [DONE]\n\n"

    @property
    def is_structured(self) -> bool:
        return (self.body.get("response_format") or {}).get("type") not in (None, "text")

    @property
    def ends_with_user(self) -> bool:
        return bool(self.body["messages"][-1]["role"] == "user")

    @property
    def asks_for_one_choice(self) -> bool:
        return self.body.get("n") in (None, 1)

    def conversation(self) -> Conversation:
        tools = self.body.get("tools") or self.body.get("functions") or []
        searches = [{"type": "web_search"}] if "web_search_options" in self.body else []
        return Conversation.read(self.body["messages"], [*tools, *searches])

    def guided(self, guidance: str | None) -> Json:
        return {**self.body, "messages": with_guidance(self.body["messages"], guidance)}

    def revising(self, guided: Json, messages: Sequence[Json]) -> Json:
        no_calls = {"tool_choice": "none"} if guided.get("tools") else {}
        body = without(guided, "n", "stream", "stream_options")
        return {**body, "messages": [*guided["messages"], *messages], **no_calls}

    def choices(self, reply: Json) -> list[Json]:
        first, *others = (without(choice, METADATA_KEY) for choice in reply["choices"])
        return [{**reply, "choices": [first]}, *({**reply, "choices": [choice], "usage": None} for choice in others)]

    def joined(self, choices: Sequence[Json]) -> Json:
        """The first choice's verdict is at the top. Of several, each has its own too."""
        if len(choices) == 1:
            return choices[0]
        envelope = next((choice for choice in choices if choice.get("id") == self._id), choices[0])
        numbered = [
            {**choice["choices"][0], "index": index, METADATA_KEY: choice[METADATA_KEY]}
            for index, choice in enumerate(choices)
        ]
        usage = reduce(total_usage, (choice.get("usage") for choice in choices))
        return {**envelope, "choices": numbered, "usage": usage, METADATA_KEY: choices[0][METADATA_KEY]}

    @property
    def _id(self) -> str:
        return f"chatcmpl-{self.own_id}"

    def draft(self, reply: Json) -> Draft:
        message = reply["choices"][0]["message"]
        return Draft(content_text(message.get("content")), calls_tools=bool(_calls(message)))

    def has_preamble(self, reply: Json) -> bool:
        return any(only(reply["choices"][0]["message"], *_REASONING_FIELDS).values())

    def rewritten(self, reply: Json, text: str, *, is_notice: bool = False) -> Json:
        first = reply["choices"][0]
        citations = only(first["message"], "annotations") if text == self.draft(reply).text else {}
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": text or None, **_calls(first["message"]), **citations},
            "logprobs": None,
            "finish_reason": "stop" if is_notice else _finish(0, first)["finish_reason"],
        }
        return {"id": self._id, **only(reply, *_HARMLESS_FIELDS), "choices": [choice]}

    def transcript(self) -> Transcript:
        return _Transcript()

    def replay(self, reply: Json) -> Iterator[Json]:
        envelope = {**without(reply, "choices", "usage", METADATA_KEY), "object": "chat.completion.chunk"}

        def chunk(index: int, delta: Json, logprobs: Any = None) -> Json:
            choice = {"index": index, "delta": delta, "logprobs": logprobs, "finish_reason": None}
            return {**envelope, "choices": [choice]}

        for index, choice in enumerate(reply["choices"]):
            message = choice["message"]
            yield chunk(index, {"role": "assistant", **only(message, *_REASONING_FIELDS)})
            if message.get("content"):
                yield chunk(index, only(message, "content"), choice.get("logprobs"))
            rest = without(message, "role", "content", *_REASONING_FIELDS)
            if calls := rest.get("tool_calls"):
                rest["tool_calls"] = [{**call, "index": at} for at, call in enumerate(calls)]
            if any(rest.values()):
                yield chunk(index, rest)
            yield {**envelope, "choices": [_finish(index, choice)], **_verdict_of(choice, reply)}
        if reply.get("usage") and (self.body.get("stream_options") or {}).get("include_usage"):
            yield {**envelope, "choices": [], "usage": reply["usage"]}

    def carries_text(self, event: Json) -> bool:
        return any("content" in choice["delta"] for choice in event["choices"])

    def error_event(self, failure: ApiError) -> Json:
        return failure.for_openai()

    def encoded(self, event: Json) -> str:
        return f"data: {json.dumps(event)}\n\n"
