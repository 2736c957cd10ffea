"""The worker threads. Sessions run on one thread each, so nothing spins against the host application."""

import asyncio
import os
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import Literal, TypeVar

from lqc_guard.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

Lane = Literal["quick", "bulk", "waiting"]
"""Single checks never queue behind bulk model work, and neither queues behind calls that wait on a service."""

_MOST_BY_DEFAULT = 8
_WAITING_THREADS = 64
_local = threading.local()


def thread_count() -> int:
    if setting := os.environ.get("LQC_GUARD_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"LQC_GUARD_THREADS is {setting!r}; set it to a whole number from 1 up.")
        return int(setting)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MOST_BY_DEFAULT)


@cache
def _pool(lane: Lane, process: int) -> ThreadPoolExecutor:
    """Pools are per process, because threads do not survive a fork."""
    size = _WAITING_THREADS if lane == "waiting" else thread_count()
    return ThreadPoolExecutor(size, f"lqc-guard-{lane}", initializer=setattr, initargs=(_local, "lane", lane))


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], lane: Lane = "bulk") -> list[Result]:
    # A worker that waited for its own pool could deadlock it.
    if getattr(_local, "lane", None) == lane:
        return [function(item) for item in items]
    context = copy_context()
    return list(_pool(lane, os.getpid()).map(lambda item: context.copy().run(function, item), items))


def in_lane(lane: Lane, function: Callable[[], Result]) -> Result:
    """Run on one of the lane's threads, so that many callers do not all compete for the interpreter."""
    return parallel_map(lambda call: call(), [function], lane)[0]


async def off_loop(lane: Lane, function: Callable[[], Result]) -> Result:
    return await asyncio.wrap_future(_pool(lane, os.getpid()).submit(copy_context().run, function))


def within(seconds: float, function: Callable[[], Result]) -> Result:
    """The function's result, or `TimeoutError`. A call that hangs is abandoned, and does not delay exit."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future.result(seconds)


def on_this_loop(function: Callable[[Item], Awaitable[Result]]) -> Callable[[Item], Result]:
    """Let a worker thread call a coroutine function, which runs on the loop that is running now."""
    loop = asyncio.get_running_loop()

    async def call(item: Item) -> Result:
        return await function(item)

    return lambda item: asyncio.run_coroutine_threadsafe(call(item), loop).result()
