"""The local verifier first, and an LLM only where that is unsure or has nothing to check against."""

import threading
from collections.abc import Sequence
from typing import Self

from langchain_core.language_models import LanguageModelLike

from lqc_guard.options import require
from lqc_guard.results import Passage, Verification
from lqc_guard.runtime.shipped import shipped
from lqc_guard.verify.hidden_state import HiddenStateVerifier
from lqc_guard.verify.judge.prompt import PromptVerifier
from lqc_guard.verify.protocol import DEFAULT_STRICTNESS

_counting = threading.Lock()  # Not an attribute, so that a cascade can be pickled.


def _is_range_of_probabilities(value: object) -> bool:
    match value:
        case (int() | float() as low, int() | float() as high):
            return 0 <= low <= high <= 1
    return False


class CascadeVerifier:
    """Saves the LLM calls that the local model makes unnecessary.

    Example:
        Guard(verifier=CascadeVerifier(ChatOpenAI(model="gpt-4o")))

    Args:
        llm: A chat model, or a `PromptVerifier` with settings of your own.
        local: `None` for the shipped model, which loads when it is first used.
        unsure: The LLM decides when the local probability of an error lies between these two.

    Attributes:
        verified: The number of answers so far.
        escalated: How many of them went to the LLM.
    """

    def __init__(
        self,
        llm: LanguageModelLike | PromptVerifier,
        local: HiddenStateVerifier | None = None,
        *,
        unsure: tuple[float, float] = (0.2, 0.8),
    ) -> None:
        require(isinstance(local, HiddenStateVerifier | None), "local", local, "a HiddenStateVerifier, or None")
        require(_is_range_of_probabilities(unsure), "unsure", unsure, "two probabilities, the lower first")
        self._low, self._high = unsure
        self._judge = llm if isinstance(llm, PromptVerifier) else PromptVerifier(llm)
        self._local = local
        self.verified = self.escalated = 0

    @property
    def local(self) -> HiddenStateVerifier:
        return self._local or shipped(HiddenStateVerifier)

    @property
    def saved_share(self) -> float:
        """The share of answers so far that needed no LLM."""
        with _counting:
            return 1 - self.escalated / self.verified if self.verified else 0.0

    def load(self) -> Self:
        self.local.load()
        return self

    def makes_claims(self, question: str, answer: str) -> bool:
        return self.local.makes_claims(question, answer)

    def verify(
        self, question: str, answer: str, evidence: Sequence[Passage], strictness: float = DEFAULT_STRICTNESS
    ) -> Verification:
        first = self.local.verify(question, answer, evidence, strictness)
        if first.score is None:
            escalate = first.status == "unverified" and self._judge.makes_claims(question, answer)
        else:
            escalate = self._low <= first.score <= self._high
        with _counting:
            self.verified += 1
            self.escalated += escalate
        if not escalate:
            return first
        second, complete = self._judge.opinion(question, answer, evidence, strictness)
        if complete or second.status == "flagged":
            return second
        # Without a second opinion, local marks stand, but an unsure pass does not become a pass.
        if first.status == "flagged":
            return first.model_copy(update={"reason": f"{first.reason} {second.reason}"})
        local_findings = {
            "score": first.score,
            "scores": first.scores,
            "unchecked": first.unchecked or second.unchecked,
        }
        return second.model_copy(update=local_findings)
