"""What the command tells a script."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from lqc_guard.results import Decision, Verification


class Exit(IntEnum):
    OK = 0
    FLAGGED = 1
    ERROR = 2  # argparse's own code for bad usage
    UNCHECKED = 3
    INTERRUPTED = 130  # These two are what a shell reports for SIGINT and SIGPIPE.
    BROKEN_PIPE = 141


HELP = "exit codes: 0 clear or supported, 1 flagged, 2 error, 3 unverified or not checked"
_BY_STATUS = {
    "clear": Exit.OK,
    "supported": Exit.OK,
    "flagged": Exit.FLAGGED,
    "error": Exit.ERROR,
    "unchecked": Exit.UNCHECKED,
    "unverified": Exit.UNCHECKED,
}
_GRAVEST_FIRST = (Exit.ERROR, Exit.FLAGGED, Exit.UNCHECKED, Exit.OK)


def for_decision(decision: Decision) -> Exit:
    if decision.flagged:
        return Exit.FLAGGED
    return Exit.OK if decision.checked else Exit.UNCHECKED


def for_verification(verification: Verification) -> Exit:
    return _BY_STATUS[verification.status]


def for_statuses(statuses: Iterable[str]) -> Exit:
    """The code for many rows together. It is 0 only if there are some, and every one was checked and held."""
    codes = (_BY_STATUS[status] for status in statuses)
    return min(codes, key=_GRAVEST_FIRST.index, default=Exit.UNCHECKED)
