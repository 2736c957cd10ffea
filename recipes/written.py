"""The files in `data/`, which are model-written and model-labelled, and what of them is kept out of training."""

import json
import zlib
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from rapidfuzz import fuzz, process

from lqc_guard.query.reading import canonical

Row = dict[str, Any]
REPOSITORY = Path(__file__).parents[1]
WRITTEN = REPOSITORY / "data"
_HELD_OUT_ONE_IN = 8
_NEAR_COPY = 85
"""The similarity, out of 100, from which a text counts as a copy of a quoted one."""
_PAIR_SUITES = {
    "place": "place",
    "reference": "reference",
    "ambiguous": "ambiguous",
    "false_premise": "false_premise",
    "unanswerable": "unanswerable",
    "time_dependent": "time",
}
"""Each file of flawed and clear pairs in `queries/`, and the suite that its held-out pairs form."""
PAIR_FILES = tuple(_PAIR_SUITES)


def written_lines(name: str) -> list[str]:
    return [line for line in (WRITTEN / name).read_text("utf-8").splitlines() if line.strip()]


def written_pairs(name: str) -> list[tuple[str, str]]:
    halves = (line.partition(" || ") for line in written_lines(name))
    return [(first, second) for first, _, second in halves if second]


def rows_by_file(folder: str) -> dict[str, list[Row]]:
    """The rows of each JSON Lines file in the folder, by the file's stem."""
    paths = sorted((WRITTEN / folder).glob("*.jsonl"))
    return {path.stem: [json.loads(line) for line in written_lines(f"{folder}/{path.name}")] for path in paths}


def ordinary_prompts() -> list[str]:
    return written_lines("queries/ordinary.txt") + written_lines("queries/open.txt")


@cache
def _quoted() -> list[str]:
    return [canonical(text) for text in written_lines("held_out.txt")]


def is_quoted(text: str) -> bool:
    """Whether the text is, or nearly is, an example in the tests or the docs."""
    text, scorers = canonical(text), (fuzz.ratio, fuzz.token_sort_ratio)
    return any(process.extractOne(text, _quoted(), scorer=by, score_cutoff=_NEAR_COPY) for by in scorers)


def split_of(name: str) -> str:
    """Whether the domain or the query of this name belongs to "train" or to "dev"."""
    return "train" if zlib.crc32(name.encode()) % _HELD_OUT_ONE_IN else "dev"


def written_suites() -> Iterator[Row]:
    """Queries to set thresholds on, and so to leave out of training, when the dev suites are missing."""
    for text in ordinary_prompts():
        if split_of(text) == "dev":
            yield {"text": text, "suite": "ordinary", "source": "written", "flawed": False}
    for name, suite in _PAIR_SUITES.items():
        for flawed, clear in written_pairs(f"queries/{name}.txt"):
            if split_of(flawed) == "dev":
                yield {"text": flawed, "suite": suite, "source": "written", "flawed": True}
                yield {"text": clear, "suite": suite, "source": "written", "flawed": False}
