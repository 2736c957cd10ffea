"""The first table: each figure that has a target, and what work each side does."""

from functools import partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks.speed import baselines, workers, workloads
from benchmarks.speed.timing import milliseconds, print_table, race, seconds
from benchmarks.speed.workers import Worker
from benchmarks.speed.workloads import WARM_UP, Chat, said, unseen
from lqc_guard.runtime.threads import thread_count

_TURNS = 10
_CHATS_IN_A_LOG = 4


class Row(NamedTuple):
    work: str
    ours: str
    baseline: str
    measured: str
    target: str


def _ratio(work, target, ours, baseline):
    """Each side is what it does, and its seconds."""
    sides = (f"{milliseconds(taken)}: {does}" for does, taken in (ours, baseline))
    return Row(work, *sides, f"{baseline[1] / ours[1]:.2f}x", target)


def print_targets(rows):
    print_table(f"Targets, with {thread_count()} cores", ["Work", "The guard", "Baseline", "Measured", "Target"], rows)


def review(bench):
    backbone, chats = baselines.OwnBackbone(bench.guard.verifier), workloads.chats(bench.count(6))

    def prepared(chat):
        """Neither baseline is charged for finding claims, choosing statements or tokenizing."""
        chosen = backbone.with_chosen_statements(chat)
        # Choosing has just read this evidence, which the guard would remember.
        messages = [m | {"content": unseen(m["content"])} if m["role"] in ("system", "tool") else m for m in chat.whole]
        return {"messages": messages, "whole": backbone.with_whole_evidence(chat), "chosen": chosen}

    ways = {
        "ours": lambda given: bench.guard.review(given["messages"]),
        "whole": lambda given: backbone.read(given["whole"]),
        "chosen": lambda given: backbone.read(given["chosen"]),
    }
    times = race(ways, map(prepared, chats), warm_up=prepared(WARM_UP.chat), summary=mean)
    ours = "checks the query, and reads each claim with a few chosen statements", times["ours"]
    whole = "the same backbone reads each claim with the whole evidence, in one batch", times["whole"]
    yield _ratio("`review` of a conversation, mean", "≥ 5x", ours, whole)
    chosen = "the same backbone reads the very tokens that the verifier does, in one batch", times["chosen"]
    yield _ratio("The same, with no credit for choosing", "none", ours, chosen)


def verify(bench):
    cases = workloads.sized_cases(bench.count(3), answer_words=100, evidence_words=1000)
    ways = {"ours": lambda case: bench.guard.verify(*case.afresh()), "baseline": baselines.xlm_roberta}
    times = race(ways, cases, warm_up=WARM_UP)
    ours = "indexes all the evidence, and reads each claim with a few chosen statements", times["ours"]
    baseline = "XLM-R base reads all the text once", times["baseline"]
    yield _ratio("`verify`, 100 words against 1,000, median", "≥ 10x, and ≥ 20x with VNNI", ours, baseline)


def check(bench):
    def in_one_text(text, history):
        return "\n".join([*(message["content"] or "" for message in history), text])

    ways = {
        "ours": lambda query: bench.guard.check(*query),
        "baseline": lambda query: baselines.smollm(in_one_text(*query)),
    }
    alone = [(text, []) for text in workloads.short_queries(bench.count(30))]
    times = race(ways, alone, warm_up=(WARM_UP.question, []))
    ours = "a first look at the query, and a second if that is in doubt, on one core", times["ours"]
    baseline = "SmolLM2-135M reads the query", times["baseline"]
    yield _ratio("`check` of a short query, median", "≥ 20x", ours, baseline)

    times = race(ways, workloads.traffic(bench.count(20)))
    ours = "the same, and only a second look reads an excerpt of the context", times["ours"]
    baseline = "SmolLM2-135M reads the message and all its context", times["baseline"]
    yield _ratio("`check` of a message with its context, median", "≥ 15x", ours, baseline)


def tenth_turn(bench):
    """The first turn's question and answer come again as the tenth, so only what surrounds them differs."""
    between = [
        message
        for other in workloads.small_cases(_TURNS)[2:]
        for message in (said("user", other.question), said("assistant", other.answer))
    ]
    first, tenth = [], []
    for case in workloads.sized_cases(bench.count(3), answer_words=40, evidence_words=5000):
        opening = Chat([said("system", unseen(case.evidence)), said("user", case.question)], case.answer).whole
        first.append(seconds(bench.guard.review, opening))
        bench.guard.review([*opening, *between])  # The ninth turn.
        tenth.append(seconds(bench.guard.review, [*opening, *between, *opening[1:]]))
    ours = "reviews an answer after nine turns, with the evidence remembered", median(tenth)
    baseline = "reviews the same answer as the first turn", median(first)
    yield _ratio("The tenth turn, with 5,000 words of evidence, median", "≥ 1x", ours, baseline)


def audit(bench):
    # An audit reviews every answer of a conversation and `review` only the last, so these have just one.
    chats = [case.chat for case in workloads.small_cases(bench.count(2 * _CHATS_IN_A_LOG))]
    with TemporaryDirectory() as folder, Worker() as auditor, Worker(threads=1) as looper:

        def logged(name, some):
            return workloads.write_log(Path(folder, f"{name}.jsonl"), some), [chat.whole for chat in some]

        logs = [logged(at, chats[at : at + _CHATS_IN_A_LOG]) for at in range(0, len(chats), _CHATS_IN_A_LOG)]
        ways = {
            "ours": lambda log: auditor.run(workers.audit_log, log[0]),
            "baseline": lambda log: looper.run(workers.review_all, log[1]),
        }
        looper.run(workers.load_all)  # as an audit does
        times = race(ways, logs, warm_up=logged("warm-up", [WARM_UP.chat]), summary=sum)
    does = "reads a log, reviews it on every core, and writes a table"
    ours = does, times["ours"] / len(chats)
    baseline = "`review` in a loop on one thread", times["baseline"] / len(chats)
    yield _ratio("`audit`, mean for a conversation", "≥ 1.8x on two cores", ours, baseline)


def memory(bench):
    queries = workloads.short_queries(bench.count(30))
    long_ones = workloads.sized_cases(bench.count(1), answer_words=bench.words(300), evidence_words=5000)
    chats = [*workloads.chats(bench.count(4)), *(case.chat for case in long_ones)]
    row = partial(Row, baseline="", target="≤ 800 MB")
    with Worker() as worker:
        worker.run(workers.check_all, queries)
        peak = worker.peak_megabytes(workers.review_all, [chat.whole for chat in chats])
        does = "checks queries, and reviews short and long answers, opening only the models that they need"
        yield row("Memory with English traffic, peak", does, measured=f"{peak:.0f} MB")
        peak = worker.peak_megabytes(workers.load_all)
        does = "then opens every other model, as the proxy and `audit` do at their start"
        yield row("The same, after `Guard.load`", does, measured=f"{peak:.0f} MB")
