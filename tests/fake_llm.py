"""A scriptable server on loopback that speaks OpenAI's chat and Responses protocols, and Anthropic's Messages.

    with FakeLLM("Which country?", Reply(tool_calls=[("search", {"q": "age"})]), "It is 20.") as llm:
        llm.chat_model().invoke("...")  # or any client, with base_url=llm.url
        llm.requests[0]["messages"]

Replies are used in order, and the last one repeats. Each is a string, a `Reply`, or a function from the request's
body to either.
"""

import json
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from tests.fake_wire import MODEL, WIRES, Chat
from tests.loopback import LoopbackServer, QuietHandler


@dataclass
class Reply:
    text: str | list[str] | None = None
    """A list gives the exact chunks of a stream; a string is streamed word by word."""
    tool_calls: Sequence[tuple[str, dict]] = ()
    reasoning: str | None = None
    finish_reason: str | None = None
    status: int = 200
    """Any other sends an error object, with `text` as its message."""
    headers: dict[str, str] = field(default_factory=dict)
    raw: bytes | None = None
    """Sent as the whole body, in place of a well-formed one."""
    stall: float = 0
    """Seconds of silence before the headers. Closing the server ends it."""
    gate: threading.Event | None = None
    """A stream waits for this after its first piece of text, which shows liveness without a clock."""
    endless: bool = False
    """After its text, a stream goes on until the client hangs up, which sets the server's `hung_up`."""
    broken: Literal["cut", "garbage", "error"] | None = None
    """After its first piece, a stream just ends, sends data that is not JSON, or sends an error object."""

    @property
    def pieces(self):
        return self.text if isinstance(self.text, list) else re.findall(r"\s*\S+|\s+", self.text or "")


_OTHER_ENDPOINTS = {
    "/v1/embeddings": {
        "object": "list",
        "model": MODEL,
        "data": [{"object": "embedding", "index": 0, "embedding": [0.5]}],
    },
    "/v1/messages/count_tokens": {"input_tokens": 11},
}
_ENDLESS_PAUSE = 0.02
_ENDLESS_PIECES = 6000  # A client that never hangs up fails its test, and does not stall the run.


class _Handler(QuietHandler):
    def do_GET(self):
        if urlsplit(self.path).path != "/v1/models":
            return self._send(404, Chat.error("no such path"))
        models = [
            {"id": name, "object": "model", "created": 0, "owned_by": "tests"} for name in self.server.fake.models
        ]
        return self._send(200, {"object": "list", "data": models})

    def do_POST(self):
        length = int(self.headers["Content-Length"])
        if len(sent := self.rfile.read(length)) < length:
            raise ConnectionAbortedError("The client hung up while it was sending.")
        body, path = json.loads(sent), urlsplit(self.path).path
        if path not in WIRES | _OTHER_ENDPOINTS:
            return self._send(404, Chat.error("no such path"))
        headers = {":path": self.path} | {name.lower(): value for name, value in self.headers.items()}
        number, reply = self.server.fake.take(body, headers)
        if path in _OTHER_ENDPOINTS:
            return self._send(200, _OTHER_ENDPOINTS[path])
        wire = WIRES[path](reply, number, body)
        self.server.fake.closed.wait(reply.stall)
        if reply.raw is not None or reply.status != 200:
            streamed = body.get("stream") and reply.status == 200
            headers = {"Content-Type": "text/event-stream"} if streamed else {}
            content = wire.error(reply.text) if reply.raw is None else reply.raw
            return self._send(reply.status, content, headers | reply.headers)
        return self._stream(reply, wire) if body.get("stream") else self._send(200, wire.whole(), reply.headers)

    def _start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, status, content, headers=None):
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        self._start(status, {"Content-Type": "application/json", "Content-Length": str(len(data)), **(headers or {})})
        self.wfile.write(data)

    def _events(self, *events):
        for event in events:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            self.wfile.write(f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode())

    def _stream(self, reply, wire):
        fake = self.server.fake
        self._start(200, {"Content-Type": "text/event-stream", **reply.headers})
        self._events(*wire.opening())
        for piece in reply.pieces:
            self._events(wire.delta(piece))
            while reply.gate and not reply.gate.wait(0.05):
                if fake.closed.is_set():
                    return
            if reply.broken:
                self._events(*{"cut": [], "error": [wire.error(None)], "garbage": ['{"choices": [{"del']}[reply.broken])
                return
        try:
            for _ in range(_ENDLESS_PIECES * reply.endless):
                if fake.closed.wait(_ENDLESS_PAUSE):
                    break
                self._events(wire.delta(" and on"))
        except ConnectionError:
            fake.hung_up.set()
            return
        self._events(*wire.closing())


class FakeLLM(LoopbackServer):
    """`url` ends in /v1. `requests` and `headers` hold each chat request's body and lower-cased headers."""

    def __init__(self, *replies):
        super().__init__(_Handler)
        self.requests, self.headers = [], []
        self.models, self.hung_up = [MODEL], threading.Event()
        self._lock = threading.Lock()
        self.script(*replies)

    def script(self, *replies):
        """Replace the replies that are still to come."""
        with self._lock:
            self._replies = list(replies or ["Hello!"])
        return self

    def take(self, body, headers):
        with self._lock:
            self.requests.append(body)
            self.headers.append(headers)
            number = len(self.requests)
            reply = self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]
        reply = reply(body) if callable(reply) else reply
        return number, reply if isinstance(reply, Reply) else Reply(reply)

    def chat_model(self, **options):
        from langchain_openai import ChatOpenAI

        defaults = {"model": MODEL, "api_key": "unused", "max_retries": 0, "stream_usage": True, "timeout": 60}
        return ChatOpenAI(base_url=self.url, **defaults | options)

    @property
    def env(self):
        """The variables that point another process's `openai:fake` model here."""
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_BASE": self.url, "OPENAI_API_KEY": "unused"}

    @property
    def url(self):
        return f"{self.origin}/v1"
