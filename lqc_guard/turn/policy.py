"""A guard's options, and what they say of a verified answer."""

from dataclasses import dataclass, field, replace
from typing import Literal, Self

from lqc_guard.query.stage import QueryStage
from lqc_guard.recording.recorder import Recorder
from lqc_guard.results import Verification
from lqc_guard.verify.stage import AnswerStage

OnFlagged = Literal["annotate", "redact", "withhold", "revise"]
OnUnverified = Literal["deliver", "withhold"]


@dataclass(frozen=True)
class Policy:
    """A guard's options, checked."""

    queries: QueryStage
    answers: AnswerStage
    on_flagged: OnFlagged = "annotate"
    on_unverified: OnUnverified = "deliver"
    recorder: Recorder = field(default_factory=Recorder)

    @property
    def holds_tokens(self) -> bool:
        """Whether a host must keep the model's text from the user until the turn has seen it."""
        return not self.answers.is_off and (self.on_flagged != "annotate" or self.on_unverified != "deliver")

    @property
    def releases_early(self) -> bool:
        """Whether parts of a held reply may be shown before its end."""
        return self.on_flagged == "redact" and self.on_unverified == "deliver"

    def only_observing(self) -> Self:
        """The same verdicts, with every answer delivered as it was written."""
        return replace(self, on_flagged="annotate", on_unverified="deliver")

    def rejects(self, verification: Verification) -> bool:
        return self.revises(verification) or self.withholds(verification)

    def revises(self, verification: Verification) -> bool:
        return verification.status == "flagged" and self.on_flagged == "revise"

    def withholds(self, verification: Verification) -> bool:
        if verification.status == "flagged" and self.on_flagged == "withhold":
            return True
        partly_unchecked = verification.status == "unverified" or bool(verification.unchecked)
        return partly_unchecked and self.on_unverified == "withhold"
