"""Accounts for each value of a claim: the evidence states it, it follows from values that are stated, or neither."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from lqc_guard.terms import stem
from lqc_guard.text import word_list
from lqc_guard.verify.columns import Columns
from lqc_guard.verify.evidence.index import Entry
from lqc_guard.verify.evidence.statement import shown_key
from lqc_guard.verify.values.arithmetic import (
    Calculation,
    Derivation,
    NearMiss,
    Operand,
    calculations,
    derive_moment,
    derive_number,
    nearest_calculation,
)
from lqc_guard.verify.values.moments import spelled_date
from lqc_guard.verify.values.value import Match, Value, converted, match
from lqc_guard.verify.values.vocabulary import PERCENT

Standing = Literal["stated", "rounded", "elsewhere", "asked", "derived", "conflicting", "missing"]
"""`elsewhere` is in a statement that was not chosen, and `asked` only in the user's own words."""

_INEXACT_STANDINGS: dict[Match, Standing] = {
    Match.ROUNDED: "rounded",
    Match.OPPOSITE_SIGN: "conflicting",
    Match.NONE: "missing",
}
# What an operand costs, by where it stands.
_IN_CLAIM, _IN_QUESTION, _IN_EARLIER_CLAIM = 0.0, 0.5, 0.6
_IN_BEST_STATEMENT, _PER_RANK, _IN_RUNNER_UP, _KEY_NOT_SAID = 0.6, 0.2, 2.2, 0.3
_RUNNERS_UP_READ = 6
_SURE_CHANCE, _TOLD_CHANCE, _MOST_CHANCE = 0.1, 0.3, 0.55
"""Up to these chances of coincidence a derivation settles a value, is told to the model, and counts at all."""
_MOST_COUNT_COST = 1.5
_SMALL = 12
_NEAR_MISSES = ((1.6, 0.6), (2.1, 0.03))
"""Costs and distances. In the written answers, a missing value this near a calculation is wrong six times in seven."""
_WEEKDAY_REACH = 6
"""Characters between a weekday and the date that it belongs to."""


class Finding(NamedTuple):
    value: Value
    standing: Standing
    note: str | None = None
    """What the model is told: the calculation, or the conflict."""
    chance: float = 0.0
    """That a derivation is a coincidence."""
    given: tuple[Entry, Value] | None = None
    """Where the chosen statements have it."""
    near_miss: NearMiss | None = None
    """For a missing value: a plain calculation that gives something like it."""

    @property
    def holds(self) -> bool:
        return self.standing not in ("conflicting", "missing")


def _named(value: Value, entry: Entry | None = None) -> str:
    return f"{value.noun} {value.text}" if entry and entry.statement.fields and shown_key(value.noun) else value.text


def _best_match(value: Value, entries: Sequence[Entry]) -> tuple[Match, tuple[Entry, Value] | None]:
    best: tuple[Match, tuple[Entry, Value] | None] = Match.NONE, None
    for entry in entries:
        for given in entry.values + entry.label_values:
            if (found := match(value, given)) > best[0]:
                best = found, (entry, given)
    return best


@dataclass
class Grounding:
    """The values of one claim against its evidence.

    Attributes:
        said: The stems of the claim and its lead.
        earlier: The values that held in the claims before it, the last claim first.
        listed: The last of those values in each item of the list that it continues or follows.
    """

    values: Sequence[Value]
    said: set[str]
    chosen: Sequence[Entry]
    runners_up: Sequence[Entry]
    asked: Sequence[Entry]
    tables: Sequence[Columns]
    earlier: Sequence[Value]
    listed: Sequence[Value]
    findings: list[Finding] = field(init=False)
    _worked_out: tuple[list[Operand], list[Calculation]] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self.findings = [self._look_up(value) for value in self.values]
        # A total can be written before its parts, so one that fails is tried again once others are found.
        for _ in range(2):
            before = self.findings
            operands = list(self._operands())
            wanted = [not finding.holds or finding.standing == "elsewhere" for finding in before]
            made = self._current_calculations() if any(wanted) else []
            self.findings = [self._derive(f, operands, made) if want else f for f, want in zip(before, wanted)]
            if self.findings == before or all(finding.holds for finding in self.findings):
                break
        self.findings = [
            self._check_weekday(self._beside_totals(self._near_miss(finding))) for finding in self.findings
        ]
        self._worked_out = None  # There are thousands, and a grounding is kept for every claim of the answer.

    def _look_up(self, value: Value) -> Finding:
        found, given = _best_match(value, [entry for entry in self.chosen if not entry.source.by_user])
        if found is Match.EXACT:
            return Finding(value, "stated", given=given)
        if _best_match(value, [*self.asked, *(e for e in self.chosen if e.source.by_user)])[0] is Match.EXACT:
            return Finding(value, "asked")
        if _best_match(value, self.runners_up)[0] is Match.EXACT:
            return Finding(value, "elsewhere")
        return Finding(value, _INEXACT_STANDINGS[found], given=given)

    def _operands(self) -> Iterator[Operand]:
        yield from (Operand(f.value, _IN_CLAIM, f.value.text) for f in self.findings if f.holds)
        yield from (Operand(value, _IN_QUESTION, value.text) for entry in self.asked for value in entry.values)
        for age, value in enumerate(self.earlier):
            yield Operand(value, _IN_EARLIER_CLAIM + age * _PER_RANK / 2, value.text)
        costs = [_IN_BEST_STATEMENT + rank * _PER_RANK for rank in range(len(self.chosen))]
        costs += [_IN_RUNNER_UP] * _RUNNERS_UP_READ
        for entry, cost in zip([*self.chosen, *self.runners_up], costs):
            for value in entry.values + entry.label_values:
                yield Operand(value, cost + (0 if self.is_said(value) else _KEY_NOT_SAID), _named(value, entry))

    def is_said(self, value: Value) -> bool:
        """Whether the claim names what the value measures."""
        return any(stem(word) in self.said for word in value.noun.split())

    @cached_property
    def _aggregates(self) -> list[Calculation]:
        found = [calculation for table in self.tables for calculation in table.calculations(self.said)]
        if len(self.listed) > 2 and len({value.unit for value in self.listed}) == 1:
            total = sum(value.amounts[0] for value in self.listed)
            found.append(Calculation(_IN_CLAIM, total, self.listed[0].unit, "the sum of the items above"))
        return found

    def _derive(self, finding: Finding, operands: Sequence[Operand], made: Sequence[Calculation]) -> Finding:
        value = finding.value
        derivation: Derivation | None
        if finding.standing == "elsewhere":  # It must not be worked out from itself.
            operands = [operand for operand in operands if not match(value, operand.value)]
            made = [one for one in made if not any(match(value, operand.value) for operand in one.operands)]
        elif finding.standing == "conflicting":
            return finding
        derivation = derive_number(value, made) if value.kind == "number" else derive_moment(value, operands)
        if not derivation or derivation.chance > _MOST_CHANCE:
            return finding
        note = f"{derivation.text} is {'about ' * derivation.rounded}{value.text}"
        return Finding(value, "derived", note if derivation.chance <= _TOLD_CHANCE else None, derivation.chance)

    def _near_miss(self, finding: Finding) -> Finding:
        value = finding.value
        if finding.standing != "missing" or value.kind != "number" or value.is_year:
            return finding
        given = [*self.values, *self.earlier, *(given for entry in self.chosen for given in entry.values)]
        stated = {amount for one in given for amount in one.amounts[:1]}
        unused = [made for made in self._current_calculations() if made.amount not in stated]
        for most_cost, furthest in _NEAR_MISSES:
            if not (nearest := nearest_calculation(value, unused, most_cost)) or not nearest.distance:
                continue
            is_near = abs(value.amounts[0]) > _SMALL and nearest.distance <= furthest
            if is_near or (nearest.is_alone and value.dimension == "duration"):
                return finding._replace(note=nearest.text, near_miss=nearest)
        return finding

    def _beside_totals(self, finding: Finding) -> Finding:
        """Tell the total or count that a number seems to be about, whether or not it agrees.

        A small number is often stated of something else, and a wrong total is often some other sum.
        """
        value = finding.value
        is_settled = finding.standing == "derived" and finding.chance < _SURE_CHANCE
        if value.kind != "number" or value.is_year or value.unit == PERCENT or is_settled or finding.near_miss:
            return finding
        cheap = [made for made in self._aggregates if made.cost <= _MOST_COUNT_COST]
        equal = [made for made in cheap if made.amount == value.amounts[0] and not value.unit]
        measured = {value.noun, *map(stem, word_list(value.text))}
        named = [made for made in cheap if made.about & (measured if finding.holds else self.said)]
        is_a_cell = finding.given and finding.given[0].statement.table and finding.given[1].noun
        if equal and finding.standing != "derived":
            return finding._replace(note=f"{min(equal).text} is {value.text}")
        fitting = [made for made in named if converted(made.amount, made.unit, value.unit) is not None]
        if fitting and not is_a_cell and all(made.amount != value.amounts[0] for made in fitting):
            return finding._replace(note=". ".join(filter(None, [finding.note, min(fitting).with_result])))
        return finding

    def _check_weekday(self, finding: Finding) -> Finding:
        """In "Friday 29 July", the weekday stands or falls with the date."""
        value = finding.value
        for other in self.findings if value.kind == "weekday" else ():
            gap = max(other.value.start - value.end, value.start - other.value.end)
            if other.value.kind == "date" and gap <= _WEEKDAY_REACH and (year := self._year_of(other)):
                if not (date := other.value.days[0].date(year)) or other.value.days[1:]:
                    continue
                weekday, day = spelled_date(date).split(" ", 1)
                if date.weekday() not in value.amounts:
                    return Finding(value, "conflicting", f"{day} is a {weekday}")
                return finding if finding.standing == "stated" else Finding(value, "derived", f"{day} is {value.text}")
        return finding

    def _year_of(self, finding: Finding) -> int:
        """A date's year: its own, that of the date that states it, or the only one given for about that month."""
        dates = [finding.value, *(finding.given[1:] if finding.given else ())]
        own = max(day.year for date in dates if isinstance(date, Value) for day in date.days)
        month = finding.value.days[0].month
        around = (day for entry in (*self.chosen, *self.runners_up[:1]) for v in entry.values for day in v.days)
        years = {day.year for day in around if day.year and abs(day.month - month) <= 1}
        return own or (years.pop() if len(years) == 1 else 0)

    def calculations(self) -> list[Calculation]:
        return [*calculations(list(self._operands()), self.said), *self._aggregates]

    def _current_calculations(self) -> list[Calculation]:
        """They are worked out again only when another value has come to hold."""
        operands = list(self._operands())
        if not self._worked_out or self._worked_out[0] != operands:
            self._worked_out = operands, self.calculations()
        return self._worked_out[1]
