"""The same work through each interface. The answer LLM is a stand-in that replies at once."""

import asyncio
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from benchmarks.speed import baselines, workloads
from benchmarks.speed.timing import milliseconds, print_table, race
from benchmarks.speed.workloads import WARM_UP, said
from lqc_guard import Guard, GuardMiddleware, build_graph
from lqc_guard.audit import audit
from lqc_guard.results import METADATA_KEY
from tests.fake_llm import FakeLLM
from tests.server.clients import CLIENTS
from tests.server.hosting import command

_BASELINE = "baseline"
_CLIENTS = 32
_BATCH = 2
"""Copies of a case in a batch of answers."""
_TIMEOUT_SECONDS = 600


class InstantModel(BaseChatModel):
    answer: str = "Hello!"
    _llm_type = "instant"

    def _generate(self, *args, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self.answer))])


def _hosts(model, guard):
    """For each adapter, a function from messages to the verdict on the turn."""
    agent, graph = create_agent(model, middleware=[GuardMiddleware(guard)]), build_graph(model, guard)
    wrapped = guard.wrap(model)

    def in_state(host, messages):
        return host.invoke({"messages": messages})["messages"][-1].response_metadata[METADATA_KEY]

    return {
        "middleware": partial(in_state, agent),
        "graph": partial(in_state, graph),
        "wrapped chain": lambda messages: wrapped.invoke(messages).response_metadata[METADATA_KEY],
    }


@contextmanager
def _server(*options):
    """A function that posts to `lqc-guard serve`, and gives the reply's JSON."""
    with command(*options) as (_, url), httpx.Client(base_url=f"{url}/v1", timeout=_TIMEOUT_SECONDS) as client:
        yield lambda path, body: client.post(path, json=body).raise_for_status().json()


def _run_command(*arguments):
    """In a new process, which has to open its models. The exit code is the verdict."""
    ended = subprocess.run([sys.executable, "-m", "lqc_guard.cli", *arguments, "--json"], stdout=subprocess.PIPE)
    return json.loads(ended.stdout)


def _with_speed_up(taken, baseline):
    return f"{milliseconds(taken)}, {baseline / taken:.1f}x"


def _checking(way):
    """A guard that failed would be fast for the wrong reason."""

    def checked(text):
        if not (decision := way(text))["checked"]:
            raise RuntimeError(decision["reason"])

    return checked


def _verifying(way):
    """Likewise for answers."""

    def verified(case):
        verification = way(case.afresh())
        if verification["status"] not in ("supported", "flagged") and not verification["unchecked"]:
            raise RuntimeError(verification["reason"])

    return verified


def queries(bench):
    guard, texts = Guard(verifier=False), workloads.short_queries(bench.count(16))
    with _server("--max-requests", str(2 * _CLIENTS)) as post, asyncio.Runner() as loop:
        ways = {
            "`check`": lambda text: guard.check(text).model_dump(),
            "`acheck`": lambda text: loop.run(guard.acheck(text)).model_dump(),
            **{
                f"{name}, a whole turn": lambda text, host=host: host([said("user", text)])["query"]
                for name, host in _hosts(InstantModel(), guard).items()
            },
            "`/v1/check`": lambda text: post("check", {"text": text}),
        }
        ways = {name: _checking(way) for name, way in ways.items()}
        singly = race({_BASELINE: baselines.smollm, **ways}, texts, warm_up=WARM_UP.question)

        with ThreadPoolExecutor(_CLIENTS) as clients:
            in_bulk = {
                "`check` in a loop, mean": lambda many: list(map(guard.check, many)),
                "`check_batch`, mean": guard.check_batch,
                f"`/v1/check` with {_CLIENTS} clients, mean": lambda many: list(clients.map(ways["`/v1/check`"], many)),
            }
            many = workloads.short_queries(bench.count(2 * _CLIENTS))
            together = race(in_bulk, [many], summary=lambda taken: sum(taken) / len(many))
    cold = race({"the command, with its start": _checking(partial(_run_command, "check"))}, texts[: bench.count(2)])
    rows = [[name, _with_speed_up(taken, singly[_BASELINE])] for name, taken in (singly | together | cold).items()]
    print_table("A short query, against SmolLM2-135M", ["Through", "Median time, and speed-up"], rows)


def _answer_ways(guard, llm, post, loop, folder):
    """For each interface, a function from a case to its verification, as a dict."""
    model = InstantModel()

    def hosted(host, case):
        model.answer = case.answer
        return host(case.chat.messages)["verification"]

    def proxied(protocol, case):
        llm.script(case.answer)
        return post(protocol.path, protocol.request(case.question, case.evidence))[METADATA_KEY]["verification"]

    def audited(case):
        log, output = workloads.write_log(folder / "log.jsonl", [case.chat]), folder / "audited.jsonl"
        audit(log, output, guard=guard)
        row = json.loads(output.read_bytes())
        output.unlink()
        return {name: row[f"lqc_{name}"] for name in ("status", "unchecked", "reason")}

    return {
        "`verify`, with no query check": lambda case: guard.verify(*case).model_dump(),
        "`review`": lambda case: guard.review(case.chat.whole).verification.model_dump(),
        "`areview`": lambda case: loop.run(guard.areview(case.chat.whole)).verification.model_dump(),
        **{name: partial(hosted, host) for name, host in _hosts(model, guard).items()},
        **{f"proxy, `/v1/{protocol.path}`": partial(proxied, protocol) for protocol in CLIENTS.values()},
        "`audit`": audited,
    }


def _verify_command(case):
    return _run_command(
        "verify", f"--question={case.question}", f"--answer={case.answer}", f"--evidence={case.evidence}"
    )


def answers(bench):
    small = workloads.small_cases(bench.count(2))
    large = workloads.sized_cases(bench.count(1), answer_words=bench.words(100), evidence_words=bench.words(2000))
    batch = f"`verify_batch`, for each of {_BATCH}"

    def in_batch(case):
        bench.guard.verify_batch(*zip(*(case.afresh() for _ in range(_BATCH))))

    with (
        FakeLLM() as llm,
        _server("--upstream", llm.url) as post,
        asyncio.Runner() as loop,
        TemporaryDirectory() as folder,
    ):
        ways = _answer_ways(bench.guard, llm, post, loop, Path(folder))
        ways = {_BASELINE: baselines.xlm_roberta, **{name: _verifying(way) for name, way in ways.items()}}
        race(ways, [WARM_UP])
        ways |= {batch: in_batch, "`lqc-guard verify`, with its start": _verifying(_verify_command)}
        columns = [race(ways, cases) for cases in (small, large)]
    for times in columns:
        times[batch] /= _BATCH
    rows = [[name, *(_with_speed_up(times[name], times[_BASELINE]) for times in columns)] for name in ways]
    titles = [_lengths(cases) for cases in (small, large)]
    print_table("A turn, against XLM-R base reading all its text once", ["Through", *titles], rows)


def _lengths(cases):
    answer = sum(len(case.answer.split()) for case in cases) // len(cases)
    evidence = sum(len(case.evidence.split()) for case in cases) // len(cases)
    return f"{answer} words against {evidence:,}"
