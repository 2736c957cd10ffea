"""Cuts an answer into the pieces that can be shown or removed on their own, leaving its Markdown valid."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from lqc_guard.text import Range, trimmed
from lqc_guard.verify.claims import Claim, Claims
from lqc_guard.verify.markdown import literal_text

_LONGEST_OPEN_MARKUP = 1000
"""Characters after which an opening mark is taken to be plain text."""
_BLOCK_MARKERS = re.compile(r"(?:[\s>]|(?:[-+*]|\d{1,9}[.)]|#{1,6})\s)*")
_SPACE = re.compile(r"\s+")
_SENTENCE_END = re.compile(r"[.!?؟。！？।][\"'”’)*」』）]{0,4}$")
_OPEN_MARKUP = re.compile(r"`|\]\(|\*\w|(?<![\w*])[*_]{1,3}[^\s*_]")


class Piece(NamedTuple):
    """A table row, or a sentence with its markup and citation marks. Markup that spans sentences joins them."""

    start: int
    end: int
    claims: Sequence[Claim]
    is_row: bool = False


def ends_sentence(claim: Claim) -> bool:
    return bool(_SENTENCE_END.search(claim.text))


def is_closed(markdown: str) -> bool:
    """Whether no emphasis, code or link is left open, which later text could close."""
    text = literal_text(markdown)
    return not _OPEN_MARKUP.search(text) and text.count("[") <= text.count("]")


def read_pieces(answer: str, claims: Claims) -> list[Piece]:
    """In order. List numbers, quotation and heading marks, and code lie outside them."""
    pieces: list[Piece] = []
    remaining = deque(claims.claims)
    for block in claims.blocks:
        own = []
        while remaining and remaining[0].start < block.end:
            own.append(remaining.popleft())
        first_word = own[0].start if own else trimmed(answer, block.start, block.end)[1]
        line_start = max(block.start, answer.rfind("\n", block.start, first_word) + 1)
        markers = _BLOCK_MARKERS.match(answer, line_start, first_word)
        start, end = trimmed(answer, markers.end() if markers else line_start, block.end)
        if block.is_row:
            pieces.append(Piece(start, end, own, is_row=True))
        elif own:
            pieces += _sentences(answer, start, end, own)
    return pieces


def _sentences(answer: str, start: int, end: int, claims: Sequence[Claim]) -> Iterator[Piece]:
    first = 0
    for number, (claim, following) in enumerate(pairwise(claims), 1):
        for cut, resume in _places_to_cut(answer, claim, following):
            if cut - start > _LONGEST_OPEN_MARKUP or is_closed(answer[start:cut]):
                yield Piece(start, cut, claims[first:number])
                start, first = resume, number
                break
    if (line_end := answer.find("\n", claims[-1].end, end)) >= 0 and is_closed(answer[start:line_end]):
        _, end = trimmed(answer, start, line_end)  # What follows has no words, and may yet become a list's marker.
    yield Piece(start, end, claims[first:])


def _places_to_cut(answer: str, claim: Claim, following: Claim) -> list[Range]:
    """Where one piece could end and the next begin."""
    gap = claim.end, following.start
    if (line_end := answer.find("\n", *gap)) >= 0:
        next_line = answer[answer.rfind("\n", *gap) : following.start]
        return [(trimmed(answer, claim.start, line_end)[1], following.start - len(next_line.lstrip("\n\t >")))]
    if not ends_sentence(claim):  # A long sentence is several claims, whose bounds move as it grows.
        return []
    if spaces := list(_SPACE.finditer(answer, *gap)):
        return [spaces[-1].span()]
    return [(following.start, following.start), (claim.end, claim.end)]
