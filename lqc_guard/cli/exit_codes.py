"""What the command tells a script."""

from collections.abc import Iterable
from enum import IntEnum


class Exit(IntEnum):
    OK = 0
    FLAGGED = 1
    ERROR = 2  # argparse's own code for bad usage
    UNCHECKED = 3
    INTERRUPTED = 130  # These two are what a shell reports for SIGINT and SIGPIPE.
    BROKEN_PIPE = 141


HELP = "exit codes: 0 clear or supported, 1 flagged, 2 error, 3 unverified or not checked"


def gravest(codes: Iterable[Exit]) -> Exit:
    """The code for many results together. It is 0 only if there are some, and every one was checked and held."""
    return min(codes, key=[Exit.ERROR, Exit.FLAGGED, Exit.UNCHECKED, Exit.OK].index, default=Exit.UNCHECKED)
