"""`audit` on long logs: two Ray actors against one, and peak memory at ten times the rows."""

import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from benchmarks.speed import workers
from benchmarks.speed.timing import print_table
from benchmarks.speed.workers import Worker
from benchmarks.speed.workloads import Chat, said, write_log
from lqc_guard.audit import audit, cluster
from lqc_guard.audit.journal import Journal
from tests.audit import namespace

_FEWEST_TURNS_ON_RAY = 16
"""With fewer, all the results would arrive in one block."""
_WARM_UP_SHARE = 0.2
"""Of the turns, in which actors may still be loading."""
_ONE_BLOCK_SECONDS = 0.01
"""The results of one block arrive within this time."""
_THINGS = ["kettle", "ladder", "drill", "tent", "lamp", "rug", "fan", "oven", "desk", "kayak", "sofa", "radio"]


def _article(rng, thing):
    name = f"{thing} {rng.randrange(10**6)}"  # Numbered, because an audit judges a repeated turn only once.
    cost = f"The {name} costs ${rng.randrange(20, 900)}."
    warranty = f"The {name} has a warranty of {rng.randrange(2, 9)} years."
    delivery = f"The {name} is delivered within {rng.randrange(2, 20)} days."
    return name, f"{cost} {warranty} {delivery}"


def _turns(number):
    """Each has an answer of three claims, and a system prompt of about 300 words."""
    rng = random.Random(0)
    for _ in range(number):
        articles = [_article(rng, thing) for thing in _THINGS]
        name, facts = rng.choice(articles)
        catalogue = "\n\n".join(text for _, text in articles)
        yield Chat([said("system", catalogue), said("user", f"Tell me about the {name}.")], facts)


def _turns_per_second(log, actors):
    """Once the actors are warm."""
    finished, put = [], Journal.put

    def timed_put(*arguments):
        put(*arguments)
        finished.append(time.perf_counter())

    with mock.patch.object(Journal, "put", timed_put):
        audit(log, ray=True, actors=actors)
    warm_from = finished[int(len(finished) * _WARM_UP_SHARE)] + _ONE_BLOCK_SECONDS
    return sum(at > warm_from for at in finished) / (finished[-1] - warm_from)


def _compare_actors(turns):
    namespace.require_only_loopback()
    with TemporaryDirectory() as folder, cluster.connected(cluster.LOCAL, cpus=2):
        log = write_log(Path(folder, "log.jsonl"), _turns(turns))
        rates = {actors: _turns_per_second(log, actors) for actors in (1, 2)}
    rows = [[str(actors), f"{rate:.2f}", f"{rate / rates[1]:.2f}x"] for actors, rate in rates.items()]
    print_table("`audit` on Ray", ["Actors", "Turns per second", "Against one"], rows)


def on_ray(bench):
    """Ray runs in a network namespace of its own, which needs Linux."""
    namespace.run_module(__name__, max(_FEWEST_TURNS_ON_RAY, bench.count(50)))


def memory_by_rows(bench):
    """The models' memory would hide a slow growth, so it is also measured without them, on many more rows."""

    def row(turns, with_models):
        with TemporaryDirectory() as folder, Worker() as worker:
            log = write_log(Path(folder, "log.jsonl"), _turns(turns))
            began = time.perf_counter()
            peak = worker.peak_megabytes(workers.audit_log, log, with_models)
            rate = turns / (time.perf_counter() - began)
        return ["yes" if with_models else "no", f"{turns:,}", f"{peak:.0f} MB", f"{rate:,.2f}"]

    fewest = {True: bench.count(5), False: bench.count(2000)}
    rows = (row(turns * times, with_models) for with_models, turns in fewest.items() for times in (1, 10))
    print_table("`audit` in one process", ["Models", "Turns", "Peak memory", "Turns per second, with its start"], rows)


if __name__ == "__main__":
    _compare_actors(int(sys.argv[1]))
