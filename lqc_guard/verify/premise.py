"""Writes the text that a claim is read against: its statements under their labels, with what exact reasoning adds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from lqc_guard.verify.columns import Columns
from lqc_guard.verify.comparisons import comparisons, ranked_values
from lqc_guard.verify.evidence.index import Entry
from lqc_guard.verify.evidence.statement import Table
from lqc_guard.verify.grounding import Grounding
from lqc_guard.verify.values.value import Value

_USER_LABEL = "The user says"
_MOST_NOTES = 4
_NEAR_DAYS = {-1: "yesterday", 0: "today", 1: "tomorrow"}
_DIGITS = re.compile(r"\d+")
_GOES_ON = re.compile(r":\d")
"""A remark would split a lap time such as "33:05"."""

Remarks = dict[tuple[Entry, int], list[str]]
"""What to put in brackets after a value, by its entry and the value's end."""


def _restatements(grounding: Grounding) -> Iterator[tuple[Entry, Value, str]]:
    """Where the claim writes a value otherwise than the evidence: "14:00 (2 PM)"."""
    for finding in grounding.findings:
        if finding.given and finding.holds and finding.given[1] in finding.given[0].values:
            entry, given = finding.given
            own = finding.value
            same_digits = _DIGITS.findall(own.text) == _DIGITS.findall(given.text)
            is_plain = own.text.lower() in given.text.lower() or (same_digits and own.kind == "number")
            if not is_plain:
                yield entry, given, "about " * (finding.standing == "rounded") + own.text


def _near_days(entries: Sequence[Entry], today: Value | None) -> Iterator[tuple[Entry, Value, str]]:
    if not today or not (now := today.days[0].date()):
        return
    for entry in entries:
        for value in entry.values:
            date = value.days[0].date(now.year) if value.kind == "date" and value is not today else None
            if date and (word := _NEAR_DAYS.get((date - now).days)):
                yield entry, value, word


def _with_remarks(entry: Entry, remarks: Remarks) -> str:
    text = entry.statement.text
    for value in reversed(entry.values):
        if (said := remarks.get((entry, value.end))) and not _GOES_ON.match(text, value.end):
            text = f"{text[: value.end]} ({', '.join(dict.fromkeys(said))}){text[value.end :]}"
    return text if text.endswith(tuple(".!?。！？।:")) else f"{text}."


def plain_premise(entries: Sequence[Entry]) -> str:
    return " ".join(f"{entry.statement.label} {entry.statement.text}".strip() for entry in entries)


def annotated_premise(
    entries: Sequence[Entry],
    grounding: Grounding,
    tables: Mapping[Table, Columns],
    *,
    compares: bool,
    today: Value | None,
) -> str:
    """`entries` are in the evidence's own order."""
    ranks = ranked_values(entries, grounding, tables) if compares else []
    remarks: Remarks = defaultdict(list)
    for entry, value, remark in (*_restatements(grounding), *_near_days(entries, today), *ranks):
        remarks[entry, value.end].append(remark)
    labels = " ".join(entry.statement.label for entry in entries)
    entries = [entry for entry in entries if not (entry.statement.is_heading and entry.statement.text in labels)]
    parts = []
    for label, group in groupby(entries, lambda entry: _USER_LABEL if entry.source.by_user else entry.statement.label):
        text = " ".join(_with_remarks(entry, remarks) for entry in group)
        parts.append(f"[{label}] {text}" if label else text)
    notes = [finding.note for finding in grounding.findings if finding.note][:_MOST_NOTES]
    notes += comparisons(grounding) if compares else []
    if notes:
        parts.append(f"[Calculated] {'. '.join(notes)}.")
    return " ".join(parts)
