"""From token probabilities to character scores, and from those to runs of whole words."""

import re
from collections.abc import Sequence

import numpy as np

from lqc_guard.runtime.arrays import Floats
from lqc_guard.text import Range, words
from lqc_guard.verify.claims import ADDED, Claim
from lqc_guard.verify.reader import Judged

_SYMBOL_BEFORE = re.compile(r"(?:(?<!\w)[-−+])?[$€£¥₹]?$")
_LONGEST_SYMBOL_BEFORE = len("-$")
_SYMBOL_AFTER = re.compile(r"%|°[CF]?| ?[€₽]|")
_NEVER_ZERO = 1e-9


def character_scores(judged: Judged) -> Floats:
    """For the claim's text. A word has one score, and what lies between two tokens takes the lower one's."""
    text, probabilities = judged.case.claim.text, judged.judgement.tokens
    scores = np.zeros(len(text), np.float32)
    covered, previous = 0, probabilities[0]
    for (start, end), probability in zip(judged.ranges, probabilities):
        scores[covered:start] = min(previous, probability)
        scores[start:end] = probability
        covered, previous = max(covered, end), probability
    scores[covered:] = previous
    for start, end in words(text):
        scores[start:end] = scores[start:end].mean()
    scores[np.array(judged.case.claim.positions) == ADDED] = 0
    return scores


def _best_cut(scores: Floats) -> float:
    """The score from which marking characters has the best expected IoU."""
    ranked = np.sort(scores)[::-1].astype(np.float64)
    # For each number of characters that could be marked, best first:
    marked = np.arange(1, len(ranked) + 1)
    intersection = ranked.cumsum()
    union = marked + intersection[-1] - intersection
    return float(ranked[np.argmax(intersection / (union + _NEVER_ZERO))])


def _own_words(claim: Claim) -> list[Range]:
    return [(start, end) for start, end in words(claim.text) if claim.positions[start] != ADDED]


def _is_unbroken(claim: Claim, start: int, end: int) -> bool:
    """Whether no markup stands within this part of the claim."""
    positions = claim.positions[start:end]
    return ADDED not in positions and positions[-1] - positions[0] == end - start - 1


def _with_symbols(claim: Claim, start: int, end: int) -> Range:
    """A marked number takes its sign and its currency or percent sign along."""
    text = claim.text
    earliest = max(0, start - _LONGEST_SYMBOL_BEFORE)
    before = _SYMBOL_BEFORE.search(text, earliest, start) if text[start].isdigit() else None
    after = _SYMBOL_AFTER.match(text, end) if text[end - 1].isdigit() else None
    wider_start = before.start() if before else start
    wider_end = after.end() if after else end
    return (wider_start, wider_end) if _is_unbroken(claim, wider_start, wider_end) else (start, end)


def _runs_from(claim: Claim, scores: Floats, cut: float) -> list[Range]:
    """The ranges of the claim's text whose words score `cut` or more."""
    runs: list[Range] = []
    follows_a_marked_word = False
    for start, end in _own_words(claim):
        is_marked = bool(scores[start] >= cut)
        if is_marked and follows_a_marked_word and _is_unbroken(claim, runs[-1][1] - 1, start + 1):
            runs[-1] = runs[-1][0], end
        elif is_marked:
            runs.append((start, end))
        follows_a_marked_word = is_marked
    return [_with_symbols(claim, start, end) for start, end in runs]


def likeliest_runs(claims: Sequence[Claim], scores: Sequence[Floats]) -> list[list[Range]]:
    """For each claim, the words to mark, given that something is wrong among them all. There is always one."""
    highest = max(float(own[start]) for claim, own in zip(claims, scores) for start, _ in _own_words(claim))
    cut = min(_best_cut(np.concatenate(scores)), highest)
    return [_runs_from(claim, own, cut) for claim, own in zip(claims, scores)]
