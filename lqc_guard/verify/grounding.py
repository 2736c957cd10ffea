"""Accounts for each value of a claim: the evidence states it, it follows from values that are stated, or neither."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Literal, NamedTuple

from lqc_guard.terms import has_digit, stem
from lqc_guard.text import word_list
from lqc_guard.verify.columns import Columns
from lqc_guard.verify.evidence.index import Entry
from lqc_guard.verify.evidence.statement import shown_key
from lqc_guard.verify.values.arithmetic import Calculation, Operand, Origin, calculations, only_interval
from lqc_guard.verify.values.intent import intent
from lqc_guard.verify.values.moments import spelled_date
from lqc_guard.verify.values.options import Options, options
from lqc_guard.verify.values.shifts import derive_moment
from lqc_guard.verify.values.surroundings import Surroundings, stems, stems_beside
from lqc_guard.verify.values.value import Match, Value, converted, match, swaps_unit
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
_MOST_TOTALS, _TOTAL_COST = 4, 0.3
"""So many of the tables' totals go on as operands, each at this much more than its own cost."""
_LIKELY_MEANT = 0.25
"""From this probability a calculation is taken for the one that a claim got wrong."""
_WEEKDAY_REACH = 6
"""Characters between a weekday and the date that it belongs to."""


class Finding(NamedTuple):
    value: Value
    standing: Standing
    note: str | None = None
    """What the model is told: the calculation, or the conflict."""
    chance: float = 0.0
    """For a derived value, that its derivation is a coincidence. For a missing number, that it is wrong."""
    given: tuple[Entry, Value] | None = None
    """Where the chosen statements have it, or its figure with another sign or unit."""
    near_miss: float = 0.0
    """For a missing number: the probability that it means the calculation in its note, or else the given value."""

    @property
    def holds(self) -> bool:
        return self.standing not in ("conflicting", "missing")


def _named(value: Value, entry: Entry | None = None) -> str:
    return f"{value.noun} {value.text}" if entry and entry.statement.fields and shown_key(value.noun) else value.text


def _in_statement(value: Value, entry: Entry, cost: float, origin: Origin) -> Operand:
    statement = entry.statement
    is_in_label = value not in entry.values
    beside = stems_beside(value, statement.label if is_in_label else statement.text)
    if statement.fields and not is_in_label:
        beside = stems(value.noun)
    return Operand(value, cost, _named(value, entry), origin, beside, entry.stems)


def _derived(value: Value, calculation: str, chance: float, *, is_rounded: bool = False) -> Finding:
    note = f"{calculation} is {'about ' * is_rounded}{value.text}"
    return Finding(value, "derived", note if chance <= _TOLD_CHANCE else None, chance)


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

    text: str
    values: Sequence[Value]
    said: set[str]
    chosen: Sequence[Entry]
    runners_up: Sequence[Entry]
    asked: Sequence[Entry]
    tables: Sequence[Columns]
    earlier: Sequence[Value]
    listed: Sequence[Value]
    findings: list[Finding] = field(init=False)

    def __post_init__(self) -> None:
        self.findings = [self._look_up(value) for value in self.values]
        # A total can be written before its parts, so one that fails is tried again once others are found.
        for _ in range(2):
            before = self.findings
            self.findings = [self._derive(f) if not f.holds or f.standing == "elsewhere" else f for f in before]
            if [f.holds for f in self.findings] == [f.holds for f in before] or all(f.holds for f in self.findings):
                break
        self.findings = [self._check_weekday(self._beside_totals(finding)) for finding in self.findings]

    def _look_up(self, value: Value) -> Finding:
        found, given = _best_match(value, [entry for entry in self.chosen if not entry.source.by_user])
        if found is Match.EXACT:
            return Finding(value, "stated", given=given)
        if _best_match(value, [*self.asked, *(e for e in self.chosen if e.source.by_user)])[0] is Match.EXACT:
            return Finding(value, "asked")
        if _best_match(value, self.runners_up)[0] is Match.EXACT:
            return Finding(value, "elsewhere")
        return Finding(value, _INEXACT_STANDINGS[found], given=given)

    def _operands(self, claimed: Value) -> list[Operand]:
        """All that `claimed` may be worked out from, which is never itself."""
        held = (finding.value for finding in self.findings if finding.holds)
        own = [Operand(value, _IN_CLAIM, value.text, "claim", stems_beside(value, self.text)) for value in held]
        others = [operand for operand in own + self._given_operands if operand.value is not claimed]
        return [one for one in others if one.origin == "worked out" or match(claimed, one.value) is not Match.EXACT]

    @cached_property
    def _given_operands(self) -> list[Operand]:
        found = [
            _in_statement(value, entry, _IN_QUESTION, "question") for entry in self.asked for value in entry.values
        ]
        for age, value in enumerate(self.earlier):
            found.append(Operand(value, _IN_EARLIER_CLAIM + age * _PER_RANK / 2, value.text, "earlier claim"))
        places: list[tuple[Entry, float, Origin]] = [
            (entry, _IN_QUESTION + _PER_RANK, "user") if entry.source.by_user else (entry, cost, "chosen")
            for entry, cost in zip(self.chosen, count(_IN_BEST_STATEMENT, _PER_RANK))
        ]
        with_values = [entry for entry in self.runners_up if entry.values][:_RUNNERS_UP_READ]
        for entry, cost, origin in [*places, *((entry, _IN_RUNNER_UP, "runner-up") for entry in with_values)]:
            for value in entry.values + entry.label_values:
                found.append(_in_statement(value, entry, cost + (0 if self.is_said(value) else _KEY_NOT_SAID), origin))
        totals = [made for made in self._aggregates if made.aggregate != "average" and made.cost <= _MOST_COUNT_COST]
        for made in sorted(totals, key=lambda made: made.cost)[:_MOST_TOTALS]:
            found.append(made._replace(cost=made.cost + _TOTAL_COST).as_operand())
        return found

    def is_said(self, value: Value) -> bool:
        """Whether the claim names what the value measures."""
        return any(stem(word) in self.said for word in value.noun.split())

    @cached_property
    def _aggregates(self) -> list[Calculation]:
        found = [calculation for table in self.tables for calculation in table.calculations(self.said)]
        if len(self.listed) > 2 and len({value.unit for value in self.listed}) == 1:
            total = sum(value.amounts[0] for value in self.listed)
            name = "the sum of the items above"
            found.append(Calculation(_IN_CLAIM, total, self.listed[0].unit, name, aggregate="total of items"))
        return found

    def _derive(self, finding: Finding) -> Finding:
        value = finding.value
        if finding.standing == "conflicting":
            return finding
        if value.kind == "number":
            return self._derive_number(finding) if value.amounts[0] else finding
        derivation = derive_moment(value, self._operands(value))
        return _derived(value, *derivation) if derivation and derivation.chance <= _MOST_CHANCE else finding

    def _derive_number(self, finding: Finding) -> Finding:
        value = finding.value
        meant, fit, certainty, wrong = intent().reckon(*self.options(value))
        if meant and fit and (chance := 1 - certainty) <= _MOST_CHANCE:
            return _derived(value, meant.text, chance, is_rounded=fit is Match.ROUNDED)
        if finding.standing == "elsewhere":
            return finding
        if given := self._in_another_unit(value):
            return Finding(value, "missing", chance=1, given=given, near_miss=1)
        if meant and not fit and certainty >= _LIKELY_MEANT:
            return Finding(value, "missing", meant.with_result, wrong, near_miss=certainty)
        # The options leave out results that are far from the claimed number.
        if value.dimension == "duration" and not fit and (interval := only_interval(self._operands(value))):
            return Finding(value, "missing", interval.with_result, wrong, near_miss=_LIKELY_MEANT)
        return Finding(value, "missing", chance=wrong)

    def _in_another_unit(self, claimed: Value) -> tuple[Entry, Value] | None:
        sources = (entry for entry in self.chosen if not entry.source.by_user)
        return next(((entry, one) for entry in sources for one in entry.values if swaps_unit(claimed, one)), None)

    def options(self, claimed: Value) -> tuple[Options, Surroundings]:
        """The calculations that a number of the claim may stand for, and the words that tell which."""
        operands = self._operands(claimed)
        question = frozenset[str]().union(*(entry.stems for entry in self.asked))
        said = frozenset(stem for stem in self.said if not has_digit(stem))
        around = Surroundings(stems_beside(claimed, self.text), said, question)
        stated = [amount for operand in operands if operand.value.text for amount in operand.value.amounts[:1]]
        found = [*calculations(tuple(operands), said), *self._aggregates]
        return options(claimed, found, around, stated), around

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
