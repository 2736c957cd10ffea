"""Cuts evidence that is too long for a judge's prompt down to what concerns the answer."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from lqc_guard.results import Passage
from lqc_guard.retrieval.ranking import Ranker, chunks
from lqc_guard.verify.statements import answer_sentences, evidence_statements

CHUNK = 500
_OMISSION = "\n…\n"


class Excerpts:
    def __init__(self, evidence: Sequence[Passage], budget: int) -> None:
        self._evidence, self._budget = evidence, budget
        self._chunks: list[tuple[int, str]] = []
        if sum(len(passage.text) for passage in evidence) > budget:
            texts = ("\n".join(evidence_statements(passage.text)) for passage in evidence)
            self._chunks = [(n, text[a:b]) for n, text in enumerate(texts) for a, b in chunks(text, CHUNK)]
        self._ranker = Ranker([text for _, text in self._chunks])

    def concerning(self, question: str, answer: str) -> list[Passage]:
        """Each sentence gets its best chunk before any gets its second, until the budget is spent."""
        if not self._chunks:
            return [passage.model_copy(update={"text": passage.text[: self._budget]}) for passage in self._evidence]
        asked = self._ranker.scores(question)
        rankings = [
            np.argsort(-(self._ranker.scores(answer[start:end]) + asked / 2), kind="stable")[: self._budget // 10]
            for start, end in answer_sentences(answer) or [(0, len(answer))]
        ]
        chosen, room = [], self._budget
        for row in dict.fromkeys(np.stack(rankings, axis=1).ravel().tolist()):
            if (room := room - len(self._chunks[row][1])) < 0:
                break
            chosen.append(row)
        return [
            self._evidence[number].model_copy(update={"text": _OMISSION.join(text for _, text in group)})
            for number, group in groupby((self._chunks[row] for row in sorted(chosen)), key=lambda chunk: chunk[0])
        ]
