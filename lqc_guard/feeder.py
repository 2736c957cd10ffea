"""Feeds a turn in the background, so that neither the model's tokens nor the event loop wait for the verifier."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context

from lqc_guard.runtime.threads import off_loop
from lqc_guard.turn import Progress, Turn


class Feeder:
    """Any thread may `put` text. Once it is all there, `join` before the turn is finished; in any case, `close`.

    Args:
        on_progress: Called in order, on a worker thread.
        loop: The host's event loop, if it has one. Closing then also stops the work in hand.
    """

    def __init__(
        self, turn: Turn, on_progress: Callable[[Progress], object], loop: asyncio.AbstractEventLoop | None
    ) -> None:
        self._turn, self._on_progress, self._loop = turn, on_progress, loop
        self._thread = ThreadPoolExecutor(1, "lqc-guard-feeder")  # It starts only if it is used.
        self._lock = threading.Lock()
        self._waiting: list[str] = []
        self._is_working = self._is_closed = False
        self._work: Future[None] = Future()
        self._work.set_result(None)

    def put(self, text: str = "") -> None:
        """With no text, this has the evidence indexed."""
        with self._lock:
            self._waiting.append(text)
            if not (self._is_working or self._is_closed):
                self._is_working = True
                self._work = self._start()

    def join(self) -> None:
        self._work.result()

    async def ajoin(self) -> None:
        await asyncio.wrap_future(self._work)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
        self._work.cancel()
        self._thread.shutdown(wait=False)

    def _start(self) -> Future[None]:
        if self._loop:
            return asyncio.run_coroutine_threadsafe(off_loop("waiting", self._feed), self._loop)
        return self._thread.submit(copy_context().run, self._feed)

    def _feed(self) -> None:
        while waiting := self._take():
            progress = self._turn.feed("".join(waiting))
            if any(progress) and not self._is_closed:
                self._on_progress(progress)

    def _take(self) -> list[str]:
        with self._lock:
            waiting = [] if self._is_closed else self._waiting
            self._waiting = []
            self._is_working = bool(waiting)
        return waiting
