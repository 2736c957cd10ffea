"""OpenAI's Responses API."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from cachetools import LRUCache
from pydantic import BaseModel

from lqc_guard.conversation import Conversation
from lqc_guard.conversation.content import content_text, content_with
from lqc_guard.conversation.editing import with_guidance
from lqc_guard.conversation.responses import input_items, read_responses_request
from lqc_guard.errors import InputError
from lqc_guard.results import METADATA_KEY
from lqc_guard.server.errors import ApiError, Json, reported, unreadable
from lqc_guard.server.protocols.protocol import (
    OWN_ID_PREFIX,
    Protocol,
    ProxiedRequest,
    Transcript,
    Typed,
    only,
    without,
)
from lqc_guard.server.schemas import read_reply
from lqc_guard.turn import Draft

_TEXT_DELTA = "response.output_text.delta"
_LAST_EVENTS = ("response.completed", "response.incomplete")
_HARMLESS_FIELDS = (
    *("object", "created_at", "model", "usage", "service_tier"),
    # These repeat the request.
    *("instructions", "max_output_tokens", "metadata", "parallel_tool_calls", "previous_response_id", "reasoning"),
    *("store", "temperature", "text", "tool_choice", "tools", "top_p", "truncation", "user"),
)
_NOT_CONTINUED = (
    "The guard changed this response, or another process of it streamed it; "
    "continue from the response before it, or send the conversation as input."
)
_REMEMBERED_IDS = 100_000

# A stream that is redacted as it goes must name its response before it is known to be clean.
_upstream_ids: LRUCache[str, str] = LRUCache(_REMEMBERED_IDS)


class _Request(ProxiedRequest):
    input: str | list[Json] | None = None
    instructions: str | None = None
    previous_response_id: str | None = None
    text: Json | None = None


class _Item(Typed):
    content: list[Typed] | None = None


class _Response(BaseModel):
    output: list[_Item]


class _Event(Typed):
    delta: Any = None
    item: _Item | None = None
    response: Json | None = None


def _is_call(item: Json) -> bool:
    """One that the client is to carry out or approve. The provider's own tools have run already."""
    return bool(item.get("call_id")) or item["type"] == "mcp_approval_request"


def _messages(reply: Json) -> list[Json]:
    return [item for item in reply["output"] if item["type"] == "message"]


def _text_part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


class _Transcript(Transcript):
    def __init__(self) -> None:
        super().__init__()
        self._head: Json | None = None
        self._first_item: Json | None = None
        self._last: Json = {}

    @property
    def is_complete(self) -> bool:
        return bool(self._last)

    def follow(self, data: str) -> list[Json]:
        raw, event = read_reply(data, _Event)
        if event.type == "error":
            raise reported(without(raw, "type", "sequence_number"))
        if event.type == "response.failed":
            raise reported(only(event.response or {}, "error"))
        if self._head is None and event.response is None:
            raise unreadable()
        self._head = self._head or event.response
        if event.type in _LAST_EVENTS:
            read_reply(event.response, _Response)
            self._last, self.is_over = raw, True
            return []
        if event.item and not self._first_item:
            self._first_item = only(raw["item"], "type", "phase")
        if event.type != _TEXT_DELTA:
            return [raw]
        if not isinstance(event.delta, str):
            raise unreadable()
        return [{**raw, "delta": self.note_text(event.delta)}]

    def reply(self) -> Json:
        if self._last:
            return dict(self._last["response"])
        message = {"type": "message", "content": [_text_part(self.text)]}
        return {**(self._head or {}), "output": [*filter(None, [self._first_item]), message]}

    def ending(self, judged: Json) -> Iterator[Json]:
        yield {**self._last, "response": judged}


class Responses(Protocol):
    path = "responses"
    request_shape, reply_shape = _Request, _Response

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._sequence = count()
        if self.body.get("background"):
            raise InputError("A background response would be fetched unchecked; leave out background.")
        if (previous := self.body.get("previous_response_id") or "").startswith(OWN_ID_PREFIX):
            if previous not in _upstream_ids:
                raise ApiError(400, "previous_response_not_found", _NOT_CONTINUED)
            self.body["previous_response_id"] = _upstream_ids[previous]

    @property
    def is_structured(self) -> bool:
        format_ = (self.body.get("text") or {}).get("format")
        return isinstance(format_, dict) and format_.get("type") != "text"

    @property
    def ends_with_user(self) -> bool:
        return any(item.get("role") == "user" for item in input_items(self.body)[-1:])

    def conversation(self) -> Conversation:
        return read_responses_request(self.body)

    def guided(self, guidance: str | None) -> Json:
        if not guidance:
            return self.body
        if instructions := self.body.get("instructions"):
            return {**self.body, "instructions": content_with(instructions, guidance)}
        items = [item if "role" in item else {"type": "item_reference", **item} for item in input_items(self.body)]
        return {**self.body, "input": with_guidance(items, guidance, "input_text")}

    def revising(self, guided: Json, messages: Sequence[Json]) -> Json:
        no_calls = {"tool_choice": "none"} if guided.get("tools") else {}
        body = without(guided, "stream", "stream_options")
        return {**body, "input": [*input_items(guided), *messages], **no_calls}

    def require_holding(self) -> None:
        if self.body.get("conversation"):
            raise InputError(
                "The upstream would add a rejected answer to the conversation; use previous_response_id instead."
            )

    def draft(self, reply: Json) -> Draft:
        text = "".join(content_text(message.get("content")) for message in _messages(reply))
        return Draft(text, calls_tools=any(map(_is_call, reply["output"])))

    def has_preamble(self, reply: Json) -> bool:
        return bool(reply["output"][0]["type"] != "message")

    def rewritten(self, reply: Json, text: str, *, is_notice: bool = False) -> Json:
        messages, part = _messages(reply), _text_part(text)
        parts = [old for message in messages for old in message.get("content") or ()]
        if [old.get("text") for old in parts] == [text]:
            part |= only(parts[0], "annotations")
        phase = only(messages[-1], "phase") if messages and not is_notice else {}
        message = {"type": "message", "id": f"msg_{self.own_id}", "role": "assistant", "status": "completed", **phase}
        calls = [self._detached(item, at) for at, item in enumerate(reply["output"]) if _is_call(item)]
        is_cut_off = reply.get("status") == "incomplete" and not is_notice
        return {
            **only(reply, *_HARMLESS_FIELDS),
            **(only(reply, "status", "incomplete_details") if is_cut_off else {"status": "completed"}),
            "id": self.own_id,
            "output": [{**message, "content": [part]}, *calls] if text else calls,
        }

    def _detached(self, call: Json, number: int) -> Json:
        """With its own id, the upstream would ask for the reasoning item that came before it."""
        if not call.get("call_id"):
            return call
        kind = str(call.get("id")).partition("_")[0]
        return {**call, "id": f"{kind}_{self.own_id}{number}"}

    def note_unchanged(self, reply: Json) -> None:
        _upstream_ids[self.own_id] = str(reply.get("id"))

    def transcript(self) -> Transcript:
        return _Transcript()

    def replay(self, reply: Json) -> Iterator[Json]:
        begun: Json = {**without(reply, METADATA_KEY), "status": "in_progress", "output": [], "usage": None}
        yield {"type": "response.created", "response": begun}
        yield {"type": "response.in_progress", "response": begun}
        for index, item in enumerate(reply["output"]):
            yield from _item_events(item, index)
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        ending = "incomplete" if reply.get("status") == "incomplete" else "completed"
        yield {"type": f"response.{ending}", "response": reply}

    def carries_text(self, event: Json) -> bool:
        return bool(event["type"] == _TEXT_DELTA)

    def error_event(self, failure: ApiError) -> Json:
        """The event's documented fields are at its top, but the official client raises only for an `error` object."""
        return {"type": "error", **only(failure.error, "code", "message", "param"), **failure.for_openai()}

    def encoded(self, event: Json) -> str:
        return super().encoded({**event, "sequence_number": next(self._sequence)})


def _item_events(item: Json, index: int) -> Iterator[Json]:
    added = {"type": "response.output_item.added", "output_index": index}
    place = {"item_id": item.get("id"), "output_index": index}
    if item["type"] == "message":
        yield {**added, "item": {**item, "status": "in_progress", "content": []}}
        for at, part in enumerate(item.get("content") or ()):
            yield from _part_events(part, {**place, "content_index": at})
    elif item["type"] == "function_call":
        yield {**added, "item": {**item, "arguments": ""}}
        yield {"type": "response.function_call_arguments.delta", **place, "delta": item.get("arguments")}
        yield {"type": "response.function_call_arguments.done", **place, **only(item, "name", "arguments")}
    else:
        yield {**added, "item": item}


def _part_events(part: Json, place: Json) -> Iterator[Json]:
    if part["type"] == "output_text":
        yield {"type": "response.content_part.added", **place, "part": _text_part("")}
        yield {"type": _TEXT_DELTA, **place, "delta": part.get("text"), "logprobs": []}
        annotations = part.get("annotations")
        for at, annotation in enumerate(annotations if isinstance(annotations, list) else ()):
            cited = {"annotation_index": at, "annotation": annotation}
            yield {"type": "response.output_text.annotation.added", **place, **cited}
        yield {"type": "response.output_text.done", **place, "text": part.get("text"), "logprobs": []}
    else:
        yield {"type": "response.content_part.added", **place, "part": part}
    yield {"type": "response.content_part.done", **place, "part": part}
