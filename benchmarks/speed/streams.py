"""What verifying during the stream saves, through the proxy.

The stand-in LLM keeps its own time, and each wait is counted from the moment at which it sent the token.
"""

import re
import time
from statistics import median

import httpx

from benchmarks.speed import workloads
from benchmarks.speed.timing import milliseconds, print_table, seconds
from benchmarks.speed.workloads import WARM_UP
from tests.fake_llm import FakeLLM, Reply
from tests.server.bodies import events_in, streamed_text, verdicts_in
from tests.server.hosting import command

TOKENS_PER_SECOND = 50
_TOKEN = re.compile(r" ?[A-Za-z]{1,7}|\d{1,3}|.", re.DOTALL)  # About 1.3 to a word, as an LLM's are.
_SENTENCE_END = re.compile(r"[.!?](?=\s)|\n|$")
_TIMEOUT_SECONDS = 600


class Paced(list):
    """Tokens that come on time, and the moments at which they did."""

    def __iter__(self):
        self.began, self.sent = time.perf_counter(), []
        for number, token in enumerate(super().__iter__(), 1):
            time.sleep(max(0, self.began + number / TOKENS_PER_SECOND - time.perf_counter()))
            self.sent.append(time.perf_counter())
            yield token


def _stream(llm, url, case, awaited):
    """The paced tokens, and the moment of the first event that is `awaited`. The stream is read to its end."""
    tokens = Paced(_TOKEN.findall(case.answer))
    llm.script(Reply(tokens))
    request = {"messages": case.afresh().chat.messages, "stream": True}
    with httpx.stream("POST", f"{url}/v1/chat/completions", json=request, timeout=_TIMEOUT_SECONDS) as reply:
        moments = [time.perf_counter() for line in reply.iter_lines() if awaited(events_in(line))]
    return tokens, moments[0]


def _verdict(llm, url, guard, case):
    """The seconds from the last token to the verdict, and those for verifying the whole answer afterwards."""
    tokens, came = _stream(llm, url, case, verdicts_in)
    return came - tokens.sent[-1], seconds(guard.verify, *case.afresh())


def _first_sentence(llm, url, case):
    """The seconds until it is shown, and those that the LLM needed to write it."""
    tokens, came = _stream(llm, url, case, streamed_text)
    sentence = case.answer[: _SENTENCE_END.search(case.answer).end()]
    return came - tokens.began, tokens.sent[len(_TOKEN.findall(sentence)) - 1] - tokens.began


def _row(wait, against, pairs):
    measured, baseline = map(median, zip(*pairs))
    return [wait, milliseconds(measured), f"{milliseconds(baseline)} {against}", f"{measured / baseline:.2f}"]


def waits(bench):
    cases = workloads.sized_cases(bench.count(2), answer_words=100, evidence_words=1000)
    with FakeLLM() as llm:
        with command("--upstream", llm.url) as (_, url):
            _verdict(llm, url, bench.guard, WARM_UP)
            verdicts = [_verdict(llm, url, bench.guard, case) for case in cases]
        with command("--upstream", llm.url, "--on-flagged", "redact") as (_, url):
            _first_sentence(llm, url, WARM_UP)
            sentences = [_first_sentence(llm, url, case) for case in cases]
    rows = [
        _row("The verdict, after the last token", "to verify afterwards", verdicts),
        _row("The first sentence under `redact`", "to write it", sentences),
    ]
    title = f"A stream of 100 words, at {TOKENS_PER_SECOND} tokens a second"
    print_table(title, ["Wait", "Median", "Against", "Ratio"], rows)
