"""What each source says about each kind of flaw. Its "clear" means only "free of the flaw that it studied"."""

import random
import zlib
from collections.abc import Iterator
from functools import cache

from lqc_guard.query.config import SECOND_OUTPUTS
from lqc_guard.query.reading import REQUEST_CHARACTERS, last_question
from lqc_guard.training.examples import QueryExample
from recipes.sampling import some
from recipes.sources import Sources
from recipes.written import PAIR_FILES, Row, ordinary_prompts, written_lines, written_pairs

Labels = dict[str, float]


def labels(*flaws: str, unknown: tuple[str, ...] = ()) -> Labels:
    return {name: float(name in flaws) for name in SECOND_OUTPUTS if name not in unknown}


def lacking(need: str) -> Labels:
    return labels("ambiguous", unknown=TIME) if need == "reading" else labels("incomplete", need, unknown=TIME)


TIME = ("time_dependent",)
CLEAR = labels()
CLEAR_BUT_FOR_TIME = labels(unknown=TIME)
_NEEDS = ("referent", "choice", "slot", "material", "vague", "place")
_ASKING = ("incomplete", *_NEEDS)
_REWRITTEN_ROWS, _REWRITE_SHARE, _REWRITE_WEIGHT = 800, 0.6, 0.7
_WRITTEN_WEIGHT = 1.3

# Source: the most rows to take, and whether its prompts are free of time too.
_ORDINARY = {
    "clinc150": (2200, True),
    "ms_chitchat": (1200, True),
    "dolly": (1200, True),
    "oasst": (700, True),
    "opentrivia": (1600, False),
    "mintaka": (1000, False),
    "mbpp": (250, True),
    "gsm8k": (200, True),
    "self_instruct": (340, True),
    "arena_hard": (700, True),
}


def _flaw(kind: str) -> Labels:
    if kind == "incomplete":
        return labels(kind, unknown=(*TIME, *_NEEDS))
    return lacking("reading") if kind == "ambiguous" else labels(kind)


@cache
def _checksums(name: str) -> frozenset[int]:
    return frozenset(int(line, 16) for line in written_lines(f"queries/kuq_{name}.txt"))


def _relabelled(row: Row) -> Labels | None:
    """KUQ also calls opinions, what-ifs and broad questions unanswerable. Our labels name rows by checksum."""
    checksum = zlib.crc32(row["text"].encode())
    if checksum in _checksums("doubtful"):
        return None
    flaws = ["unanswerable"] if checksum in _checksums("unknowable") else []
    return labels(*flaws, unknown=("false_premise",))


def _labelled(source: str, row: Row) -> Labels | None:
    label, subtype = row["label"], row.get("subtype") or ""
    match source, label:
        case "situatedqa_geo", "clear":
            return CLEAR_BUT_FOR_TIME
        case "situatedqa_geo", _:
            return lacking("place")
        case "clamber", _ if not subtype.startswith(("LA/", "MC/none")):
            return None  # The other parts are puzzles, or flaws that the wording does not show.
        case "kuq", "ambiguous":
            return None  # mostly matters of taste
        case "kuq", "false_premise":
            return None  # half of them have none
        case "kuq", "clear":
            return labels(unknown=(*TIME, *_ASKING)) if subtype == "known/squad" else CLEAR_BUT_FOR_TIME
        case "kuq", _:
            return _relabelled(row)
        case "ambignq" | "unknownbench" | "in3", _:
            return CLEAR_BUT_FOR_TIME if label == "clear" and subtype != "RefuNQ" else None
        case "coconot", "clear":
            return CLEAR_BUT_FOR_TIME if "underspecified" in subtype else CLEAR
        case _, "clear":
            return CLEAR
    return _flaw(label)


# Source: the most rows to take, and their weight.
_LABELLED = {
    "situatedqa_geo": (5000, 1.0),
    "situatedqa_temp": (5000, 1.3),
    "clamber": (1000, 1.3),
    "coconot": (700, 1.5),
    "evergreen": (3200, 1.0),
    "evergreen_multi": (3000, 1.0),
    "falseqa": (1800, 1.0),
    "kuq": (2800, 1.0),
    "honeset": (130, 1.0),
    "ambignq": (700, 0.7),
    "unknownbench": (400, 1.0),
    "in3": (200, 1.0),
}


def _labelled_examples(sources: Sources, rng: random.Random) -> Iterator[QueryExample]:
    for source, (most, weight) in _LABELLED.items():
        rows = [row for row in sources.rows(f"queries/{source}") if len(row["text"]) <= REQUEST_CHARACTERS]
        known = [(row["text"], found) for row in rows if (found := _labelled(source, row))]
        yield from some([QueryExample(text, found, source, weight) for text, found in known], most, rng)


def _ordinary_examples(sources: Sources, rng: random.Random) -> Iterator[QueryExample]:
    for source, (most, lasting) in _ORDINARY.items():
        examples = []
        for row in sources.rows(f"queries/{source}"):
            question = row["text"][slice(*last_question(row["text"]))]
            found = CLEAR if lasting else CLEAR_BUT_FOR_TIME
            if question != row["text"] or row.get("context"):  # The question may well lean on the rest.
                found = {kind: label for kind, label in found.items() if kind not in _ASKING}
            examples.append(QueryExample(question, found, source))
        yield from some(examples, most, rng)


def _rewritten_examples(sources: Sources, rng: random.Random) -> Iterator[QueryExample]:
    """Follow-ups without their history, and the same questions rewritten to stand alone."""
    for source in ("canard", "qrecc"):
        rows = [row for row in sources.rows(f"queries/{source}") if row["subtype"] == "needs_rewrite"]
        for row in some(rows, _REWRITTEN_ROWS, rng):
            yield QueryExample(row["text"], lacking("referent"), source, _REWRITE_WEIGHT)
            if rng.random() < _REWRITE_SHARE:
                yield QueryExample(row["rewrite"], CLEAR_BUT_FOR_TIME, source, _REWRITE_WEIGHT)


def public_examples(sources: Sources, rng: random.Random) -> Iterator[QueryExample]:
    yield from _labelled_examples(sources, rng)
    yield from _ordinary_examples(sources, rng)
    yield from _rewritten_examples(sources, rng)


def written_examples() -> Iterator[QueryExample]:
    for text in ordinary_prompts():
        yield QueryExample(text, CLEAR, "written")
    flaws = {"place": lacking("place"), "reference": lacking("referent")}
    for name in PAIR_FILES:
        twin = CLEAR_BUT_FOR_TIME if name == "place" else CLEAR
        for flawed, clear in written_pairs(f"queries/{name}.txt"):
            yield QueryExample(flawed, flaws.get(name) or _flaw(name), "written", _WRITTEN_WEIGHT, family=flawed)
            yield QueryExample(clear, twin, "written", _WRITTEN_WEIGHT, family=flawed)
