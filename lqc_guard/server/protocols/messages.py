"""Anthropic's Messages API."""

import json
from collections.abc import Iterator, Sequence

from pydantic import BaseModel, Field

from lqc_guard.conversation import Conversation
from lqc_guard.conversation.anthropic import read_anthropic_request
from lqc_guard.conversation.content import blocks_of, content_text, content_with
from lqc_guard.conversation.editing import with_guidance
from lqc_guard.results import METADATA_KEY
from lqc_guard.server.errors import ApiError, Json, unreadable
from lqc_guard.server.protocols.protocol import Protocol, ProxiedRequest, Transcript, Typed, only, without
from lqc_guard.server.schemas import loads, read_reply
from lqc_guard.turn import Draft

_HARMLESS_FIELDS = ("type", "role", "model", "usage", "container")
_ENDING_FIELDS = ("stop_reason", "stop_sequence", "stop_details", "container")
_STREAMED_FIELDS = ("text", "thinking", "signature")
"""Each comes in deltas of the type `<field>_delta`."""
_NO_USAGE = {"input_tokens": 0, "output_tokens": 0}


class _RequestMessage(BaseModel):
    role: str
    content: str | list[Json]


class _Request(ProxiedRequest):
    messages: list[_RequestMessage] = Field(min_length=1)
    system: str | list[Json] | None = None
    output_config: Json | None = None


class _Block(Typed):
    text: str = ""
    thinking: str = ""
    signature: str | None = None
    citations: list[Json] | None = None


class _Message(BaseModel):
    content: list[_Block]
    usage: Json | None = None


class _Delta(BaseModel):
    text: str = ""
    thinking: str = ""
    signature: str = ""
    partial_json: str = ""
    content: str | None = None


class _Event(Typed):
    message: _Message | None = None
    index: int | None = None
    content_block: _Block | None = None
    delta: _Delta | None = None
    usage: Json | None = None


def _assembled(start: Json, deltas: Sequence[Json]) -> Json:
    block = dict(start)
    for name in (*_STREAMED_FIELDS, "content"):
        if parts := [delta[name] for delta in deltas if delta.get(name)]:
            block[name] = "".join([str(start.get(name) or ""), *parts])
    if citations := [delta["citation"] for delta in deltas if "citation" in delta]:
        block["citations"] = [*(start.get("citations") or ()), *citations]
    if arguments := "".join(delta.get("partial_json", "") for delta in deltas):
        # Streamed input is not validated, and this is how Anthropic says to pass on what does not parse.
        parsed = loads(arguments)
        block["input"] = parsed if isinstance(parsed, dict) else {"INVALID_JSON": arguments}
    return block


class _Transcript(Transcript):
    def __init__(self) -> None:
        super().__init__()
        self._head: Json = {}
        self._blocks: list[tuple[Json, list[Json]]] = []
        self._endings: list[Json] = []

    @property
    def is_complete(self) -> bool:
        return bool(self._endings)

    def follow(self, data: str) -> list[Json]:
        raw, event = read_reply(data, _Event)
        raw = without(raw, METADATA_KEY)
        match event:
            case _Event(type="message_start", message=_Message(content=[])) if not self._head:
                self._head = raw["message"] = without(raw["message"], METADATA_KEY)
            case _Event(type="content_block_start", content_block=_Block() as block, index=index) if (
                self._head and index == len(self._blocks)
            ):
                self._blocks.append((raw["content_block"], []))
                self.note_text(block.text if block.type == "text" else "")
            case _Event(type="content_block_delta", delta=_Delta() as delta, index=int(index)) if (
                0 <= index < len(self._blocks)
            ):
                if delta.text:
                    raw["delta"]["text"] = self.note_text(delta.text)
                self._blocks[index][1].append(raw["delta"])
            case _Event(type="message_delta", delta=_Delta()) if self._head:
                self._endings.append(raw)
                return []
            case _Event(type="message_stop"):
                self.is_over = True
                return []
            case _Event(type="message_start" | "content_block_start" | "content_block_delta" | "message_delta"):
                raise unreadable()
        return [raw]

    def reply(self) -> Json:
        reply = {**self._head, "content": [_assembled(*block) for block in self._blocks]}
        for ending in self._endings:  # Its counts are totals, and it leaves out those that have not changed.
            counts = {name: count for name, count in (ending.get("usage") or {}).items() if count is not None}
            reply |= only(ending["delta"], *_ENDING_FIELDS) | {"usage": (reply.get("usage") or {}) | counts}
        return reply

    def ending(self, judged: Json) -> Iterator[Json]:
        yield from self._endings[:-1]
        yield self._endings[-1] | only(judged, METADATA_KEY)
        yield {"type": "message_stop"}


class Messages(Protocol):
    path = "messages"
    request_shape, reply_shape = _Request, _Message

    @property
    def is_structured(self) -> bool:
        return bool((self.body.get("output_config") or {}).get("format") or self.body.get("output_format"))

    @property
    def ends_with_user(self) -> bool:
        last = self.body["messages"][-1]
        return last["role"] == "user" and any(part.get("type") != "tool_result" for part in blocks_of(last["content"]))

    def conversation(self) -> Conversation:
        return read_anthropic_request(self.body)

    def guided(self, guidance: str | None) -> Json:
        if guidance and (system := self.body.get("system")):
            return {**self.body, "system": content_with(system, guidance)}
        return {**self.body, "messages": with_guidance(self.body["messages"], guidance)}

    def revising(self, guided: Json, messages: Sequence[Json]) -> Json:
        no_calls = {"tool_choice": {"type": "none"}} if guided.get("tools") else {}
        return {**without(guided, "stream"), "messages": [*guided["messages"], *messages], **no_calls}

    def draft(self, reply: Json) -> Draft:
        return Draft(content_text(reply["content"]), calls_tools=bool(_calls(reply)))

    def has_preamble(self, reply: Json) -> bool:
        return any(block["type"] != "text" for block in reply["content"][:1])

    def rewritten(self, reply: Json, text: str, *, is_notice: bool = False) -> Json:
        block: Json = {"type": "text", "text": text}
        citations = [citation for old in reply["content"] for citation in old.get("citations") or ()]
        if citations and text == self.draft(reply).text:
            block["citations"] = citations
        ending = {"stop_reason": "end_turn", "stop_sequence": None}
        return {
            "id": f"msg_{self.own_id}",
            **only(reply, *_HARMLESS_FIELDS),
            "content": [block, *_calls(reply)] if text else _calls(reply),
            **ending,
            **({} if is_notice else only(reply, *ending)),
        }

    def transcript(self) -> Transcript:
        return _Transcript()

    def replay(self, reply: Json) -> Iterator[Json]:
        """The verdict is in the first event too, which is the only place where the official helper keeps it."""
        usage = _NO_USAGE | (reply.get("usage") or {})
        begun: Json = {
            "content": [],
            "stop_reason": None,
            "stop_sequence": None,
            "usage": {**usage, "output_tokens": 0},
        }
        yield {"type": "message_start", "message": reply | begun}
        for index, block in enumerate(reply["content"]):
            start, deltas = _streamed(block)
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        ending = only(reply, *_ENDING_FIELDS)
        yield {"type": "message_delta", "delta": ending, "usage": usage, **only(reply, METADATA_KEY)}
        yield {"type": "message_stop"}

    def carries_text(self, event: Json) -> bool:
        return "text" in event.get("delta", ())

    def error_event(self, failure: ApiError) -> Json:
        return failure.for_anthropic()


def _calls(reply: Json) -> list[Json]:
    return [block for block in reply["content"] if block["type"] == "tool_use"]


def _streamed(block: Json) -> tuple[Json, list[Json]]:
    """The block as it starts, and the deltas that complete it."""
    fields = only(block, *_STREAMED_FIELDS)
    start = without(block, "citations") | dict.fromkeys(fields, "")
    deltas = [{"type": f"{name}_delta", name: value} for name, value in fields.items() if value]
    deltas += [{"type": "citations_delta", "citation": citation} for citation in block.get("citations") or ()]
    if "input" in block:
        start["input"] = {}
        deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
    return start, deltas
