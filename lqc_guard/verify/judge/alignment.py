"""Finds, in an answer, the text that a judge quoted or marked. Judges copy inexactly, and invent quotes."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import regex
from rapidfuzz import fuzz
from rapidfuzz.distance import Indel

from lqc_guard.results import SpanKind
from lqc_guard.terms import folded
from lqc_guard.text import Range, words

QuoteKind = Literal[SpanKind, "outside"]

# What a copy must keep: letters, digits, currency signs, and the punctuation that changes a number.
_SIGNIFICANT = regex.compile(r"[\p{L}\p{N}\p{M}\p{Sc}%]|(?<=\d)\.(?=\d)|(?<!\w)[-−](?=\d)")
_SIGN = regex.compile(r"[^\w\s.,。\p{Pd}]|_")
_QUOTE_MARK = regex.compile(r"\p{Quotation_Mark}")
_NUMBER = re.compile(r"\d+")
_GAP = re.compile(r"\.{3}|…|[,;:]\s|[，、；：()（）\n]")
_FUZZY_FROM = 80
_SHORTEST_FUZZY = 4
_SHORTEST_ANCHOR = 3
_LEAST_STITCHED = 0.75
_LEAST_ECHOED = 0.6


@dataclass(frozen=True)
class Quote:
    text: str
    probability: float = 1.0
    before: str = ""
    """The words that precede it, which tell repeats apart."""
    near: int | None = None
    """Where the judge believes that it starts. Models count badly, so this too only tells repeats apart."""
    kind: QuoteKind | None = None
    """What the judge finds it to be, if it says."""
    explanation: str | None = None


class Placement(NamedTuple):
    quote: Quote
    fit: Literal["exact", "fuzzy", "refused"]
    ranges: list[Range]


class _Skeleton:
    """A text without case, accents, spacing and punctuation, and the way back to its offsets."""

    def __init__(self, text: str) -> None:
        kept = [(c, match.start()) for match in _SIGNIFICANT.finditer(text) for c in folded(match[0]) if c != " "]
        self.text = "".join(c for c, _ in kept)
        self.origins = [at for _, at in kept]

    def source(self, start: int, end: int) -> Range:
        return self.origins[start], self.origins[end - 1] + 1


def _signs(text: str) -> Counter[str]:
    return Counter(_SIGN.findall(_QUOTE_MARK.sub('"', text)))


def _occurrences(part: str, text: str) -> Iterator[Range]:
    at = text.find(part) if part else -1
    while at >= 0:
        yield at, at + len(part)
        at = text.find(part, at + 1)


def _anchors(copy: str, original: str) -> list[tuple[int, int, int]]:
    """Shared runs as (start in copy, start in original, length), without the chance matches at either end."""
    runs = [(run.a, run.b, run.size) for run in Indel.opcodes(copy, original).as_matching_blocks() if run.size]
    firm = [row for row, (_, _, size) in enumerate(runs) if size >= min(_SHORTEST_ANCHOR, len(original))]
    return runs[firm[0] : firm[-1] + 1] if firm else []


class Aligner:
    """Places quotes and echoes in one answer. Ranges are never empty, and never cut a word."""

    def __init__(self, answer: str) -> None:
        self._answer, self._skeleton, self._words = answer, _Skeleton(answer), words(answer)

    def is_copy(self, text: str) -> bool:
        """Whether the text is the answer and no more: a changed letter may be a correction, an added sign a mark."""
        return _Skeleton(text).text == self._skeleton.text and _signs(text) <= _signs(self._answer)

    def holds(self, text: str) -> bool:
        return bool(self._literal(text))

    def place_quotes(self, quotes: Sequence[Quote]) -> list[Placement]:
        placements, cursor = [], 0
        taken: set[Range] = set()
        for quote in quotes:
            if candidates := self._literal(quote.text):
                ranges = [self._choose(candidates, quote, cursor, taken)]
            else:
                ranges = self._similar(quote.text) or self._stitched(quote.text, cursor)
            exact = any(quote.text.strip() in self._answer[start:end] for start, end in ranges)
            placements.append(Placement(quote, "exact" if exact else "fuzzy" if ranges else "refused", ranges))
            taken.update(ranges)
            cursor = ranges[-1][1] if ranges else cursor
        return placements

    def place_echo(self, echo: str, marks: Mapping[Range, Quote]) -> tuple[list[Placement], Range]:
        """Carry the marked ranges of a copy over to the answer. Also returns the part that the copy covers."""
        copy = _Skeleton(echo)
        runs = _anchors(copy.text, self._skeleton.text)
        if not runs or sum(size for _, _, size in runs) < _LEAST_ECHOED * (runs[-1][1] + runs[-1][2] - runs[0][1]):
            # Too little is shared for positions to mean anything, but the marked words may still be quotes.
            return self.place_quotes(list(marks.values())), (0, 0)
        placements = []
        for (start, end), quote in marks.items():
            first, last = bisect_left(copy.origins, start), bisect_left(copy.origins, end)
            if (found := self._counterpart(runs, first, last)) is None:
                placements += self.place_quotes([quote])
                continue
            same = [(a, b) for a, b in self._exact(quote.text) if a <= found[0] and found[1] <= b]
            placements.append(Placement(quote, "exact" if same else "fuzzy", [self._whole_words(*(*same, found)[0])]))
        return placements, self._whole_words(*self._skeleton.source(runs[0][1], runs[-1][1] + runs[-1][2]))

    def _counterpart(self, runs: Sequence[tuple[int, int, int]], start: int, end: int) -> Range | None:
        """What stands in the answer where `start:end` stands in the copy, even if the judge rewrote it."""
        inside = [
            (b + max(start - a, 0), b + min(end - a, size)) for a, b, size in runs if a < end and start < a + size
        ]
        if 2 * sum(b - a for a, b in inside) > end - start:
            first, last = inside[0][0], inside[-1][1]
        else:
            first = max((b + min(start - a, size) for a, b, size in runs if a < start), default=0)
            last = min((b + max(end - a, 0) for a, b, size in runs if end < a + size), default=len(self._skeleton.text))
            if last - first > 3 * (end - start):
                return None
        return self._skeleton.source(first, last) if first < last else None

    def _whole_words(self, start: int, end: int) -> Range:
        def around(at: int) -> Range:
            row = bisect_right(self._words, at, key=lambda word: word[0]) - 1
            return self._words[row] if row >= 0 and at < self._words[row][1] else (at, at + 1)

        return around(start)[0], around(end - 1)[1]

    def _exact(self, text: str) -> list[Range]:
        return list(_occurrences(text.strip(), self._answer))

    def _literal(self, text: str) -> list[Range]:
        """The best kind of occurrence that there is: whole words before parts of words, exact before respelled."""
        exact, bare = self._exact(text), _Skeleton(text).text
        respelled = [self._skeleton.source(*at) for at in _occurrences(bare, self._skeleton.text)]
        for candidates in (exact, respelled):
            if whole := [at for at in candidates if self._is_whole(*at)]:
                return [self._whole_words(*at) for at in whole]
        # Letters that are short of a word, or gathered from two, match by chance.
        inside = [(a, b) for a, b in respelled if len(bare) >= _SHORTEST_FUZZY and len(words(self._answer[a:b])) == 1]
        return [self._whole_words(*at) for at in exact or inside]

    def _is_whole(self, start: int, end: int) -> bool:
        first, last = self._whole_words(start, end)
        return not _Skeleton(self._answer[first:start] + self._answer[end:last]).text

    def _choose(self, candidates: Sequence[Range], quote: Quote, cursor: int, taken: set[Range]) -> Range:
        """Among repeats, follow the judge's hints, and else take the next that is free: judges quote in order."""
        before = _Skeleton(quote.before).text

        def rank(at: Range) -> tuple[float, bool, int]:
            stop = bisect_left(self._skeleton.origins, at[0])
            likeness = fuzz.ratio(before, self._skeleton.text[max(stop - len(before), 0) : stop])
            return -likeness, at in taken, at[0] < cursor if quote.near is None else abs(at[0] - quote.near)

        return min(candidates, key=rank)

    def _similar(self, text: str) -> list[Range]:
        bare, whole = _Skeleton(text).text, self._skeleton.text
        if not _SHORTEST_FUZZY <= len(bare) <= 2 * len(whole):
            return []
        # That window is as long as the quote; the text that was meant may be longer or shorter.
        window = fuzz.partial_ratio_alignment(bare, whole)
        if window is None:
            return []
        slack = len(bare) // 3
        options = []
        for start, end in (
            (window.dest_start, window.dest_end),
            (max(window.dest_start - slack, 0), window.dest_end + slack),
        ):
            if runs := _anchors(bare, whole[start:end]):
                found = self._whole_words(*self._skeleton.source(start + runs[0][1], start + sum(runs[-1][1:])))
                options.append((fuzz.ratio(bare, _Skeleton(self._answer[slice(*found)]).text), found))
        score, (start, end) = max(options, default=(0, (0, 0)))
        # A quote with another number in it is another claim, however alike the rest.
        numbers = set(_NUMBER.findall(text)) <= set(_NUMBER.findall(self._answer[start:end]))
        return [(start, end)] if score >= _FUZZY_FROM and numbers else []

    def _stitched(self, text: str, cursor: int) -> list[Range]:
        """A quote that joins pieces of the answer, as with an ellipsis or the items of a list."""
        pieces = [piece for piece in _GAP.split(text) if _Skeleton(piece).text]
        ranges, found = [], 0
        for piece in pieces if len(pieces) > 1 else ():
            if candidates := self._literal(piece) or self._similar(piece):
                ranges.append(self._choose(candidates, Quote(piece), cursor, set()))
                cursor, found = ranges[-1][1], found + len(piece)
        return ranges if found >= _LEAST_STITCHED * sum(map(len, pieces)) else []
