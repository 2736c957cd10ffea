"""Each host's conversations, and the streams of its replies."""

import json
from contextlib import suppress

from lqc_guard.conversation import Conversation
from lqc_guard.errors import GuardError
from lqc_guard.server.proxy import PROTOCOLS
from tests.properties.parser import of_bytes, of_data
from tests.server.bodies import streamed_text
from tests.server.test_streams import CHAT, MESSAGES, RESPONSES, events, judged, relayed, scripted

_OWN_WORDS = "Let me look."
_SCHEMA = {"type": "object", "required": ["pier"]}
_FILE = "data:text/plain;base64,T3Blbi4="
_CHAT = {
    "messages": [
        {"role": "developer", "content": "Be brief."},
        {
            "role": "user",
            "content": [{"type": "text", "text": "Open?"}, {"type": "file", "file": {"file_data": _FILE}}],
        },
        {
            "role": "assistant",
            "content": _OWN_WORDS,
            "tool_calls": [{"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}],
        },
        {"role": "tool", "tool_call_id": "c", "content": "Shut."},
    ],
    "tools": [{"type": "function", "function": {"name": "look", "description": "Looks.", "parameters": _SCHEMA}}],
}
_RESPONSES = {
    "instructions": "Be brief.",
    "input": [
        {"role": "user", "content": [{"type": "input_file", "filename": "a", "file_data": _FILE}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": _OWN_WORDS}]},
        {"type": "function_call", "call_id": "c", "name": "look", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "c", "output": [{"type": "input_text", "text": "Shut."}]},
        {"type": "file_search_call", "results": [{"filename": "b", "text": "Old."}]},
        {"type": "mcp_call", "id": "m", "name": "look", "arguments": "{}", "error": "Busy."},
    ],
    "tools": [{"type": "function", "name": "look", "parameters": _SCHEMA}, {"type": "web_search"}],
}
_DOCUMENT = {"type": "document", "title": "A", "source": {"type": "content", "content": [{"type": "image"}, "Old."]}}
_FOUND = {"type": "search_result", "source": "b", "content": [{"type": "text", "text": "Shut."}]}
_ANTHROPIC = {
    "system": [{"type": "text", "text": "Be brief."}],
    "messages": [
        {"role": "user", "content": [_DOCUMENT, {"type": "text", "text": "Open?"}]},
        {"role": "assistant", "content": [_OWN_WORDS, {"type": "tool_use", "id": "c", "name": "look", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c", "content": [_FOUND]}]},
    ],
    "tools": [{"name": "look", "input_schema": _SCHEMA}],
}
_LANGCHAIN = {
    "messages": [
        ["system", "Be brief."],
        {"type": "human", "content": "So far.", "additional_kwargs": {"lc_source": "summarization"}},
        {"type": "human", "content": [{"type": "file", "base64": "T3Blbi4=", "mime_type": "text/plain"}, {"json": 1}]},
        {"type": "ai", "content": _OWN_WORDS, "tool_calls": [{"id": "c", "name": "look", "args": {"pier": 1}}]},
        {"type": "tool", "tool_call_id": "c", "status": "error", "content": "Busy.", "artifact": None},
    ],
    "tools": [{"title": "look", **_SCHEMA}],
}


def _check_conversation(conversation):
    """All of it is text, and what the assistant said is never evidence."""
    texts = [conversation.question]
    for message in conversation.messages:
        assert not (message.role == "assistant" and message.passages)
        texts += [
            message.text,
            *(part or "" for call in message.calls for part in (call.id, call.name, call.arguments)),
        ]
    for tool in conversation.tools:
        texts += [tool.name, tool.description, *tool.required]
    texts += [passage.model_dump_json() for passage in conversation.evidence_with([])]
    assert all(isinstance(text, str) for text in texts)


@of_data([_CHAT, _RESPONSES, _ANTHROPIC])
def requests(body):
    """Every protocol reads a request, and can add guidance to it, or refuses it with one of our errors."""
    for protocol_type in PROTOCOLS:
        with suppress(GuardError):
            protocol = protocol_type(json.dumps(body).encode())
            _check_conversation(protocol.conversation())
            assert isinstance(protocol.ends_with_user, bool)
            json.dumps(protocol.guided("Ask."))


@of_data([_CHAT, _ANTHROPIC, _LANGCHAIN])
def messages(given):
    """Likewise for what Python's callers pass, which no schema has checked."""
    with suppress(GuardError):
        _check_conversation(Conversation.read(given.get("messages"), given.get("tools")))


_STREAMED = (CHAT, RESPONSES, MESSAGES)
_STREAMS = [
    bytes([number]) + events(*scripted(protocol_type, ["A ", "kiwi"], reasoning="r"))
    for number, protocol_type in enumerate(_STREAMED)
]


@of_bytes(_STREAMS, ["data: ", "event: ", ": a", "\n", "\r", "\n\n", "[DONE]", "null", '"', "{}", "\\ud83d", b"\xff"])
def event_streams(data):
    """Whatever bytes the upstream sends, the client gets a verdict or an error, and under `withhold` no other text."""
    protocol_type = _STREAMED[(data or b"\0")[0] % len(_STREAMED)]
    sent = relayed(data[1:], 61, protocol_type, "withhold")
    if "error" in sent[-1]:
        assert not sent[:-1]
    else:
        assert judged(sent)
        assert not streamed_text(sent).strip() or streamed_text(sent).strip() in "".join(filter(None, judged(sent)))
