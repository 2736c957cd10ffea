"""From judges' replies to a score per character, and from those to ranges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqc_guard.text import Range, trimmed, word_list
from lqc_guard.verify.replies import Reply


class Tally(NamedTuple):
    scores: list[float]
    wrong: list[Range]
    unjudged: list[Range]


def _runs(text: str, mask: NDArray[np.bool_]) -> list[Range]:
    edges: list[int] = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    ranges = (trimmed(text, start, end) for start, end in zip(edges[::2], edges[1::2]))
    return [(start, end) for start, end in ranges if start < end]


def tally(text: str, replies: Sequence[Reply], threshold: float) -> Tally:
    """A character's score is the mean vote of the replies that cover it. It is judged if at least half of them do."""
    votes = np.zeros((len(replies), len(text)))
    covered = np.zeros(votes.shape, bool)
    for row, reply in enumerate(replies):
        covered[row, slice(*reply.covered)] = True
        for quote, _, ranges in reply.placements:
            for start, end in ranges:
                votes[row, start:end] = np.maximum(votes[row, start:end], quote.probability)
    covered |= votes > 0
    judged = 2 * covered.sum(axis=0) >= len(replies)
    scores = np.where(judged, votes.sum(axis=0) / np.maximum(covered.sum(axis=0), 1), 0).round(4)
    # Judges who agree that something is wrong, but not on where, have not found the answer supported.
    objecting = votes.max(axis=1).sum() / max(covered.any(axis=1).sum(), 1)
    cut = min(threshold, scores.max()) if objecting >= threshold else threshold
    unjudged = [(start, end) for start, end in _runs(text, ~judged) if word_list(text[start:end])]
    return Tally(scores.tolist(), _runs(text, (scores >= cut) & (scores > 0)), unjudged)
