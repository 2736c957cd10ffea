"""Verdicts as labels from fixed sets, for events and metrics. None holds anyone's text."""

from typing import Literal

from lqc_guard.results import Decision, SpanKind, Verification

Fault = SpanKind | Literal["unknown"]
"""Why an answer was flagged. A verifier of the user's own need not say."""

FAULTS: tuple[Fault, ...] = ("contradicted", "unsupported", "unknown")
"""The gravest first."""


def query_label(decision: Decision) -> str:
    if decision.kind:
        return decision.kind
    return "clear" if decision.checked else "unchecked"


def fault_in(verification: Verification | None) -> Fault | None:
    """The gravest kind among the spans of a flagged answer; `None` for any other answer."""
    if not verification or verification.status != "flagged":
        return None
    found = {span.kind for span in verification.spans}
    return next((fault for fault in FAULTS if fault in found), "unknown")
