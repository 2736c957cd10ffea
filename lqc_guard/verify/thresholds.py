"""A claim's own threshold: its model's, lowered where false alarms are rare."""

import numpy as np

from lqc_guard.runtime.arrays import logit, sigmoid
from lqc_guard.verify.config import VerifierConfig
from lqc_guard.verify.context import Case, Context
from lqc_guard.verify.span_head import Judgement

_UNSUPPORTED, _CONTRADICTED = 1.0, 6.0
"""The logits of `contradicted` between which a claim passes from one kind to the other."""


def claim_threshold(config: VerifierConfig, context: Context, case: Case, judgement: Judgement) -> float:
    """A hard true claim is mostly mistaken for a contradicted one, and seldom for one that nothing supports."""
    own, contradicted = logit(np.array([config.threshold, judgement.contradicted], np.float32))
    if context.index.has_sources:  # A short system prompt is silent on nearly everything.
        kinds = _UNSUPPORTED, _CONTRADICTED
        own -= np.interp(contradicted, kinds, (config.unsupported_lean, 0))
    findings = case.grounding.findings
    if any(finding.near_miss for finding in findings):
        own -= config.near_miss_lean
    chances_wrong = [finding.chance for finding in findings if finding.standing == "missing"]
    own -= config.missing_number_lean * max(chances_wrong, default=0)
    return float(sigmoid(own))
