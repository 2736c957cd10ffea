"""Cuts evidence that is too long for a judge's prompt down to what concerns the answer."""

import json
import re
from collections.abc import Sequence
from itertools import chain, groupby, zip_longest
from typing import NamedTuple

from lqc_guard.results import Passage
from lqc_guard.retrieval.ranking import Ranker, best_first
from lqc_guard.text import chunks, sentences

CHUNK = 500
OMISSION = "\n…\n"
_LONGEST_ARGUMENTS = 1000
_SHORT_CHUNK = 10
"""Characters. Hardly any chunk has fewer, which bounds how many can fit."""
_QUESTION_WEIGHT = 0.5
_JSON_ESCAPES = re.compile(r"(?<!\\)(?:\\u[0-9a-fA-F]{4})+")


def heading(passage: Passage) -> str:
    """The lines that stand above a passage's text: its title, and the call that returned it."""
    lines = [passage.title] if passage.title else []
    if passage.tool or passage.failed:
        arguments = passage.arguments or ""
        if len(arguments) > _LONGEST_ARGUMENTS:
            arguments = f"{arguments[:_LONGEST_ARGUMENTS]}…"
        outcome = "failed" if passage.failed else "returned"
        lines.append(f"{passage.tool or 'The call'}({arguments}) {outcome}:")
    return "".join(f"{line}\n" for line in lines)


def _unescaped(text: str) -> str:
    """Tools often write JSON in ASCII, where no word of another script can be found."""
    return _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), text).encode(errors="replace").decode()


class _Chunk(NamedTuple):
    passage: int
    text: str


class Excerpts:
    def __init__(self, evidence: Sequence[Passage], budget: int) -> None:
        self._evidence, self._budget = evidence, budget
        self._headings = [heading(passage) for passage in evidence]
        self._chunks: list[_Chunk] = []
        self._outcomes: list[int] = []
        """The first chunk of each of this turn's tool results. "Done!" shares no word with the error that belies it."""
        if sum(len(heading(passage) + passage.text) for passage in evidence) > budget:
            self._cut_into_chunks()
        self._ranker = Ranker([self._headings[chunk.passage] + chunk.text for chunk in self._chunks])

    def _cut_into_chunks(self) -> None:
        for number, passage in enumerate(self._evidence):
            if passage.role == "tool" and not passage.earlier:
                self._outcomes.insert(0, len(self._chunks))
            text = _unescaped(passage.text)
            texts = [text[start:end] for start, end in chunks(text, CHUNK)] or [""]  # An empty result has a heading.
            self._chunks += (_Chunk(number, own) for own in texts)

    def concerning(self, question: str, answer: str) -> list[Passage]:
        if not self._chunks:
            return list(self._evidence)
        chosen = (self._chunks[row] for row in sorted(self._within_budget(self._ranked(question, answer))))
        return [
            self._evidence[number].model_copy(update={"text": OMISSION.join(chunk.text for chunk in group)})
            for number, group in groupby(chosen, key=lambda chunk: chunk.passage)
        ]

    def _ranked(self, question: str, answer: str) -> list[int]:
        """Each sentence gets its best chunk before any gets its second."""
        asked = _QUESTION_WEIGHT * self._ranker.scores(question)
        most_that_fit = self._budget // _SHORT_CHUNK
        rankings = [
            best_first(self._ranker.scores(answer[start:end]) + asked, most_that_fit)
            for start, end in sentences(answer, CHUNK)
        ]
        in_turn = chain.from_iterable(zip_longest(*rankings, self._outcomes))
        return [row for row in dict.fromkeys(in_turn) if row is not None]

    def _within_budget(self, rows: Sequence[int]) -> list[int]:
        chosen: list[int] = []
        headed: set[int] = set()
        room = self._budget
        for row in rows:
            number, text = self._chunks[row]
            room -= len(text) + (len(OMISSION) if number in headed else len(self._headings[number]))
            if room < 0 and chosen:
                break
            chosen.append(row)
            headed.add(number)
        return chosen
