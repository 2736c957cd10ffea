"""Finds the values that a comparing claim may be about, and puts each in order among its peers."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, islice
from typing import NamedTuple

from lqc_guard.terms import has_digit, stem
from lqc_guard.text import word_list
from lqc_guard.verify.columns import Columns
from lqc_guard.verify.evidence.index import Entry
from lqc_guard.verify.evidence.statement import Table, shown_key
from lqc_guard.verify.grounding import Grounding
from lqc_guard.verify.values.ranks import rank, scale_of
from lqc_guard.verify.values.value import Value

_MOST_RANKS, _MOST_COMPARISONS = 10, 2
_NEIGHBOURHOOD = 22
"""Characters on either side of a value that say what it measures."""
_SHORTEST_TELLING_WORD = 4
_MOST_UNTOLD_PEERS = 3
_NO_MEASURE = re.compile(r"^(?:n|no|row|seq|index|rank|ref|title|name)$|\b(?:id|number|code)\b", re.IGNORECASE)
_CLAUSE_BREAK = re.compile(r"[,;] ")

Placed = tuple[Entry, Value]


class _Peers(NamedTuple):
    relevance: int
    """2 if a calculation for the claim uses them, and 1 if the claim says what they measure."""
    members: list[Placed]
    against: Sequence[Value]


def _telling_words(entry: Entry, value: Value) -> set[str]:
    text = entry.statement.text
    before = _CLAUSE_BREAK.split(text[max(0, value.start - _NEIGHBOURHOOD) : value.start])[-1]
    after = _CLAUSE_BREAK.split(text[value.end : value.end + _NEIGHBOURHOOD])[0]
    words = (word for word in word_list(f"{before} {after}") if not has_digit(word))
    return {stem(word) for word in words if len(word) >= _SHORTEST_TELLING_WORD or not word.isascii()}


def _loose_peers(members: list[Placed], said: set[str]) -> Iterator[_Peers]:
    """Among values of one scale, those beside the same word; or all of them, if they are few."""
    by_word = defaultdict(list)
    for placed in members:
        for word in sorted(_telling_words(*placed)):
            by_word[word].append(placed)
    groups = [(word in said, group) for word, group in by_word.items() if len({entry for entry, _ in group}) > 1]
    if len(members) <= _MOST_UNTOLD_PEERS:
        groups.append((any(entry.source.by_user for entry, _ in members), members))
    return (_Peers(is_named, group, [value for _, value in group]) for is_named, group in groups)


def _peers(entries: Sequence[Entry], grounding: Grounding, tables: Mapping[Table, Columns]) -> Iterator[_Peers]:
    """A cell's peers are its column."""
    cells: dict[tuple[Table, str], list[Placed]] = defaultdict(list)
    loose: dict[tuple[str, str], list[Placed]] = defaultdict(list)
    for entry in entries:
        table = entry.statement.table
        for value in entry.values:
            if table and table in tables and entry.statement.fields and value.noun in tables[table].values:
                opens_cell = value.kind != "number" or value.start in (at[0] for _, at in entry.statement.fields)
                is_cell = any(peer.text == value.text for peer in tables[table].values[value.noun].values())
                if opens_cell and is_cell and not _NO_MEASURE.search(value.noun):
                    cells[table, value.noun].append((entry, value))
            elif (scale := scale_of(value)) and not value.is_year:
                loose[scale].append((entry, value))
    notes = " ".join(finding.note or "" for finding in grounding.findings)
    used = {finding.given[1].noun for finding in grounding.findings if finding.given}
    for (table, key), members in cells.items():
        is_named = grounding.is_said(members[0][1]) or key in used
        is_operand = any(f"{key} {value.text}" in notes for _, value in members)
        yield _Peers(2 if is_operand else is_named, members, list(tables[table].values[key].values()))
    for members in loose.values():
        yield from _loose_peers(members, grounding.said)


def ranked_values(
    entries: Sequence[Entry], grounding: Grounding, tables: Mapping[Table, Columns]
) -> list[tuple[Entry, Value, str]]:
    """Each value with a word such as "highest". A group is ranked whole or not at all, those that are named first."""
    ranks: dict[Placed, str] = {}
    for _, members, against in sorted(_peers(entries, grounding, tables), key=lambda peers: -peers.relevance):
        if not (ranks and len(ranks) + len(members) > _MOST_RANKS) and ranks.keys().isdisjoint(members):
            ranks |= {placed: word for placed in members[:_MOST_RANKS] if (word := rank(placed[1], against))}
    return [(*placed, word) for placed, word in ranks.items()]


def _compared(grounding: Grounding) -> Iterator[str]:
    stated = [finding.value for finding in grounding.findings if finding.standing != "derived"]
    for a, b in combinations(stated, 2):
        if scale_of(a) and (scale_of(a), a.unit) == (scale_of(b), b.unit) and (word := rank(a, [b])):
            yield f"{a.text} is {word} than {b.text}"
    for entry in grounding.chosen[:1]:  # A record can hold both sides: budget and spent, before and after.
        fields = [value for value in entry.values if entry.statement.fields and shown_key(value.noun)]
        for a, b in combinations(fields, 2):
            both_said = grounding.is_said(a) and grounding.is_said(b)
            alike = a.unit == b.unit and a.noun != b.noun and (a.unit or both_said or len(fields) == 2)
            if a.kind == b.kind == "number" and alike and (word := rank(b, [a])):
                yield f"{b.noun} {b.text} is {word} than {a.noun} {a.text}"


def comparisons(grounding: Grounding) -> list[str]:
    """Sentences that order two values of the claim, or of the record that it is about."""
    return list(islice(_compared(grounding), _MOST_COMPARISONS))
