"""From the votes on each part of an answer to its verdict."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from lqc_guard.results import Passage, Span, SpanKind, Status, Verification
from lqc_guard.text import Range, overlap, sentences
from lqc_guard.verify.claims import Claims
from lqc_guard.verify.judge.alignment import Quote
from lqc_guard.verify.judge.grounds import Grounds
from lqc_guard.verify.judge.judge_prompt import Basis
from lqc_guard.verify.judge.replies import Reply
from lqc_guard.verify.judge.voting import Mask, Tally, runs, runs_with_words

_LONGEST_SENTENCE = 320
_FLAGGED = {
    Basis.KNOWLEDGE: "There was no evidence; from its own knowledge, the judge holds the marked text to be false.",
    Basis.CONVERSATION: "The judge holds the marked text to be wrong, from the conversation or its own knowledge.",
    Basis.SOURCES: "The judge found that the evidence contradicts the marked text, or does not support it.",
}
_NOTHING_FALSE = "There was no evidence; from its own knowledge, the judge found nothing false."
_HELD_FALSE = "The judge holds this to be false, from its own knowledge."
_OUTSIDE = "The evidence does not cover the unchecked text; pass evidence that does."
_UNREAD = "Code is not checked."


class JudgedPart(NamedTuple):
    """Offsets in `replies` and `tally` count from `start`."""

    start: int
    text: str
    evidence: Sequence[Passage]
    replies: Sequence[Reply]
    tally: Tally
    trouble: str | None
    """Why some of the text is unjudged, if any is."""

    def in_answer(self, ranges: Iterable[Range]) -> list[Range]:
        return [(self.start + start, self.start + end) for start, end in ranges]


def conclude(answer: str, claims: Claims, parts: Sequence[JudgedPart], basis: Basis) -> Verification:
    scores = [0.0] * len(answer)
    for part in parts:
        scores[part.start : part.start + len(part.text)] = part.tally.scores
    spans = [span for part in parts for span in _marked_spans(part, basis)]
    left_open = [at for part in parts for at in part.in_answer(part.tally.outside + part.tally.unjudged)]
    unmarked = ~_mask(answer, ((span.start, span.end) for span in spans))
    unread = _mask(answer, claims.unread) & unmarked
    unsettled = _mask(answer, left_open) & unmarked
    unchecked = [
        Span(start=start, end=end, text=answer[start:end], score=max(scores[start:end]))
        for start, end in runs(answer, unread | _mask(answer, runs_with_words(answer, unsettled)))
    ]
    settled = sum(not unsettled[claim.start : claim.end].any() for claim in claims.claims)
    trouble = next((part.trouble for part in parts if part.trouble), None)
    status: Status
    if spans:
        status, reasons = "flagged", [_FLAGGED[basis], trouble]
    elif unchecked:
        count = f"The judge passed {settled} of {len(claims.claims)} statements." if settled else None
        cause = _OUTSIDE if left_open else _UNREAD
        status, reasons = "unverified", [count, trouble or cause]
    else:
        status, reasons = "supported", [_NOTHING_FALSE if basis is Basis.KNOWLEDGE else None]
    checked_against_evidence = basis is not Basis.KNOWLEDGE and (spans or settled)
    return Verification(
        status=status,
        reason=" ".join(filter(None, reasons)) or None,
        score=max(part.tally.objecting for part in parts) if checked_against_evidence else None,
        spans=spans,
        unchecked=unchecked,
        scores=scores,
    )


def _mask(text: str, ranges: Iterable[Range]) -> Mask:
    mask = np.zeros(len(text), bool)
    for start, end in ranges:
        mask[start:end] = True
    return mask


def _marked_spans(part: JudgedPart, basis: Basis) -> Iterator[Span]:
    if not part.tally.wrong:
        return
    grounds, own_sentences = Grounds(part.evidence), sentences(part.text, _LONGEST_SENTENCE)
    for start, end in part.tally.wrong:
        text = part.text[start:end]
        kind, explanation = _finding(_objections(part, (start, end)), basis)
        context = [part.text[slice(*at)] for at in own_sentences if overlap(at, (start, end))]
        yield Span(
            start=part.start + start,
            end=part.start + end,
            text=text,
            score=max(part.tally.scores[start:end]),
            kind=kind,
            explanation=explanation,
            evidence=grounds.closest(text, " ".join([*context, explanation or ""])),
        )


def _objections(part: JudgedPart, at: Range) -> list[Quote]:
    placements = chain.from_iterable(reply.placements for reply in part.replies)
    here = (quote for quote, _, ranges in placements if any(overlap(at, marked) for marked in ranges))
    return [quote for quote in here if quote.kind != "outside"]


def _finding(objections: Sequence[Quote], basis: Basis) -> tuple[SpanKind, str | None]:
    """The kind, and a judge's explanation of it. "Contradicted" says more, so it takes evidence and a majority."""
    if basis is Basis.KNOWLEDGE:
        return "unsupported", _HELD_FALSE
    named = Counter(quote.kind for quote in objections)
    kind: SpanKind = "contradicted" if named["contradicted"] > named["unsupported"] else "unsupported"
    explanations = (quote.explanation for quote in objections if quote.kind in (kind, None))
    return kind, next(filter(None, explanations), None)
