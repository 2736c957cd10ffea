"""From token probabilities to character scores, and from those to spans of whole words."""

from collections.abc import Sequence

import numpy as np

from lqc_guard.results import Passage, Span
from lqc_guard.runtime.arrays import Floats
from lqc_guard.text import Range, words
from lqc_guard.verify.reader import Sentence


def _words_of(answer: str, sentence: Sentence) -> list[Range]:
    start, end = sentence.range
    return [(start + a, start + b) for a, b in words(answer[start:end])]


def character_scores(answer: str, sentences: Sequence[Sentence], tokens: Sequence[Floats]) -> Floats:
    """A word has one score, the mean over its characters. What lies between two tokens takes the lower one's."""
    scores = np.zeros(len(answer), np.float32)
    for sentence, probabilities in zip(sentences, tokens):
        covered, previous = sentence.range[0], probabilities[0]
        for (start, end), probability in zip(sentence.token_ranges, probabilities):
            scores[covered:start] = min(previous, probability)
            scores[start:end] = probability
            covered, previous = max(covered, end), probability
        scores[covered : sentence.range[1]] = previous
        for start, end in _words_of(answer, sentence):
            scores[start:end] = scores[start:end].mean()
    return scores


def best_cut(scores: Floats) -> float:
    """The score from which marking characters has the best expected IoU, given that something is wrong."""
    ranked = np.sort(scores)[::-1].astype(np.float64)
    hit = ranked.cumsum()
    return float(ranked[np.argmax(hit / (np.arange(1, len(ranked) + 1) + hit[-1] - hit + 1e-9))])


def marked_spans(
    answer: str, sentences: Sequence[Sentence], scores: Floats, must_mark: Sequence[bool], evidence: Sequence[Passage]
) -> list[Span]:
    """Runs of words from the best cut up, and at least the likeliest word of each sentence that `must_mark` names."""
    cut = best_cut(scores)
    spans = []
    for sentence, must in zip(sentences, must_mark):
        ranges = _words_of(answer, sentence)
        own_cut = min(cut, max((float(scores[start]) for start, _ in ranges), default=cut)) if must else cut
        runs: list[Range] = []
        joined = False
        for start, end in ranges:
            if marked := bool(scores[start] >= own_cut):
                runs.append((runs.pop()[0] if joined else start, end))
            joined = marked
        chosen = sentence.selection
        passage = evidence[chosen.passage].model_copy(update={"text": chosen.excerpt}) if chosen else None
        spans += [
            Span(start=a, end=b, text=answer[a:b], score=round(float(scores[a:b].max()), 4), evidence=passage)
            for a, b in runs
        ]
    return spans
