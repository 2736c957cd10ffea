"""Finds the statement that decides against a claim and, where exact reasoning can, says why."""

import math
from typing import NamedTuple

from lqc_guard.terms import terms
from lqc_guard.text import Range, word_list
from lqc_guard.verify.context import Case, Context
from lqc_guard.verify.evidence.index import Entry
from lqc_guard.verify.grounding import Finding, Grounding
from lqc_guard.verify.values.ranks import scale_of
from lqc_guard.verify.values.value import Value, converted, match

_LEAD_WEIGHT, _RANK_WEIGHT = 0.5, 0.5
_SURELY_MEANT = 0.5
"""From this probability a calculation is offered as the one that the claim got wrong."""
_FURTHEST = math.log(4)
"""A value further off than this is rarely what the claim meant."""


class Explanation(NamedTuple):
    entry: Entry | None
    text: str | None = None
    is_exact: bool = False
    """The evidence was shown to say otherwise, whatever the model holds."""


def deciding_entry(context: Context, case: Case, marked: Range) -> Entry | None:
    """The statement that best matches the claim around its marked words. A user who suggested those decides nothing."""
    text = case.claim.text
    wrong = terms(word_list(text[slice(*marked)]))
    around = context.index.weights(terms(word_list(text)) - wrong)
    lead = context.index.weights(terms(word_list(case.claim.lead)))
    entries = [
        entry
        for entry in case.grounding.chosen
        if not entry.source.by_user or not (wrong <= entry.terms or entry in case.grounding.asked)
    ]

    def fit(rank: int) -> float:
        found = entries[rank].terms
        shared = sum(around[term] for term in sorted(found & around.keys()))
        return shared + _LEAD_WEIGHT * sum(lead[term] for term in sorted(found & lead.keys())) - _RANK_WEIGHT * rank

    return entries[max(range(len(entries)), key=fit)] if entries else None


def _rivals(value: Value, entry: Entry, grounding: Grounding) -> list[Value]:
    """The statement's values of the same kind, which the claim does not use."""
    unused = [given for given in entry.values if not any(match(own, given) for own in grounding.values)]
    alike = [given for given in unused if given.kind == value.kind and given.is_year == value.is_year]
    if value.kind != "number" or value.is_year:
        return alike
    same_scale = [given for given in alike if scale_of(given) and scale_of(given) == scale_of(value)]
    named = [given for given in alike if entry.statement.fields and not given.unit and grounding.is_said(given)]
    return [given for given in same_scale or named if len(entry.values) == 1 or _distance(value, given) < _FURTHEST]


def _distance(value: Value, rival: Value) -> float:
    ratio = (converted(rival.amounts[0], rival.unit, value.unit) or 0) / (value.amounts[0] or 1)
    return abs(math.log(ratio)) if ratio > 0 else math.inf


def _about_value(finding: Finding, entry: Entry | None, grounding: Grounding) -> Explanation:
    value = finding.value
    if finding.given and not finding.holds:
        return Explanation(finding.given[0], f"The evidence gives {finding.given[1].text}.", is_exact=True)
    if finding.standing == "conflicting":
        return Explanation(entry, f"{finding.note}.", is_exact=True)
    if finding.near_miss >= _SURELY_MEANT:
        return Explanation(entry, f"By the evidence, {finding.note}.")
    rivals = _rivals(value, entry, grounding) if entry else []
    return Explanation(entry, f"The evidence gives {rivals[0].text}." if len(rivals) == 1 else None)


def explain(context: Context, case: Case, marked: Range) -> Explanation:
    """`marked` is a range of the claim's text."""
    entry = deciding_entry(context, case, marked)
    within = [f for f in case.grounding.findings if f.value.start < marked[1] and marked[0] < f.value.end]
    for finding in sorted(within, key=lambda finding: finding.holds):
        if (found := _about_value(finding, entry, case.grounding)).text:
            return found
    if entry and entry.source.passage.failed:
        return Explanation(entry, f"The call to {entry.source.passage.tool or 'the tool'} failed.")
    return Explanation(entry)
