"""Soaks `lqc-guard serve` on loopback: all three protocols, dropped clients, bursts, and an upstream that misbehaves.

    python -m benchmarks.soak --minutes 10 [--on-flagged redact]

Exits with 1 on a crossed verdict, an unexpected response, growth in memory or open files, or an unclean shutdown.
"""

import argparse
import asyncio
import random
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import httpx
import psutil

from tests.fake_llm import FakeLLM, Reply
from tests.server.bodies import events_in, streamed_text, verdicts_in, whole_text
from tests.server.clients import CLIENTS as WIRES
from tests.server.hosting import command, eventually, metric

CLIENTS, MAX_REQUESTS, BURST = 8, 16, 48
BURST_EVERY, UPSTREAM_TIMEOUT = 20, 3
ALLOWED_GROWTH_MB, ALLOWED_EXTRA_FILES = 20, 25  # The files are idle upstream connections.

FAULTS = {
    "stall": Reply(stall=UPSTREAM_TIMEOUT + 2),
    "fail": Reply(status=500),
    "limit": Reply(status=429),
    **{broken: Reply("The ticket is", broken=broken) for broken in ("cut", "garbage", "error")},
}
REFUSALS = {"stall": 504, "fail": 500, "limit": 429, "malformed": 400}
MIX = {"check": 30, "verify": 10, "whole": 15, "stream": 20, "drop": 8, "malformed": 2, **dict.fromkeys(FAULTS, 2)}


def texts(number):
    """A question, an answer and evidence that are this request's alone. The padding varies the answer's length."""
    return (
        f"In which year was bridge {number} opened?",
        f"Bridge {number} was opened in 1950. It was opened in 1889.{' ' * (number % 61)}",
        f"Bridge {number} was opened in 1889.",
    )


def upstream_reply(body):
    kind, number = body["user"].split()
    return FAULTS.get(kind) or Reply(texts(int(number))[1], stall=0.5 if kind == "drop" else 0)


def belongs(verification, answer, evidence):
    spans = verification["spans"] + verification["unchecked"]
    return (
        len(verification["scores"]) == (0 if verification["action"] == "withheld" else len(answer))
        and all(answer[span["start"] : span["end"]] == span["text"] for span in spans)
        and all(span["evidence"]["text"] in evidence for span in spans if span["evidence"])
    )


def request_for(kind, number):
    question, answer, evidence = texts(number)
    if kind in ("check", "malformed"):
        return "check", {"text": question if kind == "check" else None}
    if kind == "verify":
        return "verify", {"question": question, "answer": answer, "evidence": [evidence]}
    stream = number % 2 == 0 if kind in ("drop", *REFUSALS) else kind != "whole"
    wire = list(WIRES.values())[number % len(WIRES)]
    return wire.path, {**wire.request(question, evidence), "stream": stream, "user": f"{kind} {number}"}


def as_expected(kind, number, response):
    question, answer, evidence = texts(number)
    if response.status_code != 200 or kind in REFUSALS:
        return response.status_code == REFUSALS.get(kind)
    if kind == "check":
        return response.json()["question"] == question
    if kind == "verify":
        return belongs(response.json(), answer, evidence)
    if "event-stream" in response.headers["content-type"]:
        events = events_in(response.text)
        if kind in FAULTS:
            return "error" in events[-1] and not verdicts_in(events)
        text, [verdict] = streamed_text(events), verdicts_in(events)
    else:
        text, verdict = whole_text(response.json()), response.json()["lqc_guard"]
    verification = verdict["verification"]
    is_delivered = "opened in 1950" not in response.text if verification["action"] else text == answer
    return is_delivered and verdict["query"]["question"] == question and belongs(verification, text, evidence)


def outcome_of(kind, number, response):
    if response.status_code == 503 and response.json()["error"]["code"] == "overloaded":
        return "overloaded"
    return "ok" if as_expected(kind, number, response) else "WRONG"


async def load(url, seconds, sample):
    outcomes, numbers, rng = Counter(), count(1), random.Random(0)
    end = time.monotonic() + seconds

    async def one(kind):
        number = next(numbers)
        path, body = request_for(kind, number)
        try:
            # A dropped client leaves before, during or just after the upstream's reply.
            async with asyncio.timeout(rng.uniform(0.01, 0.7) if kind == "drop" else 120):
                response = await http.post(f"{url}/v1/{path}", json=body)
            outcome = outcome_of(kind, number, response)
        except TimeoutError:
            outcome = "dropped" if kind == "drop" else "WRONG: hung"
        except (httpx.HTTPError, ValueError, LookupError) as error:
            outcome = f"WRONG: {type(error).__name__}"
        outcomes[kind if path in ("check", "verify") else f"{path} {kind}", outcome] += 1
        if outcome == "overloaded":
            await asyncio.sleep(0.5)

    async def client():
        while time.monotonic() < end:
            await one(*rng.choices(list(MIX), MIX.values()))

    async def burst():
        await asyncio.gather(*(one("stall") for _ in range(BURST)))

    async def every(interval, action):
        while (left := end - time.monotonic()) > 0:
            await asyncio.gather(action(), asyncio.sleep(min(interval, left)))

    limits = httpx.Limits(max_connections=None, keepalive_expiry=1)
    async with httpx.AsyncClient(timeout=None, limits=limits) as http:
        await asyncio.gather(
            *(client() for _ in range(CLIENTS)), every(BURST_EVERY, burst), every(seconds / 120, sample)
        )
    return outcomes


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--on-flagged", choices=("annotate", "redact", "withhold"), default="annotate")
    args = parser.parse_args()
    minutes = args.minutes
    if not 0 < minutes <= 240:
        parser.error("--minutes must lie above 0, and at most at 240")
    limits = ["--max-requests", str(MAX_REQUESTS), "--upstream-timeout", str(UPSTREAM_TIMEOUT)]
    with (
        ThreadPoolExecutor(1) as reader,
        FakeLLM(upstream_reply) as llm,
        command("--upstream", llm.url, "--on-flagged", args.on_flagged, *limits) as (process, url),
    ):
        log = reader.submit(process.stderr.read)  # A full pipe would block the server.
        server, megabytes = psutil.Process(process.pid), []
        files_before = server.num_fds()

        async def sample():
            megabytes.append(server.memory_info().rss / 2**20)
            llm.requests.clear()
            llm.headers.clear()

        outcomes = asyncio.run(load(url, 60 * minutes, sample))
        eventually(lambda: metric(url, "lqc_guard_requests_in_flight") == 0)
        extra_files = server.num_fds() - files_before
        process.terminate()
        code, logged = process.wait(30), log.result()

    # The first quarter is warm-up: threads start, and the allocator finds its size.
    quarter = max(1, len(megabytes) // 4)
    early, late = (
        statistics.median(megabytes[quarter : 2 * quarter] or megabytes),
        statistics.median(megabytes[-quarter:]),
    )
    wrong = sum(n for (_, outcome), n in outcomes.items() if outcome.startswith("WRONG"))
    refused = sum(n for (_, outcome), n in outcomes.items() if outcome == "overloaded")
    for (kind, outcome), n in sorted(outcomes.items()):
        print(f"{kind:26} {outcome:24} {n:8,}")
    findings = {
        f"{wrong} crossed or unexpected responses in {outcomes.total():,}": not wrong,
        f"{refused:,} requests refused with 503 under overload": refused > 0,
        f"memory {early:.0f} MB in the second quarter, {late:.0f} MB in the last": late - early <= ALLOWED_GROWTH_MB,
        f"{extra_files} more open files than at the start": extra_files <= ALLOWED_EXTRA_FILES,
        f"exit code {code} on SIGTERM, {len(logged.splitlines())} lines logged": code == 0 and not logged,
    }
    for finding, holds in findings.items():
        print("ok    " if holds else "FAILED", finding)
    print(logged[:4000], end="", file=sys.stderr)
    return 0 if all(findings.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
