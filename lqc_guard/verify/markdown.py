"""Parses Markdown as LLMs write it, and finds where the parser's text stands in the source."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from markdown_it import MarkdownIt, rules_block, rules_inline
from markdown_it.helpers import parseLinkLabel
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from lqc_guard.text import Range

_InlineRule = Callable[[StateInline, bool], bool]

CELL_BORDER = re.compile(r"(?<!\\)\|")

_MOST_TOKENS = 100_000
"""The parser pads short rows with empty cells, so a few lines can make more tokens than the longest real table."""
_FIGURE = re.compile(r"\d{3,}[.)]|\d+[.)]\s*$")
"""An answer such as "1950." is no list."""
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n|$)")
_PIECE = re.compile(r"[^\s|]+|\|")
"""A bar stands apart, because the parser takes away the backslash that escapes one in a table."""
_SPACE = re.compile(r"\s")
_TEXT_TOKENS = ("text", "text_special", "code_inline")
_TARGET = "target"


def _table(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    return len(state.tokens) < _MOST_TOKENS and rules_block.table(state, first, last, silent)


def _list(state: StateBlock, first: int, last: int, silent: bool) -> bool:
    """A silent call only asks whether the line ends a paragraph, which a long list's next item must do."""
    start, end = state.bMarks[first] + state.tShift[first], state.eMarks[first]
    if not silent and _FIGURE.match(state.src, start, end):
        return False
    return rules_block.list_block(state, first, last, silent)


def _noting_target(rule: _InlineRule) -> _InlineRule:
    """The last token of a link or an image keeps the source that follows the label: `](address "title")`."""

    def noting(state: StateInline, silent: bool) -> bool:
        start = state.pos
        is_match = rule(state, silent)
        if is_match and not silent:
            label_end = parseLinkLabel(state, state.src.index("[", start))
            state.tokens[-1].meta[_TARGET] = state.src[label_end : state.pos]
        return is_match

    return noting


class _Parser(MarkdownIt):
    """LLMs indent prose and write angle brackets freely, and every character must stay where it can be found again."""

    def __init__(self) -> None:
        super().__init__("commonmark", {"html": False})
        self.enable("table")
        self.disable(["code", "entity", "reference", "lheading", "text_join"])
        # `alt` names the blocks that a rule may interrupt, as in the parser's own table of rules.
        self.block.ruler.at("table", _table, {"alt": ["paragraph"]})
        self.block.ruler.at("list", _list, {"alt": ["paragraph", "blockquote"]})
        self.inline.ruler.at("link", _noting_target(rules_inline.link))
        self.inline.ruler.at("image", _noting_target(rules_inline.image))

    def normalizeLinkText(self, link: str) -> str:
        return link


PARSER = _Parser()


def literal_text(markdown: str) -> str:
    """The plain text of part of a paragraph, outside code. Markup that is opened and not closed stays in it."""
    [inline] = PARSER.parseInline(markdown)
    return "".join(token.content for token in inline.children or () if token.type == "text")


class _Piece(NamedTuple):
    """Characters that stand together in the source."""

    text: str
    is_shown: bool


def _pieces(tokens: Sequence[Token]) -> Iterator[_Piece]:
    for token in tokens:
        if token.type in _TEXT_TOKENS:
            yield from (_Piece(text, is_shown=True) for text in _PIECE.findall(token.content))
        yield from _pieces(token.children or ())
        yield from (_Piece(text, is_shown=False) for text in _PIECE.findall(token.meta.get(_TARGET, "")))


class Document:
    """The parser's tokens give lines and text but no offsets, so each piece is found again, in order.

    Attributes:
        cursor: The end of the last piece that was found.
    """

    def __init__(self, markdown: str) -> None:
        self.source = markdown.replace("\0", "\ufffd")  # as the parser does
        self.tokens = PARSER.parse(self.source)
        self.cursor = 0
        self._line_starts = [0, *accumulate(map(len, _LINE.findall(markdown)))]

    @property
    def line_count(self) -> int:
        return len(self._line_starts) - 1

    def line(self, number: int) -> Range:
        return self._line_starts[number], self._line_starts[number + 1]

    def lines(self, token: Token) -> Range:
        first, last = token.map or (0, 0)
        return self._line_starts[first], self._line_starts[last]

    def block_positions(self, inline: Token) -> list[int]:
        """Where each character stands that a reader of the rendered paragraph or heading sees."""
        start, end = self.line(inline.map[0] if inline.map else 0)
        # From the right, because a figure in the text could be mistaken for the list number before it.
        self.cursor = max(start, self.source.rfind(inline.content.partition("\n")[0], start, end))
        return self._positions(inline)

    def cell_positions(self, inline: Token) -> list[int]:
        """Likewise for a table's next cell."""
        self.cursor = max(self.cursor, self.lines(inline)[0])
        return self._positions(inline)

    def _positions(self, inline: Token) -> list[int]:
        _, end = self.lines(inline)
        positions: list[int] = []
        for text, is_shown in _pieces(inline.children or ()):
            start = self.source.index(text, self.cursor, end)
            self.cursor = start + len(text)
            if is_shown:
                positions += self._gap(positions[-1] + 1, start) if positions else []
                positions += range(start, self.cursor)
        return positions

    def _gap(self, start: int, end: int) -> list[int]:
        """The one character that stands for the white space between two pieces: a line's end, if there is one."""
        if (line_end := self.source.find("\n", start, end)) >= 0:
            return [line_end]
        space = _SPACE.search(self.source, start, end)
        return [space.start()] if space else []
