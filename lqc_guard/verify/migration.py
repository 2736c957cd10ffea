"""Opens verifiers that earlier releases stored."""

from typing import Any

import numpy as np

from lqc_guard.runtime.arrays import Floats, Tensors
from lqc_guard.verify.features import MATCH_FEATURES, WORD_FEATURES

_FORMAT_1_FEATURES = (*WORD_FEATURES, *(f"share_{name}" for name in MATCH_FEATURES), "question_covered", "has_question")
_FORMAT_1_EVIDENCE_BYTES = 440
_NEVER = -10.0
"""The logit of an output that such a model lacks."""
_SUMMARIES = 3
"""A sentence, the mean of all sentences, and the first one."""
_EVEN_ODDS = 0.5


def _folded(weight: Floats, width: int) -> Floats:
    """The last blocks of columns, one for each summary, added into one: all read the same input now."""
    kept, blocks = np.hsplit(weight, [-_SUMMARIES * width])
    return np.hstack([kept, blocks.reshape(len(weight), _SUMMARIES, width).sum(axis=1)])


def from_format_1(fields: dict[str, Any], stored: Tensors) -> tuple[dict[str, Any], Tensors]:
    """Its heads read a sentence, the mean of all sentences and the first one. Each claim is now a whole answer to them.

    They cannot tell what is contradicted, so a span is `unsupported` unless exact reasoning shows more.
    """
    tensors = {name.replace(".sentence.", ".claim."): tensor for name, tensor in stored.items()}
    for head in ("sighted", "blind"):
        width = len(tensors[f"{head}.claim.0.bias"])
        for part in ("tag", "judge"):
            tensors[f"{head}.{part}.0.weight"] = _folded(tensors[f"{head}.{part}.0.weight"], width)
        last = f"{head}.judge.1"
        tensors[f"{last}.weight"] = np.pad(tensors[f"{last}.weight"], ((0, 1), (0, 0)))
        tensors[f"{last}.bias"] = np.pad(tensors[f"{last}.bias"], (0, 1), constant_values=_NEVER)
    reading = {"features": _FORMAT_1_FEATURES, "evidence_bytes": _FORMAT_1_EVIDENCE_BYTES, "annotated": False}
    # It left nothing half open.
    judging = {"topic_by_answer": True, "doubtful_from": _EVEN_ODDS, "outside_from": _EVEN_ODDS}
    return fields | reading | judging, tensors
