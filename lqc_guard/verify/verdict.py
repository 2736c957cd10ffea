"""From the judgements of an answer's claims to its verdict."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from lqc_guard.results import Span, Verification
from lqc_guard.runtime.arrays import Floats, shifted
from lqc_guard.text import QUESTION_MARKS, Range
from lqc_guard.verify.claims import ADDED, Claims
from lqc_guard.verify.context import Context
from lqc_guard.verify.explanations import explain
from lqc_guard.verify.marking import character_scores, likeliest_runs
from lqc_guard.verify.protocol import DEFAULT_STRICTNESS
from lqc_guard.verify.reader import Judged
from lqc_guard.verify.references import dangling_citations, unknown_links

STRICTNESS_LOGITS = 6.0
_LIKELY = 0.5
_CLAIM_FREE_FROM = 0.8  # High, because a claim taken for chat would read as clean.

_EMPTY = "The answer has no text."
_NO_CLAIM = "The answer makes no factual claim."
_NO_EVIDENCE = "There was no evidence to check against; pass evidence, or give the guard a retriever."
_FLAGGED = "The evidence contradicts the marked text, or does not support it."
_OPEN = "The evidence does not settle the unchecked text; pass evidence that does."
_UNREAD = "Code, and links that the evidence does not give, are not checked."


def _makes_claim(judged: Judged) -> bool:
    asks = judged.case.claim.text.endswith(QUESTION_MARKS)
    return judged.judgement.claim_free < (_LIKELY if asks else _CLAIM_FREE_FROM)


def doubt(judged: Judged) -> float:
    """The probability that the claim is wrong, on a scale where its model's threshold is one half."""
    if not _makes_claim(judged) or judged.judgement.outside > _LIKELY or judged.case.claim.form == "heading":
        return 0.0
    return shifted(judged.judgement.wrong, judged.threshold)


def flagging_from(strictness: float) -> float:
    """The doubt from which an answer is flagged."""
    return float(1 / (1 + np.exp((strictness - DEFAULT_STRICTNESS) * STRICTNESS_LOGITS)))


def with_one_topic(judged: Sequence[Judged]) -> list[Judged]:
    """Each claim's `outside` replaced by the mean over the claims so far."""
    claims = [one for one in judged if _makes_claim(one)]
    means = np.cumsum([one.judgement.outside for one in claims]) / np.arange(1, len(claims) + 1)
    return [replace(one, judgement=one.judgement._replace(outside=float(mean))) for one, mean in zip(claims, means)]


def _is_open(judged: Judged) -> bool:
    """Not flagged, yet not shown to hold either."""
    is_doubtful = shifted(judged.judgement.wrong, judged.threshold) > judged.config.doubtful_from
    return is_doubtful or judged.judgement.outside > judged.config.outside_from


def _is_further_error(judged: Judged, errors: Sequence[Span]) -> bool:
    """The threshold keeps right answers from being flagged, so past the first error the likelier side wins.

    A claim that is read after a lead with an error in it may only have taken the blame for that.
    """
    if not errors or any(error.text in judged.case.claim.lead for error in errors):
        return False
    return doubt(judged) > 0 and judged.judgement.wrong > _LIKELY


def _span(answer: str, at: Range, score: float) -> Span:
    return Span(start=at[0], end=at[1], text=answer[slice(*at)], score=round(score, 4))


def _marked(answer: str, judged: Judged, scores: Floats) -> Iterator[Span]:
    claim = judged.case.claim
    for run in likeliest_runs([claim], [scores])[0]:
        why = explain(judged.context, judged.case, run)
        is_contradicted = why.entry and (why.is_exact or judged.judgement.contradicted > _LIKELY)
        found = {
            "kind": "contradicted" if is_contradicted else "unsupported",
            "explanation": why.text if is_contradicted else None,
            "evidence": why.entry.as_passage() if why.entry else None,
        }
        if at := claim.located(*run):
            yield _span(answer, at, doubt(judged)).model_copy(update=found)


def _with_source(answer: str, judged: Judged) -> Span:
    claim = judged.case.claim
    return _span(answer, (claim.start, claim.end), doubt(judged)).model_copy(update={"evidence": judged.source})


def _answer_scores(answer: str, judged: Sequence[Judged], scores: Sequence[Floats]) -> list[float]:
    placed = np.zeros(len(answer))
    for one, own in zip(judged, scores):
        positions = np.array(one.case.claim.positions)
        placed[positions[positions != ADDED]] = own[positions != ADDED]
    listed: list[float] = placed.round(4).tolist()
    return listed


def _disjoint(answer: str, spans: Iterable[Span], taken: Sequence[Span] = ()) -> list[Span]:
    """In order, without what an earlier span or a taken one covers."""
    free = np.ones(len(answer) + 1, np.int8)
    for span in taken:
        free[span.start : span.end] = 0
    found = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        edges = np.flatnonzero(np.diff(free[span.start : span.end], prepend=0, append=0)) + span.start
        found += [_span(answer, (start, end), span.score) for start, end in edges.reshape(-1, 2).tolist()]
        free[span.start : span.end] = 0
    return [span for span in found if span.text.strip()]


def _without_evidence(answer: str, judged: Sequence[Judged], scores: Sequence[Floats]) -> list[Span]:
    """The words that most deserve a check, as in the Mu-SHROOM paper."""
    claims = [one.case.claim for one in judged]
    return [
        _span(answer, at, float(own[slice(*run)].max()))
        for claim, own, runs in zip(claims, scores, likeliest_runs(claims, scores))
        for run in runs
        if (at := claim.located(*run))
    ]


def conclude(
    answer: str, claims: Claims, context: Context, judged: Sequence[Judged], strictness: float = DEFAULT_STRICTNESS
) -> Verification:
    """Whether a claim is flagged, and which of its words, never depends on a later claim."""
    judged = [one for one in judged if _makes_claim(one)]
    scores = [character_scores(one) for one in judged]
    by_character = _answer_scores(answer, judged, scores)
    if not answer.strip():
        return Verification(status="unverified", reason=_EMPTY, scores=by_character)
    unread = [_span(answer, at, 0) for at in claims.unread + unknown_links(answer, claims, context.index)]
    if judged and not context.index:
        unchecked = _disjoint(answer, _without_evidence(answer, judged, scores) + unread)
        return Verification(status="unverified", reason=_NO_EVIDENCE, unchecked=unchecked, scores=by_character)
    spans: list[Span] = []
    left_open: list[Span] = []
    supported: list[Span] = []
    for one, own in zip(judged, scores):
        if doubt(one) >= flagging_from(strictness) or _is_further_error(one, spans):
            spans += _marked(answer, one, own)
        elif _is_open(one):
            left_open.append(_span(answer, (one.case.claim.start, one.case.claim.end), doubt(one)))
        elif one.case.claim.form != "heading":
            supported.append(_with_source(answer, one))
    checked = [one for one in judged if one.judgement.outside <= _LIKELY]
    # A mark in a claim from outside the evidence may cite something else.
    checked_from = checked[0].case.claim.start if checked else len(answer)
    dangling = [span for span in dangling_citations(answer, claims, context.index) if span.start >= checked_from]
    spans = sorted(spans + dangling, key=lambda span: span.start)
    unchecked = _disjoint(answer, left_open + unread, taken=spans)
    score = round(max(*map(doubt, checked), bool(dangling)), 4) if checked else None
    verification = partial(
        Verification, score=score, spans=spans, unchecked=unchecked, supported=supported, scores=by_character
    )
    if spans:
        return verification(status="flagged", reason=_FLAGGED)
    if not unchecked:
        return verification(status="supported", reason=None if judged else _NO_CLAIM)
    held = len(judged) - len(left_open)
    reasons = [f"{held} of {len(judged)} statements held." if held else "", _OPEN if left_open else _UNREAD]
    return verification(status="unverified", reason=" ".join(filter(None, reasons)))
