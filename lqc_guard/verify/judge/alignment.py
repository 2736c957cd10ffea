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
Fit = Literal["exact", "fuzzy", "refused"]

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
_LONGEST_REWRITE = 3
"""How many times as long as a marked text that the judge rewrote its original may be."""
_LONGEST_INEXACT_QUOTE = 2
"""In lengths of the whole answer."""
_SLACK_SHARE = 3
"""The text that a quote means may reach further, on either side, by its length divided by this."""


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
    fit: Fit
    ranges: list[Range]


class _Skeleton:
    """A text without case, accents, spacing and punctuation, and the way back to its offsets."""

    def __init__(self, text: str) -> None:
        kept = [(c, match.start()) for match in _SIGNIFICANT.finditer(text) for c in folded(match[0]) if c != " "]
        self.text = "".join(c for c, _ in kept)
        self.origins = [at for _, at in kept]

    def source(self, start: int, end: int) -> Range:
        return self.origins[start], self.origins[end - 1] + 1

    def place(self, at: int) -> int:
        """How much of the skeleton comes before this offset of the source."""
        return bisect_left(self.origins, at)


class _Run(NamedTuple):
    """Characters that a copy shares with its original, and where they start in each."""

    in_copy: int
    in_original: int
    size: int

    @property
    def copy_end(self) -> int:
        return self.in_copy + self.size

    @property
    def original_end(self) -> int:
        return self.in_original + self.size

    def carried(self, at: int) -> int:
        """The place in the original for one in the copy, or else the run's nearer end."""
        return self.in_original + min(max(at - self.in_copy, 0), self.size)


def _signs(text: str) -> Counter[str]:
    return Counter(_SIGN.findall(_QUOTE_MARK.sub('"', text)))


def _occurrences(part: str, text: str) -> Iterator[Range]:
    at = text.find(part) if part else -1
    while at >= 0:
        yield at, at + len(part)
        at = text.find(part, at + 1)


def _anchors(copy: str, original: str) -> list[_Run]:
    """The shared runs, without the chance matches at either end."""
    blocks = Indel.opcodes(copy, original).as_matching_blocks()
    runs = [_Run(block.a, block.b, block.size) for block in blocks if block.size]
    firm = [row for row, run in enumerate(runs) if run.size >= min(_SHORTEST_ANCHOR, len(original))]
    return runs[firm[0] : firm[-1] + 1] if firm else []


def _reach(runs: Sequence[_Run]) -> Range:
    """In the original."""
    return runs[0].in_original, runs[-1].original_end


def _is_echo(runs: Sequence[_Run]) -> bool:
    """Whether enough is shared for positions to mean anything."""
    start, end = _reach(runs)
    return sum(run.size for run in runs) >= _LEAST_ECHOED * (end - start)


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
            placements.append(Placement(quote, self._fit(quote, ranges), ranges))
            taken.update(ranges)
            cursor = ranges[-1][1] if ranges else cursor
        return placements

    def _fit(self, quote: Quote, ranges: Sequence[Range]) -> Fit:
        if not ranges:
            return "refused"
        return "exact" if any(quote.text.strip() in self._answer[start:end] for start, end in ranges) else "fuzzy"

    def place_echo(self, echo: str, marks: Mapping[Range, Quote]) -> tuple[list[Placement], Range]:
        """Carry the marked ranges of a copy over to the answer. Also returns the part that the copy covers."""
        copy = _Skeleton(echo)
        runs = _anchors(copy.text, self._skeleton.text)
        if not runs or not _is_echo(runs):
            return self.place_quotes(list(marks.values())), (0, 0)  # The marked words may still be quotes.
        placements = []
        for (start, end), quote in marks.items():
            found = self._counterpart(runs, copy.place(start), copy.place(end))
            placements += [self._place_around(quote, *found)] if found else self.place_quotes([quote])
        return placements, self._whole_words(*self._skeleton.source(*_reach(runs)))

    def _place_around(self, quote: Quote, start: int, end: int) -> Placement:
        """The skeleton has no punctuation, which the quote brings back if it is exact."""
        text = quote.text.strip()
        at = self._answer.find(text, max(end - len(text), 0), start + len(text))
        if at < 0:
            return Placement(quote, "fuzzy", [self._whole_words(start, end)])
        return Placement(quote, "exact", [self._whole_words(at, at + len(text))])

    def _counterpart(self, runs: Sequence[_Run], start: int, end: int) -> Range | None:
        """What stands in the answer where `start:end` stands in the copy, even if the judge rewrote it."""
        inside = [run for run in runs if run.in_copy < end and start < run.copy_end]
        shared = sum(run.carried(end) - run.carried(start) for run in inside)
        if shared > (end - start) / 2:
            first, last = inside[0].carried(start), inside[-1].carried(end)
        else:
            first = max((run.carried(start) for run in runs if run.in_copy < start), default=0)
            last = min((run.carried(end) for run in runs if end < run.copy_end), default=len(self._skeleton.text))
            if last - first > _LONGEST_REWRITE * (end - start):
                return None
        return self._skeleton.source(first, last) if first < last else None

    def _whole_words(self, start: int, end: int) -> Range:
        def around(at: int) -> Range:
            row = bisect_right(self._words, at, key=lambda word: word[0]) - 1
            return self._words[row] if row >= 0 and at < self._words[row][1] else (at, at + 1)

        return around(start)[0], around(end - 1)[1]

    def _literal(self, text: str) -> list[Range]:
        """The best kind of occurrence that there is: whole words before parts of words, exact before respelled."""
        exact, bare = list(_occurrences(text.strip(), self._answer)), _Skeleton(text).text
        respelled = [self._skeleton.source(*at) for at in _occurrences(bare, self._skeleton.text)]
        for candidates in (exact, respelled):
            if whole := [at for at in candidates if self._is_whole(*at)]:
                return [self._whole_words(*at) for at in whole]
        # Letters that are short of a word, or gathered from two, match by chance.
        inside = [at for at in respelled if len(bare) >= _SHORTEST_FUZZY and self._count_words(*at) == 1]
        return [self._whole_words(*at) for at in exact or inside]

    def _count_words(self, start: int, end: int) -> int:
        """Those that the range touches."""
        ended_before = bisect_right(self._words, start, key=lambda word: word[1])
        return bisect_left(self._words, end, key=lambda word: word[0]) - ended_before

    def _is_whole(self, start: int, end: int) -> bool:
        first, last = self._whole_words(start, end)
        place = self._skeleton.place
        return (place(first), place(last)) == (place(start), place(end))

    def _choose(self, candidates: Sequence[Range], quote: Quote, cursor: int, taken: set[Range]) -> Range:
        """Among repeats, follow the judge's hints, and else take the next that is free: judges quote in order."""
        before = _Skeleton(quote.before).text

        def rank(at: Range) -> tuple[float, bool, int]:
            stop = self._skeleton.place(at[0])
            likeness = fuzz.ratio(before, self._skeleton.text[max(stop - len(before), 0) : stop])
            distance = int(at[0] < cursor) if quote.near is None else abs(at[0] - quote.near)
            return -likeness, at in taken, distance

        return min(candidates, key=rank)

    def _similar(self, text: str) -> list[Range]:
        score, (start, end) = max(self._likenesses(_Skeleton(text).text), default=(0, (0, 0)))
        # A quote with another number in it is another claim, however alike the rest.
        has_its_numbers = set(_NUMBER.findall(text)) <= set(_NUMBER.findall(self._answer[start:end]))
        return [(start, end)] if score >= _FUZZY_FROM and has_its_numbers else []

    def _likenesses(self, bare: str) -> Iterator[tuple[float, Range]]:
        """Of the likeliest window, which is as long as the quote's skeleton, and of a wider one."""
        whole = self._skeleton.text
        if not _SHORTEST_FUZZY <= len(bare) <= _LONGEST_INEXACT_QUOTE * len(whole):
            return
        if (window := fuzz.partial_ratio_alignment(bare, whole)) is None:
            return
        for slack in (0, len(bare) // _SLACK_SHARE):
            offset = max(window.dest_start - slack, 0)
            if runs := _anchors(bare, whole[offset : window.dest_end + slack]):
                first, last = _reach(runs)
                start, end = self._whole_words(*self._skeleton.source(offset + first, offset + last))
                yield fuzz.ratio(bare, _Skeleton(self._answer[start:end]).text), (start, end)

    def _stitched(self, text: str, cursor: int) -> list[Range]:
        """A quote that joins pieces of the answer, as with an ellipsis or the items of a list."""
        pieces = [piece for piece in _GAP.split(text) if _Skeleton(piece).text]
        ranges, found = [], 0
        for piece in pieces if len(pieces) > 1 else ():
            if candidates := self._literal(piece) or self._similar(piece):
                ranges.append(self._choose(candidates, Quote(piece), cursor, set()))
                cursor, found = ranges[-1][1], found + len(piece)
        return ranges if found >= _LEAST_STITCHED * sum(map(len, pieces)) else []
