"""Statements from a text of any kind: prose under its headings, with the lists, tables and data inside it."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from lqc_guard.verify.evidence.data import read_data
from lqc_guard.verify.evidence.records import RecordReader
from lqc_guard.verify.evidence.statement import (
    LONGEST_STATEMENT,
    Statement,
    Table,
    joined_label,
    key_words,
    record_statements,
    sentence_statements,
)
from lqc_guard.verify.evidence.tables import FoundTable, is_rule, table_at

_LONGEST_HEADING = 80
_SHORTEST_WRAPPED = 45
_MOST_KEY_WORDS = 4
_HEADINGS_IN_LABEL = 2
_SHARED_OPENING = 3
"""Lines that have this many characters in common at their start are of one kind."""
_TAG_LEVEL = 6
"""The heading that a tag's title becomes."""
_INLINE_TAGS = frozenset({"b", "i", "em", "strong", "mark", "code"})
_DEEPEST_NESTING = 3
"""Of text inside data inside text."""
_DATA_START = re.compile(r"""\[\s{0,40}[{(\["']|\{\s{0,40}["']|\[?\b[A-Z]\w{0,40}\(\w{1,40}=""")
_TAG = re.compile(
    r"</?(?P<name>[a-z_]{1,30})(?P<attributes>(?: [\w-]{1,30}=(?:\"[^\"\n]{0,200}\"|'[^'\n]{0,200}'|\w{1,30})){0,9})>"
)
_ATTRIBUTE = re.compile(r"""(?P<key>[\w-]+)=(?P<value>"[^"]*"|'[^']*'|\w+)""")
_ATTRIBUTES_WITHOUT_FACTS = {"title", "name", "source", "id", "index", "class", "style"}
_TITLE_ELEMENT = re.compile(r"<(title|source)>([^<\n]{1,200})</\1>")
_NAMING_ATTRIBUTE = re.compile(r"""(?:title|name|source)=(["'])(.*?)\1""")
_HEADING = re.compile(rf"(?P<marks>#{{1,6}}) +(?P<name>.{{1,{LONGEST_STATEMENT}}})$")
"""A longer line is a whole text that has lost its line ends."""
_NUMBERING = re.compile(r"(?:\[\d{1,3}\]|(?:result|passage|excerpt|document|source) ?\d{1,3}:?)\s*", re.IGNORECASE)
_FOOTNOTE = re.compile(r"(?<=\S)\[\d{1,3}\]")
_BULLET = re.compile(r"\s*(?:[-*•]|\d{1,2}[.)])\s")
_KEYED = re.compile(r"\s*([^\s:：][^:：.!?]{0,40})(?:: |：)")
_ENDS_SENTENCE = tuple('.!?。！？।"”')


def _tag_as_heading(tag: re.Match[str]) -> str:
    """A tag that wraps a passage names it or parts it from the next. One inside a sentence is text."""
    if named := _NAMING_ATTRIBUTE.search(tag["attributes"]):
        return f"\n\n{'#' * _TAG_LEVEL} {named[2]}\n"
    if tag["name"] in _INLINE_TAGS:
        return ""
    is_closing = tag[0].startswith("</")
    if not (tag["attributes"] or is_closing) and tag.string.startswith(" ", tag.end()):
        return tag[0]
    opens_line = tag.string.startswith("\n", tag.start() - 1)
    return "\n---\n" if tag["attributes"] or (is_closing and opens_line) else "\n"


def _tag_as_text(tag: re.Match[str]) -> str:
    """Attributes that do more than name a passage are facts, as in `<order status="shipped">`."""
    attributes = {found["key"]: found["value"].strip("\"'") for found in _ATTRIBUTE.finditer(tag["attributes"])}
    if tag["name"] in _INLINE_TAGS or attributes.keys() <= _ATTRIBUTES_WITHOUT_FACTS:
        return _tag_as_heading(tag)
    return f"{_tag_as_heading(tag)}{json.dumps({tag['name']: attributes}, ensure_ascii=False)}\n"


def _without_tags(text: str) -> str:
    with_titles = _TITLE_ELEMENT.sub(rf"\n{'#' * _TAG_LEVEL} \2\n", text)
    return _TAG.sub(_tag_as_text, with_titles)


def _parts_passages(line: str) -> bool:
    """A rule that is not a table's."""
    return is_rule(line) and set(line.strip()).isdisjoint("|+ ")


def _continues(line: str, following: str, is_wrapped: bool) -> bool:
    if _BULLET.match(following) or _HEADING.match(line) or "  " in line.strip() or "|" in line:
        return False
    if line.rstrip().endswith((*_ENDS_SENTENCE, ":")):
        return False
    if _KEYED.match(following) and _KEYED.match(line) and not is_wrapped:
        return False
    return following.lstrip()[:1].islower() or (is_wrapped and len(line) >= _SHORTEST_WRAPPED)


def _unwrapped(lines: Sequence[str]) -> list[str]:
    """Lines joined where they were broken only to fit a page."""
    is_wrapped = any(
        len(line) >= _SHORTEST_WRAPPED and following[:1].islower() and not _KEYED.match(following)
        for line, following in pairwise(lines)
    )
    joined: list[list[str]] = []
    for before, line in zip(["", *lines], lines):
        if joined and _continues(before, line, is_wrapped):
            joined[-1].append(line.strip())
        else:
            joined.append([line.rstrip()])
    return [" ".join(parts) for parts in joined]


def _is_title(line: str, following: str) -> bool:
    """Whether a block's first line names the rest, and is not merely the first of several like it."""
    if len(line) > _LONGEST_HEADING or _BULLET.match(line) or "  " in line.strip():
        return False
    if _NUMBERING.match(line):
        return not line.endswith(_ENDS_SENTENCE)
    both_numbered = line[:1].isdigit() and following[:1].isdigit()
    open_alike = line[:_SHARED_OPENING] == following[:_SHARED_OPENING]
    return not (both_numbered or open_alike or line.endswith(_ENDS_SENTENCE) or line.count(",") > 1)


def _line_statements(line: str, label: str, items: Table | None) -> Iterator[Statement]:
    """The later sentences of "North branch: Opens at 9. Has a pool." are about the north branch too."""
    subject = ""
    for statement in sentence_statements(line, label, items):
        if (keyed := _KEYED.match(statement.text)) and len(keyed[1].split()) <= _MOST_KEY_WORDS:
            subject = keyed[1]
            yield statement
        else:
            yield Statement(statement.text, joined_label(label, subject), table=items)


class _Outline:
    """Follows a run of lines, in which a short one leads in those that are indented or listed under it."""

    def __init__(self) -> None:
        self._lead_ins: dict[int, str] = {}
        """By their indent."""
        self._items: Table | None = None

    def statements(self, line: str, label: str) -> Iterator[Statement]:
        indent = len(line) - len(line.lstrip())
        if bullet := _BULLET.match(line):
            indent += 1
            self._items = self._items or Table("items")
            self._items.rows.append([("", line[bullet.end() :])])
        else:
            self._items = None
        self._lead_ins = {level: text for level, text in self._lead_ins.items() if level < indent}
        yield from _line_statements(line.strip(), joined_label(label, *self._lead_ins.values()), self._items)
        if len(line) <= _LONGEST_HEADING and not line.endswith(_ENDS_SENTENCE):
            self._lead_ins[indent] = line.strip(" -*:")


class _DocumentReader:
    def __init__(self, label: str, depth: int) -> None:
        self._outer, self._depth = label, depth
        self._headings: dict[int, str] = {}
        self._title = ""

    @property
    def _label(self) -> str:
        return joined_label(self._outer, *list(self._headings.values())[-_HEADINGS_IN_LABEL:], self._title)

    def read(self, text: str) -> Iterator[Statement]:
        if (found := self._data(text.strip())) is not None:
            yield from found
            return
        block: list[str] = []
        for line in [*_without_tags(_FOOTNOTE.sub("", text)).splitlines(), ""]:
            heading, is_parting = _HEADING.match(line), _parts_passages(line)
            if line.strip() and not heading and not is_parting:
                block.append(line)
                continue
            yield from self._block(block)
            block = []
            if heading:
                yield self._heading(len(heading["marks"]), heading["name"])
            elif is_parting:
                self._headings.pop(_TAG_LEVEL, None)
                self._title = ""

    def _heading(self, level: int, name: str) -> Statement:
        self._headings = {above: text for above, text in self._headings.items() if above < level}
        self._headings[level], self._title = name[:_LONGEST_HEADING], ""
        return Statement(name, self._outer, is_heading=True)

    def _data(self, text: str) -> list[Statement] | None:
        if self._depth >= _DEEPEST_NESTING or not (text in ("[]", "{}") or _DATA_START.match(text)):
            return None
        if (data := read_data(text)) is None:
            return None
        records = RecordReader(lambda inner, label: _DocumentReader(label, self._depth + 1).read(inner))
        try:
            return list(records.read(data, self._label))
        except RecursionError:
            return None

    def _block(self, lines: Sequence[str]) -> Iterator[Statement]:
        """Lines with no blank one among them."""
        text = "\n".join(lines)
        if start := _DATA_START.search(text):
            end = max(map(text.rfind, "]})")) + 1
            if (found := self._data(text[start.start() : end])) is not None:
                yield from self._lines(text[: start.start()].splitlines())
                yield from found
                yield from self._lines(text[end:].splitlines())
                return
        yield from self._lines(lines)

    def _lines(self, lines: Sequence[str]) -> Iterator[Statement]:
        """Prose, and the tables and lines of data within it."""
        prose_start = at = 0
        while at < len(lines):
            if (found := self._data(lines[at].strip())) is not None:
                yield from self._prose(lines[prose_start:at], opens_block=prose_start == 0, goes_on=True)
                yield from found
                prose_start = at = at + 1
            elif table := table_at(lines, at):
                yield from self._prose(lines[prose_start:at], opens_block=prose_start == 0, goes_on=True)
                yield from self._table(table)
                prose_start = at = table.end
            else:
                at += 1
        yield from self._prose(lines[prose_start:], opens_block=prose_start == 0, goes_on=False)

    def _table(self, found: FoundTable) -> Iterator[Statement]:
        table, keys, label = Table("rows"), [key_words(name) for name in found.header], self._label
        for row in found.rows:
            yield from record_statements(list(zip(keys, row)), label, table)

    def _prose(self, wrapped: Sequence[str], *, opens_block: bool, goes_on: bool) -> Iterator[Statement]:
        """A line may be a title if it is numbered as a source, or opens a block that has more in it."""
        lines = _unwrapped([line for line in wrapped if line.strip() and not is_rule(line)])
        outline = _Outline()
        for number, (line, following) in enumerate(pairwise([*lines, ""])):
            bare = line.strip(" -=*")
            numbering = _NUMBERING.match(bare)
            text = bare[numbering.end() :] if numbering else line
            heads_block = number == 0 and opens_block and bool(following or goes_on)
            if numbering or heads_block:
                self._title = ""
                if _is_title(bare, following):
                    label, self._title = self._label, text.strip(" -=*:")
                    yield Statement(joined_label(self._title), label, is_heading=True)
                    continue
            yield from outline.statements(text, self._label)


def document_statements(text: str, label: str = "") -> list[Statement]:
    return list(_DocumentReader(label, 0).read(text))
