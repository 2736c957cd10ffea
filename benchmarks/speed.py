"""The guard and the baselines, taking turns on the same inputs, through every interface.

    python -m benchmarks.speed DATA [--only PART ...]

DATA is the folder of public data. Queries and articles come from sources that neither model was trained on.
"""

import argparse
import asyncio
import gzip
import json
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path

import httpx
import numpy as np
from langchain.agents import create_agent

from benchmarks.adapters import InstantModel
from benchmarks.baselines import AnswerBaseline, QueryBaseline
from lqc_guard import Guard, GuardMiddleware, build_graph
from lqc_guard.text import sentences
from tests.server.hosting import command

_MEMORY = """
import json, sys, psutil
from lqc_guard import Guard
guard, (queries, answers) = Guard(), json.load(sys.stdin)
guard.check_batch(queries)
print(psutil.Process().memory_info().rss / 1e6)
guard.verify_batch(*zip(*answers))
print(psutil.Process().memory_info().rss / 1e6)
"""


def milliseconds(work, item):
    began = time.perf_counter()
    work(item)
    return 1000 * (time.perf_counter() - began)


def race(title, ways, items, block=10):
    """Times each way on each item, in alternating blocks. The first way is the baseline."""
    for work in ways.values():
        work(items[0])
    times = {name: [] for name in ways}
    for start in range(1, len(items), block):
        for name, work in ways.items():
            times[name] += [milliseconds(work, item) for item in items[start : start + block]]
    baseline = np.median(next(iter(times.values())))
    for name, taken in times.items():
        median, tail = np.percentile(taken, [50, 99])
        print(f"| {title} | {name} | {median:.1f} | {tail / median:.1f} | {baseline / median:.1f}x |", flush=True)


class Benchmark:
    def __init__(self, data):
        self.data, self.rng, self.guard = data, random.Random(0), Guard()
        self.loop = asyncio.new_event_loop()
        short = [row["text"] for name in ("nq_open", "webquestions") for row in self.rows(f"queries/{name}")]
        self.short = self.rng.sample(short, len(short))
        self.long = [row["text"] for row in self.rows("queries/ifeval")]
        self.articles = [row for row in self.rows("passages/wikipedia") if row["lang"] == "en"]

    def rows(self, name):
        with gzip.open(self.data / f"{name}.jsonl.gz") as lines:
            return [json.loads(line) for line in lines]

    @cached_property
    def query_baseline(self):
        return QueryBaseline()

    def answer_case(self, number, answer_words=100, evidence_words=1000):
        """An article's opening words, and an answer of its sentences with every sixth word changed."""
        articles = sorted(self.articles, key=lambda row: -len(row["text"]))
        words = " ".join(row["text"] for row in articles[number:]).split(" ")
        lead, rng = " ".join(words[:1000]), random.Random(number)
        claims = [lead[start:end] for start, end in sentences(lead, 300) if end - start > 60]
        answer = " ".join(rng.choices(claims, k=answer_words)).split()[:answer_words]
        answer[3::6] = (word.strip(".").lower() for word in rng.choices(words[:1000], k=len(answer[3::6])))
        return f"Tell me about {articles[number]['title']}.", " ".join(answer), " ".join(words[:evidence_words])

    @contextmanager
    def http(self):
        with command() as (_, url), httpx.Client(base_url=url, timeout=120) as client:
            yield lambda path, **body: client.post(f"/v1/{path}", json=body).raise_for_status()

    def check(self):
        guard, model = Guard(verifier=False), InstantModel()
        graph, agent = build_graph(model, guard), create_agent(model, middleware=[GuardMiddleware(guard)])
        with self.http() as post:
            ways = {
                "baseline": self.query_baseline,
                "`check`": guard.check,
                "`acheck`": lambda text: self.loop.run_until_complete(guard.acheck(text)),
                "wrapped model, whole turn": guard.wrap(model).invoke,
                "middleware, whole turn": lambda text: agent.invoke({"messages": [("user", text)]}),
                "graph, whole turn": lambda text: graph.invoke({"messages": [("user", text)]}),
                "HTTP": lambda text: post("check", text=text),
            }
            race("short query", ways, self.short[:201])
        few = dict(list(ways.items())[:2])
        race("query of 80 to 200 characters", few, [text for text in self.long if 80 < len(text) <= 200][:81])
        race("query over 200 characters", few, [text for text in self.long if len(text) > 200][:81])

    def batch(self):
        mixed = self.rng.sample(self.short[:4750] + self.long[:250], 5000)
        ours = milliseconds(self.guard.load().check_batch, mixed)
        # The baseline would need a quarter of an hour, so it is timed on the first 320 and scaled.
        theirs = sum(milliseconds(lambda at: self.query_baseline(*mixed[at : at + 32]), at) for at in range(0, 320, 32))
        theirs *= len(mixed) / 320
        print(f"| 5,000 mixed queries | baseline, in 32s | {theirs:.0f} | | 1.0x |")
        print(f"| 5,000 mixed queries | `check_batch` | {ours:.0f} | | {theirs / ours:.1f}x |")

    def verify(self):
        baseline, verify = AnswerBaseline(), lambda case: self.guard.verify(*case)
        cases = [self.answer_case(number) for number in range(9)]
        whole = {case: self.answer_case(number, evidence_words=10_000) for number, case in enumerate(cases)}
        with self.http() as post:
            ways = {
                "baseline": lambda case: baseline(*case),
                "`verify`": verify,
                "`averify`": lambda case: self.loop.run_until_complete(self.guard.averify(*case)),
                "HTTP": lambda case: post("verify", question=case[0], answer=case[1], evidence=[case[2]]),
                "`verify`, 10,000-word evidence": lambda case: verify(whole[case]),
            }
            race("100-word answer, 1,000-word evidence", ways, cases, block=2)
        race(
            "15-word answer, 1,000-word evidence",
            dict(list(ways.items())[:2]),
            [self.answer_case(n, 15) for n in range(5)],
        )
        race(
            "1,000-word answer, 100,000-word evidence",
            {"`verify`": verify},
            [cases[0], self.answer_case(0, 1000, 100_000)],
        )

    def cold(self):
        run = partial(subprocess.run, capture_output=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
        ways = {
            "baseline": lambda text: run([sys.executable, "-m", "benchmarks.baselines", text]).check_returncode(),
            "command": lambda text: json.loads(
                run([sys.executable, "-m", "lqc_guard.cli", "check", "--json", text]).stdout
            ),
        }
        race("cold process", ways, self.short[:4], block=1)

    def memory(self):
        queries = self.short[:1000] + [row["text"] for row in self.rng.sample(self.rows("queries/xquad"), 1000)]
        work = json.dumps([queries, [self.answer_case(number) for number in range(10)]])
        output = subprocess.run([sys.executable, "-c", _MEMORY], input=work, capture_output=True, text=True, check=True)
        alone, both = map(float, output.stdout.split())
        print(
            f"\nResident after 2,000 queries in 12 languages: {alone:.0f} MB; after 10 long answers too: {both:.0f} MB"
        )


def main():
    parts = ["check", "batch", "verify", "cold", "memory"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    benchmark = Benchmark(args.data)
    print("| Input | Through | Median, ms | 99th percentile / median | Speed-up |\n|---|---|---|---|---|")
    for part in args.only:
        getattr(benchmark, part)()


if __name__ == "__main__":
    main()
