"""Thresholds for a chosen false-alarm rate, from ordinary prompts alone."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from lqc_guard.query.classifier import QueryClassifier
from lqc_guard.query.reading import Query
from lqc_guard.results import KINDS
from lqc_guard.runtime.arrays import Floats, logit, sigmoid
from lqc_guard.runtime.conformal import allowed_flags
from lqc_guard.runtime.threads import parallel_map
from lqc_guard.text import word_list

_CLEARANCE = 0.01
"""In logits. It keeps the thresholds above the first prompt that must pass."""
_MOST_SENSITIVE = 1


class Calibration(NamedTuple):
    classifier: QueryClassifier
    prompts: int
    """How many prompts were used."""
    flagged_before: float
    flagged_after: float


def score_matrix(classifier: QueryClassifier, prompts: Sequence[Query]) -> Floats:
    """A row of `KINDS` per prompt, with as much context read as any sensitivity would read."""
    assessments = parallel_map(lambda prompt: classifier.assess(prompt, _MOST_SENSITIVE), prompts)
    return np.array([list(assessment.scores.values()) for assessment in assessments], np.float32)


def _with_words(prompts: Sequence[Query]) -> list[Query]:
    """Blank prompts and bare punctuation say nothing about real traffic, and would pull the thresholds down."""
    return [prompt for prompt in prompts if word_list(prompt.text)]


def calibrate(classifier: QueryClassifier, prompts: Sequence[Query], rate: float) -> Calibration:
    """Move all thresholds together, so that new prompts like these are flagged at most at `rate`, on average."""
    prompts = _with_words(prompts)
    allowed = allowed_flags([(prompt.text, tuple(prompt.history)) for prompt in prompts], rate, "prompts with words")
    used = np.isfinite(classifier.thresholds())  # A kind without a threshold is never flagged.
    before = classifier.thresholds()[used]
    scores = score_matrix(classifier, prompts)[:, used]
    margins = (logit(scores) - logit(before)).max(axis=1)  # How far the thresholds must move to pass each prompt.
    first_to_pass = np.sort(margins)[::-1][allowed]
    after = sigmoid(logit(before) + first_to_pass + _CLEARANCE)
    # Below the most sensitive setting, flags would be noise however quiet the log is.
    after = np.maximum(after, classifier.thresholds(_MOST_SENSITIVE)[used])
    note = f"\n## Calibration\n\nThresholds were set on {len(prompts)} prompts, for a false-alarm rate of {rate}.\n"
    thresholds = dict(zip(compress(KINDS, used), after.tolist()))
    calibrated = classifier.with_thresholds(thresholds, classifier.model.card + note)
    return Calibration(calibrated, len(prompts), _flagged_share(scores, before), _flagged_share(scores, after))


def _flagged_share(scores: Floats, thresholds: Floats) -> float:
    return float((scores >= thresholds).any(axis=1).mean())
