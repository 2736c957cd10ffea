"""From judges' replies to a score per character, and from those to ranges."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lqc_guard.text import Range, trimmed, word_list
from lqc_guard.verify.judge.replies import Reply

Mask = NDArray[np.bool_]

_SCORE_DIGITS = 4


class Tally(NamedTuple):
    scores: list[float]
    wrong: list[Range]
    outside: list[Range]
    """Facts that the evidence says nothing about."""
    unjudged: list[Range]
    objecting: float
    """The share of the judges who object to anything."""


def runs(text: str, mask: Mask) -> list[Range]:
    edges: list[int] = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    ranges = (trimmed(text, start, end) for start, end in zip(edges[::2], edges[1::2]))
    return [(start, end) for start, end in ranges if start < end]


def runs_with_words(text: str, mask: Mask) -> list[Range]:
    return [(start, end) for start, end in runs(text, mask) if word_list(text[start:end])]


def _ballots(text: str, replies: Sequence[Reply]) -> tuple[NDArray[np.float64], Mask, Mask]:
    """For each reply and character: the vote against it, whether it is outside the evidence, and whether it is read."""
    votes = np.zeros((len(replies), len(text)))
    covered, outside = np.zeros(votes.shape, bool), np.zeros(votes.shape, bool)
    for row, reply in enumerate(replies):
        covered[row, slice(*reply.covered)] = True
        for quote, _, ranges in reply.placements:
            for start, end in ranges:
                if quote.kind == "outside":
                    outside[row, start:end] = True
                else:
                    votes[row, start:end] = np.maximum(votes[row, start:end], quote.probability)
    return votes, outside, covered


def tally(text: str, replies: Sequence[Reply], threshold: float) -> Tally:
    """A character's score is the mean vote of the replies that cover it. It is judged if at least half of them do."""
    votes, outside, covered = _ballots(text, replies)
    not_cleared = outside | (votes > 0)
    covered |= not_cleared
    voters = covered.sum(axis=0)
    judged = voters >= len(replies) / 2
    mean_votes = votes.sum(axis=0) / np.maximum(voters, 1)
    scores = np.where(judged, mean_votes, 0).round(_SCORE_DIGITS)
    judges = max(covered.any(axis=1).sum(), 1)
    objecting = float(votes.max(axis=1).sum() / judges)
    # Judges who agree that something is wrong, but not on where, have not found the answer supported.
    cut = min(threshold, scores.max()) if objecting >= threshold else threshold
    wrong = (scores >= cut) & (scores > 0)
    left_open = judged & outside.any(axis=0) & (not_cleared.sum(axis=0) >= voters / 2)
    return Tally(
        scores=scores.tolist(),
        wrong=runs(text, wrong),
        outside=runs_with_words(text, left_open),
        unjudged=runs_with_words(text, ~judged),
        objecting=round(objecting, _SCORE_DIGITS),
    )
