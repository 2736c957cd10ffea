"""Reads the model-written twins, whose answers hold slots written ⟦true|false⟧."""

import json
import re
from collections.abc import Iterator

from lqc_guard.text import trimmed
from lqc_guard.training.examples import AnswerExample
from recipes.sources import Row, written_lines

_SLOT = re.compile(r"⟦([^|⟦⟧]*)\|([^|⟦⟧]*)⟧")


def _filled(template: str, wrong: int | None) -> str:
    slots = iter(range(len(template)))
    return _SLOT.sub(lambda slot: slot[2] if next(slots) == wrong else slot[1], template)


def twin_examples(row: Row, source: str) -> Iterator[AnswerExample]:
    """The true answer, then one false answer per slot."""
    evidence = [row["e"] if isinstance(row["e"], str) else json.dumps(row["e"], ensure_ascii=False)]
    yield AnswerExample(row["q"], _filled(row["a"], None), evidence, {}, source, row["lang"])
    for number, slot in enumerate(_SLOT.finditer(row["a"])):
        answer, start = _filled(row["a"], number), len(_filled(row["a"][: slot.start()], None))
        start, end = trimmed(answer, start, start + len(slot[2]))
        if start == end:  # A word was dropped, so the error shows in the next one.
            start, end = trimmed(answer, start, start + len(re.split(r"(?<=\S)\s", answer[start:])[0]))
        if start < end:
            yield AnswerExample(row["q"], answer, evidence, {(start, end): 1.0}, source, row["lang"])


def written_rows(name: str) -> list[Row]:
    return [json.loads(line) for line in written_lines(f"twins/{name}.jsonl")]
