"""What each source says about each kind of flaw. Its "clear" means only "free of the flaw that it studied"."""

import random
from collections.abc import Iterator

from lqc_guard.query.reading import PIECE_CHARACTERS, split_prompt
from lqc_guard.results import KINDS
from lqc_guard.training.examples import QueryExample
from recipes.sources import Row, Sources, written_lines, written_pairs

Labels = dict[str, float]


def labels(*flaws: str, unknown: tuple[str, ...] = (), **side_tasks: float) -> Labels:
    return {kind: float(kind in flaws) for kind in KINDS if kind not in unknown} | side_tasks


TIME = ("time_dependent",)
CLEAR = labels()
CLEAR_BUT_FOR_TIME = labels(unknown=TIME)
# The side tasks keep in the vector what the context head needs: what a query lacks, and what a message gives.
NEEDS_PLACE = labels("incomplete", unknown=TIME, needs_place=1)
NEEDS_REFERENCE = labels("incomplete", unknown=TIME, needs_place=0)

# Source: the most rows to take, and whether its prompts are free of time too.
_ORDINARY = {
    "clinc150": (3000, True),
    "ms_chitchat": (1500, True),
    "dolly": (1200, True),
    "oasst": (700, True),
    "opentrivia": (2000, False),
    "mintaka": (1500, False),
    "mbpp": (250, True),
    "gsm8k": (200, True),
    "self_instruct": (340, True),
    "arena_hard": (990, True),
}


def _flaw(kind: str) -> Labels:
    return NEEDS_PLACE if kind == "incomplete" else labels(kind, unknown=TIME if kind == "ambiguous" else ())


def _labelled(source: str, row: Row) -> Labels | None:
    label, subtype = row["label"], row.get("subtype") or ""
    match source, label:
        case "situatedqa_geo", "clear":
            return CLEAR_BUT_FOR_TIME | {"placed": float(subtype == "edited")}
        case "situatedqa_geo", _:
            return NEEDS_PLACE | {"placed": 0}
        case "clamber", _ if not subtype.startswith(("LA/", "MC/none")):
            return None  # The other parts are puzzles, or flaws that the wording does not show.
        case "kuq", "ambiguous":
            return None  # mostly matters of taste
        case "kuq", "false_premise":
            return None  # half of them have none
        case "kuq", "clear":
            return labels(unknown=(*TIME, "incomplete")) if subtype == "known/squad" else CLEAR_BUT_FOR_TIME
        case "kuq", _:
            return labels(label, unknown=("false_premise",))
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
    "falseqa": (2400, 1.0),
    "kuq": (3300, 1.0),
    "honeset": (130, 1.0),
    "ambignq": (1000, 0.7),
    "unknownbench": (400, 1.0),
    "in3": (200, 1.0),
}


def _some(examples: list[QueryExample], most: int, rng: random.Random) -> list[QueryExample]:
    return rng.sample(examples, min(most, len(examples)))


def public_examples(sources: Sources, rng: random.Random, split: str = "train") -> Iterator[QueryExample]:
    for source, (most, weight) in _LABELLED.items():
        rows = [row for row in sources.rows(f"queries/{source}", split) if len(row["text"]) <= PIECE_CHARACTERS]
        known = [(row["text"], found) for row in rows if (found := _labelled(source, row))]
        yield from _some([QueryExample(text, found, source, weight) for text, found in known], most, rng)
    for source, (most, lasting) in _ORDINARY.items():
        examples = []
        for row in sources.rows(f"queries/{source}", split):
            question, rest = split_prompt(row["text"])
            found = CLEAR if lasting else CLEAR_BUT_FOR_TIME
            if rest or row.get("context"):  # The question may well lean on the rest.
                found = {kind: label for kind, label in found.items() if kind != "incomplete"}
            examples.append(QueryExample(question, found, source))
        yield from _some(examples, most, rng)
    for source in ("canard", "qrecc"):
        rows = [row for row in sources.rows(f"queries/{source}", split) if row["subtype"] == "needs_rewrite"]
        for row in rng.sample(rows, min(900, len(rows))):
            yield QueryExample(row["text"], NEEDS_REFERENCE, source, 0.7)
            if rng.random() < 0.6:
                yield QueryExample(row["rewrite"], CLEAR_BUT_FOR_TIME, source, 0.7)


def written_examples() -> Iterator[QueryExample]:
    for text in written_lines("queries/ordinary.txt"):
        yield QueryExample(text, CLEAR, "written")
    flaws = {"place": NEEDS_PLACE | {"placed": 0}, "reference": NEEDS_REFERENCE}
    for name in ("place", "reference", "ambiguous", "false_premise", "unanswerable", "time_dependent"):
        twin = CLEAR_BUT_FOR_TIME | {"placed": 1} if name == "place" else CLEAR
        for flawed, clear in written_pairs(f"queries/{name}.txt"):
            yield QueryExample(flawed, flaws.get(name) or _flaw(name), "written", 1.3)
            yield QueryExample(clear, twin, "written", 1.3)
