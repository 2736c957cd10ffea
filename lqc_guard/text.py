"""Sentences and words, as offsets into the text that they come from."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex

Range = tuple[int, int]
QUESTION_MARKS = ("?", "？", "؟")

_BEFORE_ORDINAL = (
    r"\b(?i:a[bm]|im|vo[mn]|zu[mr]|beim|bis|und|seit|d(?:e[mnrs]|ie|as)|(?:[dms]?ein|ihr|jede)\w{0,2}|\w{3,7}tag)"
)
"""German alone puts a capital after an ordinal's full stop: "am 3. Mai"."""
_SENTENCE_END = regex.compile(
    rf"""
    \n
    | [。！？।]+ [”」』）]*
    | (?: [!?؟]
        | \. (?<! \b\p{{Lu}}\p{{Ll}}?\. | \b(?:Mrs|Prof|vs)\. | \.\p{{L}}\. )  # not an initial
             (?<! (?: ^ | \n | [^\w\s]\s | {_BEFORE_ORDINAL}\s | \d\.[-–] ) [\s*]{{0,8}} \d\d?\. )  # or an ordinal
      )
      ["'”’)*]{{0,4}} (?:\[\d+\]){{0,9}} (?= \s{{1,9}} [^\p{{Ll}}\d\s] )
    | (?: [!?] | \. (?<= \p{{Ll}}{{4}}\. ) (?<! approx\. ) ) (?= \s )  # for those who type no capitals
    """,
    regex.VERBOSE,
)
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]\p{{M}}*|(?:[\w--[_{_UNSPACED}]]|(?<=\d)[.,:](?=\d))+", regex.V1)
_BREAKS = (re.compile(r".*[,;:，；、]\s*", re.DOTALL), re.compile(r".*\s", re.DOTALL))
"""Up to the last clause's end, and up to the last space."""


def overlap(first: Range, second: Range) -> bool:
    return first[0] < second[1] and second[0] < first[1]


def without_middle(text: str, most: int, gap: str = " … ") -> str:
    """The text or, if it is longer than `most`, half of that from each end."""
    if len(text) <= most:
        return text
    return text[: most // 2] + gap + text[-most // 2 :]


def trimmed(text: str, start: int, end: int) -> Range:
    """The range without the white space at its ends."""
    piece = text[start:end]
    start += len(piece) - len(piece.lstrip())
    return start, start + len(piece.strip())


def sentences(text: str, longest: int) -> list[Range]:
    """Ranges that cover all but white space. A sentence over `longest` is cut at a clause, or else a space."""
    ends = [match.end() for match in _SENTENCE_END.finditer(text)]
    found = []
    for whole in pairwise([0, *ends, len(text)]):
        pieces = (trimmed(text, *piece) for piece in _cut(text, *whole, longest))
        found += [(start, end) for start, end in pieces if start < end]
    return found


def _cut(text: str, start: int, end: int, longest: int) -> Iterator[Range]:
    while end - start > longest:
        # No piece is to be a scrap: this one gets a third of the limit, and leaves a third of the rest.
        earliest = start + longest // 3
        latest = start + min(longest, (end - start) * 2 // 3)
        breaks = (pattern.match(text, earliest, latest) for pattern in _BREAKS)
        stop = next((match.end() for match in breaks if match), latest)
        yield start, stop
        start = stop
    yield start, end


def chunks(text: str, longest: int) -> list[Range]:
    """Runs of whole sentences, each as long as `longest` allows, that cover all but white space."""
    packed: list[Range] = []
    for start, end in sentences(text, longest):
        if packed and end - packed[-1][0] <= longest:
            packed[-1] = packed[-1][0], end
        else:
            packed.append((start, end))
    return packed


def words(text: str) -> list[Range]:
    """Words and whole numbers. In scripts written without spaces, each character counts as a word."""
    return [match.span() for match in _WORD.finditer(text)]


def word_list(text: str) -> list[str]:
    found: list[str] = _WORD.findall(text)
    return found
