"""The worker threads. Sessions run on one thread each, so nothing spins against the host application."""

import asyncio
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, Literal, TypeVar

from lqc_guard.errors import InputError
from lqc_guard.runtime.cpus import usable_cpus

Item = TypeVar("Item")
Result = TypeVar("Result")

Lane = Literal["quick", "bulk", "waiting"]
"""Single checks never queue behind bulk model work, and neither queues behind calls that wait on a service."""

_MOST_BY_DEFAULT = 8
_WAITING_THREADS = 64
_local = threading.local()
_abandoned: ContextVar[Future[None] | None] = ContextVar("abandoned", default=None)
"""Done once the task that awaits the current work has been cancelled."""


def thread_count() -> int:
    if setting := os.environ.get("LQC_GUARD_THREADS"):
        if not setting.isdecimal() or int(setting) < 1:
            raise InputError(f"LQC_GUARD_THREADS is {setting!r}; set it to a whole number from 1 up.")
        return int(setting)
    return min(usable_cpus(), _MOST_BY_DEFAULT)


@cache
def _pool(lane: Lane, process: int) -> ThreadPoolExecutor:
    """Pools are per process, because threads do not survive a fork."""
    size = _WAITING_THREADS if lane == "waiting" else thread_count()
    return ThreadPoolExecutor(size, f"lqc-guard-{lane}", initializer=setattr, initargs=(_local, "lane", lane))


def stop_if_abandoned() -> None:
    """Raise `asyncio.CancelledError`, which `except Exception` lets through, if nobody awaits this work any more."""
    if (abandoned := _abandoned.get()) and abandoned.done():
        raise asyncio.CancelledError


def _wait_for_one(futures: Iterable[Future[Any]], seconds: float | None = None) -> set[Future[Any]]:
    """The futures that are done, once there is one or the time is up."""
    abandoned = _abandoned.get() or Future()
    done = wait([*futures, abandoned], seconds, FIRST_COMPLETED).done
    stop_if_abandoned()
    return done


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item], lane: Lane = "bulk") -> list[Result]:
    """Each caller queues only a few items at a time, so callers take turns and a long job holds nobody up."""

    def run(item: Item) -> Result:
        stop_if_abandoned()
        return function(item)

    # A worker that waited for its own pool could deadlock it.
    if getattr(_local, "lane", None) == lane:
        return [run(item) for item in items]
    pool = _pool(lane, os.getpid())
    most_unfinished = thread_count() + 1  # With one to spare, no thread idles while the next item is handed over.
    futures: list[Future[Result]] = []
    unfinished: set[Future[Result]] = set()
    for item in items:
        if len(unfinished) == most_unfinished:
            done = _wait_for_one(unfinished)
            if any(future.exception() for future in done):
                break
            unfinished -= done
        futures.append(pool.submit(copy_context().run, run, item))
        unfinished.add(futures[-1])
    return [future.result() for future in futures]


def in_lane(lane: Lane, function: Callable[[], Result]) -> Result:
    """Run on one of the lane's threads, so that many callers do not all compete for the interpreter."""
    return parallel_map(lambda call: call(), [function], lane)[0]


async def off_loop(lane: Lane, function: Callable[[], Result]) -> Result:
    """If the awaiting task is cancelled, the function stops at its next item or wait."""
    abandoned: Future[None] = Future()
    context = copy_context()
    context.run(_abandoned.set, abandoned)
    try:
        return await asyncio.wrap_future(_pool(lane, os.getpid()).submit(context.run, function))
    except asyncio.CancelledError:
        abandoned.set_result(None)
        raise


def within(seconds: float, function: Callable[[], Result]) -> Result:
    """The function's result, or `TimeoutError`. A call that hangs is left behind, and does not delay exit."""
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    stop_if_abandoned()
    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    _wait_for_one([future], seconds)
    return future.result(timeout=0)
