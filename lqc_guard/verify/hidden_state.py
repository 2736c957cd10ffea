"""The local verifier: a span head on the hidden states of a model that reads evidence and claim together."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import takewhile
from typing import Self

from lqc_guard.results import Passage, Verification
from lqc_guard.runtime.model_folder import SHIPPED, Folder, StoredModel, load_model
from lqc_guard.runtime.threads import in_lane, parallel_map
from lqc_guard.verify.claims import Claim, Claims, read_claims
from lqc_guard.verify.config import VerifierConfig, part_for, parts
from lqc_guard.verify.context import Case, Context
from lqc_guard.verify.migration import from_format_1
from lqc_guard.verify.protocol import DEFAULT_STRICTNESS
from lqc_guard.verify.reader import Judged, Reader
from lqc_guard.verify.verdict import conclude, with_one_topic


class HiddenStateVerifier:
    """Marks the words of an answer that its evidence does not support, on this machine.

    Example:
        Guard(verifier=HiddenStateVerifier.from_pretrained("my-model"))

    Args:
        language: The answers' language, for a model that was trained with a language vector.
    """

    def __init__(self, model: StoredModel[VerifierConfig], *, language: str | None = None) -> None:
        self.model = model
        self.readers = {prefix: Reader(part, language) for prefix, part in parts(model).items()}
        if len(self.readers) == 1:
            self.load()

    @classmethod
    def from_pretrained(cls, folder: Folder | None = None, *, language: str | None = None) -> Self:
        """The model in `folder`, or the shipped one."""
        folder = SHIPPED / "verifier" if folder is None else folder
        return cls(load_model(folder, VerifierConfig, {1: from_format_1}), language=language)

    def save_pretrained(self, folder: Folder) -> None:
        self.model.save(folder)

    def load(self) -> Self:
        """Open every backbone now. Of two, each is otherwise opened by the first claim that needs it."""
        for reader in self.readers.values():
            reader.backbone()
        return self

    def makes_claims(self, question: str, answer: str) -> bool:
        return bool(self.verify(question, answer, []).unchecked)

    def verify(
        self, question: str, answer: str, evidence: Sequence[Passage], strictness: float = DEFAULT_STRICTNESS
    ) -> Verification:
        return Examination(self, question, evidence).verify(answer, strictness)

    def judge(self, context: Context, case: Case) -> Judged:
        return self.readers[part_for(self.model.config, case)].judge(context, case)


class Examination:
    """Judges an answer as it grows. The evidence is indexed once, and a claim that has not changed is judged once."""

    def __init__(self, verifier: HiddenStateVerifier, question: str, evidence: Sequence[Passage]) -> None:
        self._verifier = verifier
        self._context = in_lane("bulk", lambda: Context(question, evidence))
        self._cases: list[Case] = []
        self._judged: list[Judged] = []

    def _extend(self, cases: list[Case], claims: Sequence[Claim]) -> Iterator[Case]:
        """Add each claim's case, and yield it at once, so that one thread judges it while another prepares the next."""
        budget = self._verifier.model.config.evidence_bytes
        for claim in claims:
            cases.append(in_lane("bulk", partial(self._context.case, claim, cases, budget)))
            yield cases[-1]

    def verify(self, answer: str, strictness: float, claims: Claims | None = None) -> Verification:
        """`claims` are the answer's, if they have been read already."""
        found = claims or in_lane("bulk", lambda: read_claims(answer))
        # A case depends on the claims before it, so one that has changed voids all that follow.
        unchanged = (case.claim == claim for case, claim in zip(self._cases, found.claims))
        known = sum(takewhile(bool, unchanged))
        cases = self._cases[:known]
        judged = parallel_map(partial(self._verifier.judge, self._context), self._extend(cases, found.claims[known:]))
        self._cases, self._judged = cases, self._judged[:known] + judged
        shares_topic = self._verifier.model.config.topic_by_answer
        judged = with_one_topic(self._judged) if shares_topic else self._judged
        return conclude(answer, found, self._context, judged, strictness)
