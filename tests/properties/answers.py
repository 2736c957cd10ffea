"""Answers in Markdown, and judges' replies about them."""

import json
import re
from itertools import pairwise

from lqc_guard.conversation.reasoning import answer_start
from lqc_guard.results import Span, Verification
from lqc_guard.text import words
from lqc_guard.verify.claims import ADDED, read_claims
from lqc_guard.verify.judge.replies import read_reply
from lqc_guard.verify.markdown import PARSER
from lqc_guard.verify.pieces import read_pieces
from lqc_guard.verify.redaction import Redaction
from tests.properties.parser import TRACER, of_text

_ANSWERS = [
    'The **kiwi** mill opened in `1902` [1]. See [the kiwi map](https://example.org/a "A map"). It rose.',
    "# Mills\n\n**Steps:**\n1. Open the kiwi\n   - *Shut* it.[2]\n\n> A kiwi fell.\n> 東京。",
    "Fees:\n\n| Mill | Fee |\n|:--|--:|\n| Upper kiwi | 3 |\n| a\\|b | ![kiwi](c) | spare |\n\n```sh\nkiwi\n```",
]
_MARKDOWN = [
    *("- ", "1. ", "1950.", "# ", "> ", "\n", "\n\n", "\r\n", "\r", "\t", " ", "\u00a0", "\0", "\\", "&amp;"),
    *("*", "**", "_", "`", "```", "|", "\n|---|\n", "[", "](", ")", "[2]", "[a](b)", "![", "<", ">", "https://a.b/"),
    *("It rose.", "7", "東京。", "【4:0†a】", "</think>"),
]
_UNJUDGED_HTML = re.compile(r"<thead>.*?</thead>|<(?!img)[^>]*>|<img src=\"[^\"]*\"|title=\"[^\"]*\"", re.DOTALL)


def _are_in_order(ranges, length):
    edges = [0, *(edge for start, end in ranges for edge in (start, end)), length]
    return all(before <= after for before, after in pairwise(edges))


@of_text(_ANSWERS, _MARKDOWN)
def claims(answer):
    """Each character of a claim is where it says, and each word that a reader sees is in a claim or known as unread."""
    found = read_claims(answer)
    positions = []
    for claim in found.claims:
        own = [(character, at) for character, at in zip(claim.text, claim.positions, strict=True) if at != ADDED]
        assert all(answer[at] in (character, "\0") or character.isspace() for character, at in own)
        assert any(claim.positions[start] != ADDED for start, _ in words(claim.text))
        positions += [at for _, at in own]
    assert positions == sorted(set(positions))

    accounted = {*positions, *(at for start, end in found.unread + found.links for at in range(start, end))}
    kept = "".join(answer[at] for at in sorted(accounted))
    shown = _UNJUDGED_HTML.sub(" ", PARSER.render(answer))
    names_a_source = "†" in answer or ("[" in answer and "source" in answer.lower())
    assert names_a_source or kept.count(TRACER) >= shown.count(TRACER)


@of_text(_ANSWERS, _MARKDOWN)
def redaction(reply):
    """Pieces hold each claim once. A flagged word is not delivered, and the verdict's offsets fit what is."""
    start = answer_start(reply)
    answer = reply[start:]
    found = read_claims(answer)
    pieces = read_pieces(answer, found)
    assert _are_in_order([(piece.start, piece.end) for piece in pieces], len(answer))
    assert [claim for piece in pieces for claim in piece.claims] == found.claims
    assert all(piece.start <= claim.start and claim.end <= piece.end for piece in pieces for claim in piece.claims)

    def span(first, last, kind=None):
        return Span(start=start + first, end=start + last, text=answer[first:last], score=1, kind=kind)

    flagged = [span(*word.span(), "unsupported") for word in re.finditer(TRACER, answer)]
    held = [span(claim.start, claim.end) for claim in found.claims]
    verdict = Verification(status="flagged", spans=flagged, supported=held, scores=[0.5] * len(reply))
    delivered, verdict = Redaction().finish(reply, verdict)
    assert TRACER not in delivered
    assert len(verdict.scores) == len(delivered)
    assert all(delivered[one.start : one.end] == one.text for one in verdict.spans + verdict.supported)
    assert _are_in_order([(one.start, one.end) for one in verdict.spans], len(delivered))


_BETWEEN = "§"
_JUDGED = "The kiwi mill in Köln opened in 1902, and cost $1.5 million."
_REPLIES = [
    "The kiwi mill in Koln opened in [HAL]1902[/HAL] [contradicted: 1899], and [OUTSIDE]cost $1.5 million.",
    '<think>Hm.</think>```json\n{"spans": [{"text": "opend in 1902", "prob": 0.7, "before": "Köln", "start": 3}]}```',
    "- kiwi mill … million\n- 1902",
    "mill|Bonn",
]
_MARKS = [
    "[HAL]",
    "[/HAL]",
    "[OUTSIDE]",
    "[CANNOT_JUDGE]",
    "|",
    '["',
    '"]',
    "[]",
    "\n",
    " ",
    "ß",
    "İ",
    "ﬁ",
    "東",
    "1.5",
]


@of_text([f"{_JUDGED}{_BETWEEN}{reply}" for reply in _REPLIES], [*_MARKS, _BETWEEN, "e\u0301", "\\ud800"])
def judge_replies(text):
    """Marks lie in the answer and cut no word. Any part of the answer is found when it is quoted."""
    answer, _, reply = text.partition(_BETWEEN)
    within_words = {at for start, end in words(answer) for at in range(start + 1, end)}
    for echo_expected in (True, False):
        read = read_reply(reply, answer, echo_expected=echo_expected)
        assert _are_in_order([read.covered], len(answer))
        for quote, fit, ranges in read.placements:
            assert (fit == "refused") == (not ranges)
            assert 0 < quote.probability <= 1
            assert all(0 <= start < end <= len(answer) and not {start, end} & within_words for start, end in ranges)

    if TRACER in answer and "[" not in answer:
        [placed] = read_reply(json.dumps([TRACER]), answer, echo_expected=False).placements
        assert placed.ranges
