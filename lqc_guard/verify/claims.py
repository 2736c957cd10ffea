"""Reads an answer's Markdown into the claims that are judged: sentences, list items, table rows and headings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, pairwise
from typing import Literal, NamedTuple

from markdown_it.token import Token

from lqc_guard.text import Range, sentences, trimmed, word_list, words
from lqc_guard.verify.markdown import Document

ADDED = -1
"""The position of a character that is not in the answer, such as a table cell's header."""

_LONGEST_CLAIM = 320
_LONGEST_LEAD = 110
_LONGEST_COLUMN_NAME = 40
_LONGEST_FRAGMENT, _FRAGMENT_WORDS = 30, 4
_CITATION = re.compile(
    r" ?\[\^?(?:(?:doc|source|passage)\w{0,5} ?)?(?P<numbers>\d{1,3}(?:(?:, ?|[-–])\d{1,3}){0,9})\]"
    r"| ?【[\d:]{1,12}(?:†[^】\n]{0,80})?】",
    re.IGNORECASE,
)
_LINK = re.compile(r"https?://[^\s<>()\[\]]*[^\s<>()\[\].,;:!?'\"*_`]")
_PRONOUN_FIRST = re.compile(
    r"(?:\S+ ){0,3}?(?:it|its|they|their|them|this|that|these|those|he|she|his|her|both|there)\b", re.IGNORECASE
)
_NUMBER = re.compile(r"\d+")
_MORE_THAN_MARKERS = re.compile(r"[^\W\d_]|\d(?![\d.)])")
"""A letter, or a number that is not a list's."""
_BOLD_LABEL = re.compile(r"\*\*[^*\n.!?。]+:\*\*|\*\*[^*\n.!?。]+\*\*:")
_WRAP = re.compile(r"(?<=[\w,])\n(?=[a-z])")
"""A line that goes on in lower case was wrapped, and is no new sentence."""


class Citation(NamedTuple):
    range: Range
    number: int


class Block(NamedTuple):
    """The lines of a paragraph, a heading or a table row."""

    start: int
    end: int
    is_row: bool = False


@dataclass(frozen=True)
class Claim:
    text: str
    """Without markup, citation marks or links."""
    positions: Sequence[int]
    """Where each character of `text` stands in the answer."""
    form: Literal["sentence", "item", "row", "heading"]
    lead: str = ""
    """The earlier words that it cannot be understood without: a list's lead-in, or what a pronoun refers to."""

    @property
    def start(self) -> int:
        return next(at for at in self.positions if at != ADDED)

    @property
    def end(self) -> int:
        return max(self.positions) + 1

    @property
    def is_fragment(self) -> bool:
        return _is_fragment(self.text)

    def located(self, start: int, end: int) -> Range | None:
        """Where a range of `text` stands in the answer."""
        own = [at for at in self.positions[start:end] if at != ADDED]
        return (own[0], own[-1] + 1) if own else None


@dataclass
class Claims:
    claims: list[Claim] = field(default_factory=list)
    unread: list[Range] = field(default_factory=list)
    """Code, and anything else with words that no claim holds."""
    citations: list[Citation] = field(default_factory=list)
    links: list[Range] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)

    def before(self, limit: int) -> "Claims":
        """What the answer's first `limit` characters hold."""
        return Claims(
            claims=[claim for claim in self.claims if claim.end <= limit],
            unread=[(start, min(end, limit)) for start, end in self.unread if start < limit],
            citations=[citation for citation in self.citations if citation.range[1] <= limit],
            links=[link for link in self.links if link[1] <= limit],
            blocks=[block._replace(end=min(block.end, limit)) for block in self.blocks if block.start < limit],
        )


def _is_fragment(text: str) -> bool:
    return len(text) <= _LONGEST_FRAGMENT and len(word_list(text)) <= _FRAGMENT_WORDS


def _opening(text: str) -> str:
    return text if len(text) <= _LONGEST_LEAD else text[:_LONGEST_LEAD].rsplit(" ", 1)[0] + "…"


class _Shown(NamedTuple):
    """What is read of a block or a cell, and where each of its characters stands in the answer."""

    text: str
    positions: list[int]


def _under_header(header: Sequence[str], cells: Sequence[_Shown]) -> _Shown:
    """A row as `name: cell; name: cell`."""
    parts: list[str] = []
    positions: list[int] = []
    for name, cell in zip(header, cells):
        if cell.text:
            separator = "; " if parts else ""
            label = f"{separator}{name}: " if name else separator
            parts += [label, cell.text]
            positions += [ADDED] * len(label) + cell.positions
    return _Shown("".join(parts), positions)


class _Reader:
    def __init__(self, answer: str) -> None:
        self._document = Document(answer)
        self._answer = self._document.source
        self._found = Claims(links=[link.span() for link in _LINK.finditer(answer)])
        self._in_links = {at for start, end in self._found.links for at in range(start, end)}
        self._heading = self._previous = ""
        self._lead_ins: list[str] = []
        """One for each list that is open."""
        self._header: list[str] = []
        self._cells: list[_Shown] = []

    def read(self) -> Claims:
        for before, token in pairwise([Token("", "", 0), *self._document.tokens]):
            self._follow(before, token)
        self._note_lines_without_tokens()
        self._found.unread.sort()
        return self._found

    def _follow(self, before: Token, token: Token) -> None:
        match token.type:
            case "bullet_list_open" | "ordered_list_open":
                self._lead_ins.append(self._lead_in())
            case "bullet_list_close" | "ordered_list_close":
                self._lead_ins.pop()
            case "fence" if token.content.strip():
                self._note_unread(*self._document.lines(token))
            case "tr_open":
                self._cells = []
                self._found.blocks.append(Block(*self._document.lines(token), is_row=True))
            case "inline" if before.type in ("th_open", "td_open"):
                self._cells.append(self._shown(self._document.cell_positions(token)))
            case "tr_close" if before.type == "th_close":
                self._header = [cell.text[:_LONGEST_COLUMN_NAME] for cell in self._cells]
            case "tr_close":
                self._row()
            case "table_close" if before.type == "thead_close" and any(map(words, self._header)):  # It has no rows.
                self._note_unread(self._found.blocks[-1].start, self._found.blocks[-1].end)
            case "inline":
                self._found.blocks.append(Block(*self._document.lines(token)))
                is_label = not self._lead_ins and bool(_BOLD_LABEL.fullmatch(token.content))
                self._block(token, is_heading=before.type == "heading_open" or is_label)

    def _note_unread(self, start: int, end: int) -> None:
        self._found.unread.append(trimmed(self._answer, start, end))

    def _note_lines_without_tokens(self) -> None:
        """The parser passes over what is nested too deeply."""
        maps = (token.map for token in self._document.tokens if token.type in ("inline", "fence") and token.map)
        covered = {number for first, last in maps for number in range(first, last)}
        for number in range(self._document.line_count):
            start, end = self._document.line(number)
            if number not in covered and _MORE_THAN_MARKERS.search(self._answer, start, end):
                self._note_unread(start, end)

    def _text_at(self, positions: Sequence[int]) -> str:
        return "".join(self._answer[at] for at in positions)

    def _shown(self, rendered: Sequence[int]) -> _Shown:
        """Without links and citation marks. The marks are noted."""
        outside_links = (at for at in rendered if at not in self._in_links)
        positions = list(dropwhile(lambda at: self._answer[at].isspace(), outside_links))
        in_marks: set[int] = set()
        for mark in _CITATION.finditer(self._text_at(positions)):
            own = positions[mark.start() : mark.end()]
            in_marks.update(own)
            if mark["numbers"]:
                self._note_citation(mark["numbers"], *trimmed(self._answer, own[0], own[-1] + 1))
        kept = [at for at in positions if at not in in_marks]
        return _Shown(self._text_at(kept), kept)

    def _note_citation(self, numbers: str, start: int, end: int) -> None:
        indexes_a_name = self._answer[start - 1 : start].isalpha() or self._answer.startswith(("(", "`"), end)
        if not indexes_a_name:
            self._found.citations.append(Citation((start, end), max(map(int, _NUMBER.findall(numbers)))))

    def _block(self, inline: Token, *, is_heading: bool) -> None:
        text, positions = self._shown(self._document.block_positions(inline))
        unwrapped = _WRAP.sub(" ", text)
        for number, (start, end) in enumerate(sentences(unwrapped, _LONGEST_CLAIM)):
            sentence, own = unwrapped[start:end], positions[start:end]
            if not words(sentence):
                continue
            if is_heading:
                claim = Claim(sentence, own, "heading")
            elif self._lead_ins:
                claim = Claim(sentence, own, "item", _opening(self._previous) if number else self._lead_ins[-1])
            else:
                claim = Claim(sentence, own, "sentence", self._lead(sentence))
            self._found.claims.append(claim)
            self._previous = sentence
        if is_heading:
            self._heading = _opening(text.strip())

    def _lead_in(self) -> str:
        """Of the list that opens here."""
        is_introduced = self._lead_ins or self._previous.endswith((":", "：")) or _is_fragment(self._previous)
        return _opening(self._previous) if is_introduced else self._heading

    def _lead(self, sentence: str) -> str:
        leans_back = _is_fragment(sentence) or _PRONOUN_FIRST.match(sentence) or self._previous.endswith(":")
        return _opening(self._previous) if leans_back else self._heading

    def _row(self) -> None:
        row = self._found.blocks[-1]
        read_to = self._document.cursor
        if words(self._answer[read_to : row.end].partition("|")[2]):  # The parser drops cells beyond the header's.
            self._note_unread(read_to, row.end)
        text, positions = _under_header(self._header, self._cells)
        parts = [(0, len(text))] if len(text) <= _LONGEST_CLAIM else sentences(text, _LONGEST_CLAIM)
        for start, end in parts:
            part, own = text[start:end], positions[start:end]
            if any(own[word_start] != ADDED for word_start, _ in words(part)):
                self._found.claims.append(Claim(part, own, "row", _opening(text) if start else self._heading))


def read_claims(answer: str) -> Claims:
    """No claim depends on the text after it, so an answer can be judged while it is being written."""
    return _Reader(answer).read()
