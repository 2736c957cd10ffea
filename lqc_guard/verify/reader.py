"""One backbone with its two heads, which judges a claim at a time."""

import threading
from dataclasses import dataclass
from functools import cached_property

from lqc_guard.results import Passage
from lqc_guard.runtime.backbone import Backbone
from lqc_guard.runtime.model_folder import StoredModel
from lqc_guard.text import Range
from lqc_guard.verify.config import VerifierConfig
from lqc_guard.verify.context import Case, Context
from lqc_guard.verify.encoding import claim_states, encode, fingerprint
from lqc_guard.verify.explanations import deciding_entry
from lqc_guard.verify.span_head import Judgement, Reading, SpanHead
from lqc_guard.verify.thresholds import claim_threshold

_opening = threading.Lock()  # Not an attribute, so that a reader can be pickled.


@dataclass(frozen=True)
class Judged:
    context: Context
    case: Case
    judgement: Judgement
    ranges: list[Range]
    """Where each of the judgement's tokens stands in the claim's text."""
    threshold: float
    """The probability of being wrong from which it is flagged, at the default strictness."""
    config: VerifierConfig
    """That of the model which judged it."""

    @cached_property
    def source(self) -> Passage | None:
        """The statement that matches the claim best. A stream's verdict asks for it at every step."""
        entry = deciding_entry(self.context, self.case, marked=(0, 0))
        return entry.as_passage() if entry else None


class Reader:
    def __init__(self, model: StoredModel[VerifierConfig], language: str | None = None) -> None:
        self.model, self._language = model, language
        self._sighted, self._blind = SpanHead(model.tensors, "sighted"), SpanHead(model.tensors, "blind")
        self._backbone: Backbone | None = None

    def backbone(self) -> Backbone:
        """It is opened on first use, so that traffic in one language pays for one."""
        if not self._backbone:
            with _opening:
                self._backbone = self._backbone or Backbone(self.model.config.backbone, self.model.updates)
        return self._backbone

    def judge(self, context: Context, case: Case) -> Judged:
        backbone, config = self.backbone(), self.model.config
        pieces = encode(backbone.tokenizer, config, context, case, self._language)
        head = self._sighted if context.index else self._blind
        if (key := (head, fingerprint(pieces))) not in context.judgements:
            context.judgements[key] = head([Reading(claim_states(backbone, piece), piece.features) for piece in pieces])
        judgement = context.judgements[key]
        ranges = [at for piece in pieces for at in piece.ranges]
        return Judged(context, case, judgement, ranges, claim_threshold(config, context, case, judgement), config)
