"""Work that needs a process of its own. This module imports nothing but the guard, so that memory is the guard's."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, wait

import psutil

from lqc_guard import Guard

_SAMPLE_SECONDS = 0.02


class Worker:
    """A fresh process, which keeps its models from one call to the next."""

    def __init__(self, threads=None):
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._process = psutil.Process(self.run(_start, threads))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._pool.shutdown()

    def run(self, function, *arguments):
        return self._pool.submit(function, *arguments).result()

    def peak_megabytes(self, function, *arguments):
        """The most resident memory that is seen while the function runs, or at its end."""
        work, samples = self._pool.submit(function, *arguments), []
        while wait([work], _SAMPLE_SECONDS).not_done:
            samples.append(self._process.memory_info().rss)
        work.result()
        return max([*samples, self._process.memory_info().rss]) / 1e6


def _start(threads):
    if threads:
        os.environ["LQC_GUARD_THREADS"] = str(threads)
    return os.getpid()


def load_all():
    Guard().load()


def check_all(texts):
    Guard().check_batch(texts)


def review_all(conversations):
    guard = Guard()
    for messages in conversations:
        guard.review(messages)


def audit_log(log, with_models=True):
    from lqc_guard.audit import audit

    guard = Guard() if with_models else Guard(classifier=False, verifier=False)
    audit(log, log.with_suffix(".csv"), guard=guard)
