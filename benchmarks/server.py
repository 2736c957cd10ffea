"""Throughput of HTTP /v1/check with many clients, against `check` in a loop.

    python -m benchmarks.server

The two take turns on the same queries, so that a change in the machine's load falls on both.
"""

import argparse
import json
import random
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection

from lqc_guard import Guard
from tests.server.hosting import command

TARGET = 0.7
_ASKS = ["Who runs {} {}?", "How do I cancel {} {}?", "Write two lines about {} {}.", "When does {} {} open in Oslo?"]
_THINGS = ["the ferry on route", "order number", "the museum at pier", "my booking for room", "the clinic in district"]
_BACKGROUND = "We moved here last spring, and the paperwork has taken far longer than any of us had expected. "


def queries(count, rng, background):
    """Numbered, so that no cache can help either side."""
    asked = (rng.choice(_ASKS).format(rng.choice(_THINGS), rng.randrange(10**6)) for _ in range(count))
    return [_BACKGROUND * background + text for text in asked]


def one_client(url, texts):
    # The lightest client there is, since it shares the cores with the server.
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=120)) as connection:
        for text in texts:
            connection.request("POST", "/v1/check", json.dumps({"text": text}).encode())
            if not json.load(connection.getresponse()).get("checked"):
                raise RuntimeError("The server did not check a query.")


def over_http(url, clients, texts):
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(partial(one_client, url), (texts[at::clients] for at in range(clients))))


def per_second(work, texts):
    began = time.perf_counter()
    work(texts)
    return len(texts) / (time.perf_counter() - began)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--queries", type=int, default=640, help="per round")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    guard, rng = Guard(), random.Random(0)
    with command("--max-requests", str(2 * args.clients)) as (_, url):
        ways = [lambda texts: [guard.check(text) for text in texts], partial(over_http, url, args.clients)]
        for work in ways:
            work(queries(args.clients, rng, 0))
        print(f"| Queries | Loop, per s | HTTP with {args.clients} clients, per s | Ratio (target {TARGET}) |")
        print("|---|---|---|---|")
        for name, background in {"short": 0, "long": 5}.items():
            rounds = [queries(args.queries, rng, background) for _ in range(args.rounds)]
            loop, http = map(statistics.median, zip(*([per_second(work, texts) for work in ways] for texts in rounds)))
            print(f"| {name} | {loop:.0f} | {http:.0f} | {http / loop:.2f} |")


if __name__ == "__main__":
    main()
