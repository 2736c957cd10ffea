"""The public sets that the shipped models learn from, and whom they come from."""

import gzip
import json
import logging
import random
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lqc_guard.errors import InputError
from lqc_guard.query.reading import canonical
from recipes.sampling import Item, some
from recipes.written import Row, is_quoted, written_suites

NO_LICENCE = "none stated"
_log = logging.getLogger(__name__)

# File name: GitHub repository or dataset, and licence. A star marks a licence not confirmed in the copy used.
CREDITS = {
    "situatedqa_geo": ("mikejqzhang/SituatedQA", NO_LICENCE),
    "situatedqa_temp": ("mikejqzhang/SituatedQA", NO_LICENCE),
    "clamber": ("zt991211/CLAMBER", NO_LICENCE),
    "coconot": ("allenai/noncompliance", "MIT"),
    "evergreen": ("s-nlp/Evergreen-classification", "MIT"),
    "evergreen_multi": ("s-nlp/Evergreen-classification", "MIT"),
    "falseqa": ("thunlp/FalseQA", NO_LICENCE),
    "kuq": ("amayuelas/knowledge-of-knowledge", "MIT"),
    "honeset": ("Flossiee/HonestyLLM", NO_LICENCE),
    "unknownbench": ("genglinliu/UnknownBench", NO_LICENCE),
    "ambignq": ("AmbigNQ", "CC BY-SA 3.0*"),
    "in3": ("OpenBMB/Tell_Me_More", "Apache-2.0"),
    "mtrag": ("IBM/mt-rag-benchmark", "Apache-2.0"),
    "canard": ("aagohary/canard", "CC BY-SA 4.0"),
    "qrecc": ("apple/ml-qrecc", "CC BY-SA 3.0"),
    "clinc150": ("clinc/oos-eval", "CC BY 3.0"),
    "dolly": ("databricks-dolly-15k", "CC BY-SA 3.0*"),
    "gsm8k": ("openai/grade-school-math", "MIT"),
    "mbpp": ("MBPP", "CC BY 4.0*"),
    "self_instruct": ("yizhongw/self-instruct", "Apache-2.0"),
    "oasst": ("Open-Assistant/oasst-model-eval, artidoro/qlora", "Apache-2.0"),
    "oasst_followups": ("artidoro/qlora", "Apache-2.0*"),
    "ms_chitchat": ("microsoft/botframework-cli", "MIT"),
    "arena_hard": ("lmarena/arena-hard-auto", "Apache-2.0"),
    "opentrivia": ("uberspot/OpenTriviaQA", "CC BY-SA 4.0"),
    "mintaka": ("amazon-science/mintaka", "CC BY 4.0"),
    "mushroom": ("Helsinki-NLP/mu-shroom; evidence from nlp-ucsc/semeval-2025-task3", "CC BY 4.0; Apache-2.0"),
    "ragtruth": ("ParticleMedia/RAGTruth", "MIT"),
    "mfava": ("WorldHellow/mHallucinations-LLM", NO_LICENCE),
    "faithjudge": ("vectara/FaithJudge", NO_LICENCE),
    "mushroom_model_labelled": (
        "baraahekal/mu-shroom, MichielPronk/bluetoad-semeval-2025-mushroom, Aditya0135/VeriLLM",
        NO_LICENCE,
    ),
    "xquad": ("google-deepmind/xquad", "CC BY-SA 4.0"),
}


def _parsed(path: Path) -> list[Row]:
    try:
        with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as lines:
            return [json.loads(line) for line in lines if line.strip()]
    except (OSError, EOFError, ValueError) as error:
        raise InputError(f"{path} cannot be read as JSON Lines ({error}); convert it again, or remove it.") from error


@dataclass
class Sources:
    """A folder with any of the public sets, laid out as docs/training.md says. One that is missing has no rows."""

    folder: Path
    licensed_only: bool = False
    sample: int | None = None
    """For a trial, the most examples that a step may take."""

    def __post_init__(self) -> None:
        if not self.folder.is_dir():
            raise InputError(f"{self.folder} is not a folder; name that of the public sets, or an empty one.")
        if self.sample is not None and self.sample < 1:
            raise InputError(f"--sample is {self.sample}; pass 1 or more.")
        self._used: set[str] = set()
        self._missing: set[str] = set()

    def _read(self, name: str) -> list[Row]:
        if (self.folder / name).exists():
            return _parsed(self.folder / name)
        if name not in self._missing:
            self._missing.add(name)
            _log.warning("%s is missing, and is skipped.", self.folder / name)
        return []

    def every_row(self, name: str) -> list[Row]:
        return self._read(f"{name}.jsonl.gz")

    def suite(self, task: str) -> list[Row]:
        return self._read(f"suites/{task}.jsonl")

    def rows(self, name: str, split: str = "train") -> list[Row]:
        """The rows of, say, `queries/kuq`. Training never sees a query that is held out."""
        source = name.rpartition("/")[2]
        if split == "train" and self.licensed_only and CREDITS[source][1] == NO_LICENCE:
            return []
        rows = [row for row in self.every_row(name) if row.get("split", split) == split]
        if split == "train":
            rows = [row for row in rows if not self.held_out(row.get("text") or row.get("question") or "")]
            if rows:
                self._used.add(source)
        return rows

    def sampled(self, examples: Iterable[Item]) -> list[Item]:
        """All of them, but in a trial."""
        return some(examples, self.sample, random.Random(0)) if self.sample else list(examples)

    @cached_property
    def dev_queries(self) -> list[Row]:
        """Those that set the classifier's thresholds."""
        return self.suite("queries") or list(written_suites())

    @cached_property
    def _held_out(self) -> set[str]:
        return {canonical(row["text"]) for row in self.dev_queries}

    def held_out(self, text: str) -> bool:
        return canonical(text) in self._held_out or is_quoted(text)

    def credits(self) -> list[str]:
        """The sets that training has taken rows from."""
        public = [f"{name}: {CREDITS[name][0]} ({CREDITS[name][1]})" for name in sorted(self._used)]
        lines = [*public, "this project's `data/` folder: model-written and model-labelled (MIT)"]
        if self.sample:
            lines.append(f"This is a trial: each step took at most {self.sample} examples from all of these.")
        return lines
