"""The submission format of Mu-SHROOM, SemEval-2025's task on hallucinated spans."""

from __future__ import annotations

from itertools import groupby
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lqc_guard.results import Verification


def submission(row_id: Any, verification: Verification) -> dict[str, Any]:
    """The task asks for a best guess, so claims that could not be checked are labelled too."""
    hard = sorted([span.start, span.end] for span in (*verification.spans, *verification.unchecked))
    soft, start = [], 0
    for probability, run in groupby(verification.scores):
        end = start + len(list(run))
        if probability:
            soft.append({"start": start, "end": end, "prob": probability})
        start = end
    return {"id": row_id, "hard_labels": hard, "soft_labels": soft}
