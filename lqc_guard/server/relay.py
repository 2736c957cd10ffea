"""Carries the upstream's reply to the client, whole or as a stream, and feeds the turn on the way."""

import asyncio
from collections.abc import AsyncIterable, Iterable
from contextlib import aclosing, closing

from fastapi import Response

from lqc_guard.feeder import Feeder
from lqc_guard.results import METADATA_KEY
from lqc_guard.server.errors import Json, UpstreamError, json_response, unreadable
from lqc_guard.server.exchange import Exchange
from lqc_guard.server.streams import EventStream, event_data
from lqc_guard.turn import Progress

_CUT_OFF = "The upstream's stream ended early; the answer was not checked."
_INCONSISTENT = "The upstream's final text is not the text that it streamed; the answer was not checked."


async def respond(exchange: Exchange) -> Response:
    if exchange.protocol.request.stream:
        return EventStream(exchange, lambda stream: _Relay(exchange, stream).run())
    with closing(Feeder(exchange.turn, lambda _: None, asyncio.get_running_loop())) as feeder:
        _prepare(exchange, feeder)
        async with exchange.call() as reply:
            whole = await exchange.read(reply)
        await feeder.ajoin()
    judged, headers = await exchange.judge(whole), reply.headers | exchange.headers
    if verification := judged[METADATA_KEY]["verification"]:
        headers["x-lqc-guard-status"] = verification["status"]
    return json_response(judged, headers=headers)


def _prepare(exchange: Exchange, feeder: Feeder) -> None:
    if not exchange.protocol.is_structured:
        feeder.put()


class _Relay:
    """A live stream passes the upstream's events on. A held one is written from judged text alone."""

    def __init__(self, exchange: Exchange, stream: EventStream) -> None:
        self._exchange, self._protocol, self._stream = exchange, exchange.protocol, stream
        self._transcript = self._protocol.transcript()
        self._is_live = self._protocol.is_structured or not exchange.turn.policy.holds_tokens
        self._feeds = not self._protocol.is_structured and (self._is_live or self._protocol.asks_for_one_choice)
        self._progress: asyncio.Queue[Progress | None] = asyncio.Queue()
        self._head: Json | None = None
        self._released: list[str] = []

    async def run(self) -> None:
        loop = asyncio.get_running_loop()

        def on_progress(progress: Progress) -> None:
            loop.call_soon_threadsafe(self._progress.put_nowait, progress)

        try:
            with closing(Feeder(self._exchange.turn, on_progress, loop)) as feeder:
                _prepare(self._exchange, feeder)
                whole = await self._receive(feeder)
            judged = await self._exchange.judge(whole, under_own_id=bool(self._released))
            await self._stream.send(self._last_events(judged))
        except RecursionError:
            raise unreadable() from None

    async def _receive(self, feeder: Feeder) -> Json:
        """The whole reply, or as much as had come when it was rejected. The upstream call is then over."""
        async with self._exchange.call() as reply:
            await self._stream.open(reply.headers)
            if not reply.streams:
                self._is_live = False
                whole = await self._exchange.read(reply)
                await feeder.ajoin()
                return whole
            reading = asyncio.create_task(self._read(reply.body, feeder))
            reading.add_done_callback(lambda _: self._progress.put_nowait(None))
            try:
                while progress := await self._progress.get():
                    # A tool call that has begun goes ahead, so it must not be cut short.
                    if progress.stop and not self._protocol.draft(so_far := self._transcript.reply()).calls_tools:
                        return so_far
                    await self._show(progress)
            finally:
                reading.cancel()
                await asyncio.gather(reading, return_exceptions=True)
            return reading.result()

    async def _read(self, body: AsyncIterable[bytes], feeder: Feeder) -> Json:
        transcript = self._transcript
        async with aclosing(event_data(body)) as events:
            async for data in events:
                transcript.is_over = data == "[DONE]"
                passed = [] if transcript.is_over else transcript.follow(data)
                await self._stream.send(passed if self._is_live else ())
                if (text := transcript.take_new_text()) and self._feeds:
                    feeder.put(text)
                if transcript.is_over:
                    break
        if not transcript.is_complete:  # Clients would take a stream that merely stops for a whole answer.
            raise UpstreamError(502, "upstream_cut_off", _CUT_OFF)
        whole = transcript.reply()
        self._require_continued(transcript.text.rstrip(), whole)
        await feeder.ajoin()
        return whole

    async def _show(self, progress: Progress) -> None:
        if progress.spans:
            await self._stream.send(self._transcript.span_events(progress.spans))
        if not progress.text:
            return
        head = self._head = self._head or self._transcript.reply()
        # A tool loop must send the reasoning back, which a rewritten reply lacks. So such a reply stays held.
        if self._protocol.request.tools and self._protocol.has_preamble(head):
            return
        opening, text, _ = self._split_at_text(self._protocol.rewritten(head, progress.text))
        await self._stream.send([text] if self._released else [*opening, text])
        self._released.append(progress.text)

    def _last_events(self, judged: Json) -> Iterable[Json]:
        if self._is_live:
            return self._transcript.ending(judged)
        if not self._released:
            return self._protocol.replay(judged)
        released = "".join(self._released)
        rest = self._require_continued(released, judged)
        _, _, closing_events = self._split_at_text(judged)
        if not rest:
            return closing_events
        _, text, _ = self._split_at_text(self._protocol.rewritten(judged, rest))
        return [text, *closing_events]

    def _require_continued(self, text: str, reply: Json) -> str:
        """What the reply adds to the text."""
        if not (whole := self._protocol.draft(reply).text).startswith(text):
            raise UpstreamError(502, "upstream_inconsistent", _INCONSISTENT)
        return whole.removeprefix(text)

    def _split_at_text(self, rewritten: Json) -> tuple[list[Json], Json, list[Json]]:
        """A rewritten reply's events: those before its text, the one with it, and those after."""
        events = list(self._protocol.replay(rewritten))
        at = next(at for at, event in enumerate(events) if self._protocol.carries_text(event))
        return events[:at], events[at], events[at + 1 :]
