"""Processor time and peak memory at a usual size and at ten times that, for all that comes before the backbone.

    python -m benchmarks.growth             # every shape, and then the limits
    python -m benchmarks.growth Tables Logs

Linear work takes ten times as long, and quadratic work a hundred times. Each measurement has a forked process of its
own, which needs Linux. Memory is how far that process's peak rises.
"""

import argparse
import gc
import json
import multiprocessing
import resource
import sys
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from lqc_guard import Guard, limits
from lqc_guard.audit.jobs import AuditJob
from lqc_guard.audit.logs.reader import LogReader
from lqc_guard.errors import InputError
from lqc_guard.results import Passage
from lqc_guard.retrieval.files.markup import as_markdown
from lqc_guard.verify.claims import read_claims
from lqc_guard.verify.context import Context
from lqc_guard.verify.judge.replies import read_reply
from lqc_guard.verify.pieces import read_pieces
from lqc_guard.verify.values.reading import find_values

FACTOR = 10
SUPERLINEAR_FROM = 25
"""Times as long, for `FACTOR` times the input. Single runs on a busy machine are off by up to two."""
_TOO_QUICK_TO_TELL = 0.1
_EVIDENCE_BYTES = 600
_CLAIM = "The total fee of the 3 boats is 4,711, and the Tern has the most seats."
_SENTENCE = "The mill at weir {0} opened in 1902 and has **{0}** wheels. "
_ROW = {"boat": "Tern {0}", "seats": "{0}", "fee": "${0}.50", "free": "yes"}
_TURN = [{"role": "user", "content": "Is pier {0} open?"}, {"role": "assistant", "content": "It opens at {0}."}]
_CHAT = json.dumps({"messages": _TURN})


def repeated(unit, size, joint=""):
    """About `size` characters of units, each with its own number in place of `{0}`."""
    parts, length = [], 0
    while length < size:
        parts.append(unit.replace("{0}", str(len(parts))))
        length += len(parts[-1]) + len(joint)
    return joint.join(parts)


def of(unit, joint="", around="{}"):
    before, after = around.split("{}")
    return lambda size: before + repeated(unit, size, joint) + after


def wide_table(size, rows):
    """Its cells repeat, so that rows fall into groups."""
    columns = range(size // (rows * len("7|") + len("fee 100|---|")))
    cells = cycle("1223334")
    lines = [
        [f"fee {at}" for at in columns],
        ["---"] * len(columns),
        *([next(cells) for _ in columns] for _ in range(rows)),
    ]
    return "\n".join(f"|{'|'.join(line)}|" for line in lines)


def wide_records(size):
    keys = [f"fee {at}" for at in range(size // 80)]
    return json.dumps([{key: (row + at) % 2 + 1 for at, key in enumerate(keys)} for row in range(6)])


def wide_csv(size):
    return f"answer,{repeated('c{0}', size // 2, ',')}\n" + f"a,{repeated('c{0}', size // 2, ',')}\n"


def nested(opening, middle, closing):
    def make(size):
        depth = size // len(opening + closing)
        return opening * depth + middle + closing * depth

    return make


# The work


def split(answer):
    read_pieces(answer, read_claims(answer))


def prepare(answer, evidence):
    """Every claim's statements, values and premise."""
    context = Context("What does it cost?", [Passage(text=evidence)])
    for case in context.cases(read_claims(answer).claims, _EVIDENCE_BYTES):
        context.premise(case, len(case.rows), annotated=True)


def as_answer(text):
    prepare(text, repeated("Boat {0} has 4 seats, and costs $12. ", _ANSWER))


def as_evidence(text):
    prepare(_CLAIM, text)


def as_html_table(rows):
    as_markdown(LexborHTMLParser(f"<table>{rows}"))


def align(answer):
    middle = len(answer) // 2
    echo = f"{answer[:middle]}[HAL]{answer[middle : middle + 9]}[/HAL]{answer[middle + 9 :]}"
    for reply in (echo, json.dumps([answer[:8], f"{answer[:40]}x"])):
        read_reply(reply, answer, echo_expected=True)


def read_log(path):
    deque(LogReader([str(path)], AuditJob().columns({})), maxlen=0)


class Shape(NamedTuple):
    name: str
    size: int
    """The usual one, in characters."""
    make: Callable[[int], str]
    work: Callable[..., object]
    suffix: str = ""
    """If the work is given a file."""


_ANSWER, _EVIDENCE, _LOG = limits.ANSWER // FACTOR, 20_000, 50_000
_SPARSE_TABLE = "|a" * 99 + "\n" + "|-" * 99 + "\na" * 99
_BATCH_LINES = '{"custom_id": 1, "body": {"input": "{0}"}}\n{"custom_id": 1, "error": {"message": "Busy"}}\n'
_LOG_HEADER = "question,answer\n{}"
_values = partial(find_values, language="en")
SHAPES = {
    "Claims": [
        Shape("Prose, with each claim's premise", _ANSWER // 5, of(_SENTENCE), as_answer),
        Shape("Prose", _ANSWER, of(_SENTENCE), split),
        Shape("A list with links and citations", _ANSWER, of("- See [mill {0}](https://a.org/{0}). [1]\n"), split),
        Shape("One word", _ANSWER, of("a"), split),
        Shape("White space", _ANSWER, of(" ", around="a{}\nb"), split),
        Shape("Deep quotes and lists", _ANSWER, of("> - ", around="{}a"), split),
        Shape("Unclosed emphasis", _ANSWER, of("The *mill at weir {0} is old. "), split),
        Shape("Unclosed links", _ANSWER, of("[a](b `"), split),
        Shape("A wide table", _ANSWER, partial(wide_table, rows=1), split),
        Shape("Short rows under wide headers", _ANSWER, of(_SPARSE_TABLE, "\n\n"), split),
        Shape("A judge's echo and quotes", _ANSWER, of(_SENTENCE), align),
        Shape("The same, of one word", _ANSWER, of("a"), align),
    ],
    "Tables": [
        Shape("Markdown", _EVIDENCE, of("| Tern {0} | {0} |\n", around="| boat | fee |\n|---|---|\n{}"), as_evidence),
        Shape("CSV", _EVIDENCE, of("Tern {0},{0},yes\n", around="boat,fee,free\n{}"), as_evidence),
        Shape("JSON on one line", _EVIDENCE, of(json.dumps(_ROW), ",", "[{}]"), as_evidence),
        Shape("Python's repr", _EVIDENCE // 2, of(repr(_ROW), ",", "[{}]"), as_evidence),
        Shape("Wide Markdown", _EVIDENCE // 4, partial(wide_table, rows=20), as_evidence),
        Shape("Wide JSON", _EVIDENCE // 4, wide_records, as_evidence),
        Shape("Deep JSON", _EVIDENCE, nested('{"a": [', "1", "]}"), as_evidence),
        Shape("Unclosed JSON and tags", _EVIDENCE, of('[{"a": <b c="{0}\n'), as_evidence),
        Shape("HTML", _EVIDENCE, of("<tr><td>Tern {0}<td>4<td>yes"), as_html_table),
        Shape("HTML, wide and sparse", _EVIDENCE, nested("<td>a", "", "<tr><td>b<td>c"), as_html_table),
    ],
    "Values": [
        Shape("Thousands of numbers", _EVIDENCE, of("{0}.5 kg, "), _values),
        Shape("Dates and times", _EVIDENCE, of("Monday 3 May 2026 at 9:30, "), _values),
        Shape("One number", _EVIDENCE, of("123,"), _values),
        Shape("Numbers in the evidence", _EVIDENCE, of("{0} "), as_evidence),
        Shape("Numbers in the answer", _ANSWER // 5, of("${0}.25, "), as_answer),
    ],
    "Logs": [
        Shape("JSON Lines", 2 * _LOG, of(_CHAT, "\n"), read_log, ".jsonl"),
        Shape("An array on one line", 2 * _LOG, of(_CHAT, ",", "[{}]"), read_log, ".json"),
        Shape("An array of broken records", 2 * _LOG, of(_CHAT.replace("?", '"'), ",", "[{}]"), read_log, ".json"),
        Shape("Deep JSON", 2 * _LOG, nested('{"input": [', "1", "]}"), read_log, ".json"),
        Shape("One long chat", _LOG, of(json.dumps(_TURN)[1:-1], ",", '{"messages": [{}]}'), read_log, ".jsonl"),
        Shape("A batch with one id", _LOG, of(_BATCH_LINES), read_log, ".jsonl"),
        Shape("CSV", _LOG, of("Is pier {0} open?,It opens at {0}.\n", around=_LOG_HEADER), read_log, ".csv"),
        Shape("Wide CSV", _LOG, wide_csv, read_log, ".csv"),
        Shape(
            "CSV with unclosed quotes", _LOG, of('Is pier {0} open?","It opens\n', around=_LOG_HEADER), read_log, ".csv"
        ),
    ],
}


# Measuring


def _peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _measure(work, argument):
    memory, began = _peak_megabytes(), time.process_time()
    work(argument)
    return time.process_time() - began, _peak_megabytes() - memory


def _measure_in_child(work, argument):
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(_measure, work, argument).result()


def _input(shape, size, folder):
    if not shape.suffix:
        return shape.make(size)
    path = folder / f"log{shape.suffix}"
    path.write_text(shape.make(size))
    return path


def growth(kinds, folder):
    """The names of the shapes that grow too fast."""
    print("| Input | Shape | Characters | ms | ms at 10x | Ratio | MB | MB at 10x |\n" + "|---" * 8 + "|")
    too_fast = []
    chosen = [(kind, shape) for kind in kinds for shape in SHAPES[kind]]
    for kind, shape in chosen:
        usual, usual_memory = _measure_in_child(shape.work, _input(shape, shape.size, folder))
        large, large_memory = _measure_in_child(shape.work, _input(shape, FACTOR * shape.size, folder))
        times = f"{1000 * usual:,.0f} | {1000 * large:,.0f} | {large / usual:.0f}"
        memory = f"{usual_memory:.0f} | {large_memory:.0f}"
        print(f"| {kind} | {shape.name} | {shape.size:,} | {times} | {memory} |", flush=True)
        if large > max(SUPERLINEAR_FROM * usual, _TOO_QUICK_TO_TELL):
            too_fast.append(shape.name)
    return too_fast


def _refuse(call):
    try:
        call()
    except InputError:
        return
    sys.exit("Input past a limit was not refused.")


def refusals(folder):
    """No model is loaded for any of them."""
    guard, long_line = Guard(), folder / "line.jsonl"
    with long_line.open("w") as file:
        file.write('{"answer": "')
        file.truncate(FACTOR * limits.RECORD)  # The rest is NUL characters, which take no room on disk.
    query, answer, evidence, history = (
        "a" * (FACTOR * limit) for limit in (limits.QUERY, limits.ANSWER, limits.EVIDENCE, limits.HISTORY)
    )
    paragraphs = [_CLAIM * 10] * (len(evidence) // len(_CLAIM * 10))
    calls = {
        "Query": partial(guard.check, query),
        "Answer": partial(guard.verify, "?", answer),
        "Evidence": partial(guard.verify, "?", "Yes.", evidence),
        "Evidence, in many passages": partial(guard.verify, "?", "Yes.", paragraphs),
        "History": partial(guard.check, "Why?", [("user", history)]),
        "History, in many messages": partial(guard.check, "Why?", [("user", text) for text in paragraphs]),
        "A line of a log": partial(read_log, long_line),
    }
    print("\n| Ten times the limit | Refused after, ms |\n|---|---|")
    for name, call in calls.items():
        seconds, _ = _measure(_refuse, call)
        print(f"| {name} | {1000 * seconds:,.0f} |", flush=True)


def main():
    known = [*SHAPES, "Limits"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kinds", nargs="*", default=known, metavar="KIND", help=", ".join(known))
    kinds = parser.parse_args().kinds
    if unknown := set(kinds) - set(known):
        parser.error(f"there is no kind {min(unknown)}")
    as_evidence(_SENTENCE)  # Patterns and the language model are loaded once, before any fork.
    gc.freeze()
    with TemporaryDirectory() as folder:
        too_fast = growth([kind for kind in SHAPES if kind in kinds], Path(folder))
        if "Limits" in kinds:
            refusals(Path(folder))
    sys.exit(f"Faster than linear: {', '.join(too_fast)}" if too_fast else 0)


if __name__ == "__main__":
    main()
