"""Taking turns, and printing tables."""

import time
from dataclasses import dataclass
from statistics import median

from lqc_guard import Guard

_SHORTEST_SHARE = 0.2


@dataclass(frozen=True)
class Bench:
    guard: Guard
    size: float

    def count(self, usual):
        """How many inputs to use, where size 1 uses the `usual` number."""
        return max(1, round(usual * self.size))

    def words(self, usual):
        """The length of a long text. Sizes below 1 shorten it, and larger ones only add inputs."""
        return round(usual * min(1, max(_SHORTEST_SHARE, self.size)))


def seconds(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def race(ways, items, *, warm_up=None, summary=median):
    """The seconds that each way takes, by name. They take turns on each item, so a change in load falls on all."""
    if warm_up is not None:
        for work in ways.values():
            work(warm_up)
    times = {name: [] for name in ways}
    for item in items:
        for name, work in ways.items():
            times[name].append(seconds(work, item))
    return {name: summary(taken) for name, taken in times.items()}


def milliseconds(taken):
    digits = 1 if taken < 0.1 else 0
    return f"{1000 * taken:,.{digits}f} ms"


def print_table(title, columns, rows):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
