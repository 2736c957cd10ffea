"""A value that a text states, and when two values are the same."""

import datetime
import math
import re
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Literal, NamedTuple

from lqc_guard.verify.values.vocabulary import PERCENT, conversion

MINUTES_A_DAY = 24 * 60
_LEAP_YEAR = 2000
_YEAR = re.compile(r"[12]\d{3}")
_FURTHEST_ROUNDING = 0.11
"""How far rounding may move a value, as a share of it: 2.2 is about 2, and 2.4 is not."""


class Day(NamedTuple):
    """A date, with 0 for any part that is not given."""

    year: int
    month: int
    day: int

    def agrees(self, other: "Day") -> bool:
        """Whether `other` could be this day. Only the year may be missing from it."""
        same_year = self.year == other.year or not (self.year and other.year)
        return same_year and self.month == other.month and self.day in (0, other.day)

    def date(self, year: int = _LEAP_YEAR) -> datetime.date | None:
        try:
            return datetime.date(self.year or year, self.month, self.day)
        except ValueError:
            return None


@dataclass(frozen=True)
class Value:
    kind: Literal["number", "date", "time", "weekday"]
    text: str = ""
    start: int = 0
    end: int = 0
    amounts: tuple[float, ...] = ()
    """Each way to read it, likeliest first. A time counts minutes from midnight, and a weekday days from Monday."""
    days: tuple[Day, ...] = ()
    """The same for a date."""
    step: float = 1.0
    """The place of a number's last digit: 0.01 for "6.95"."""
    unit: str = ""
    noun: str = ""
    """What it counts or measures: its key in a record, or else the word after it."""
    hedged: bool = False
    """It follows a word such as "about"."""
    is_a_fall: bool = False
    """A word gives its sign, as in "down 0.4"."""

    @cached_property
    def dimension(self) -> str:
        return conversion(self.unit).dimension

    @property
    def weekdays(self) -> set[float]:
        if self.kind == "weekday":
            return set(self.amounts)
        return {date.weekday() for day in self.days if day.year and (date := day.date())}

    @property
    def is_year(self) -> bool:
        return bool(_YEAR.fullmatch(self.text))

    @property
    def round_step(self) -> float:
        """The step that it may have been rounded to: 100 for "about 1,200". A year is never rounded."""
        step, amount = self.step, abs(self.amounts[0])
        while step >= 1 and amount and amount % (step * 10) == 0 and self.hedged and not self.is_year:
            step *= 10
        return step


class Match(IntEnum):
    NONE = 0
    OPPOSITE_SIGN = 1
    ROUNDED = 2
    EXACT = 3


def converted(amount: float, unit: str, wanted: str) -> float | None:
    """The amount in the wanted unit, or `None` if they measure different things. No unit fits any."""
    if unit == wanted or not (unit and wanted):
        return amount
    source, target = conversion(unit), conversion(wanted)
    if source.dimension != target.dimension:
        return None
    return (amount * source.factor + source.offset - target.offset) / target.factor


def match_amount(claimed: Value, amount: float) -> Match:
    """How the claimed number compares with an amount in its own unit."""
    best = Match.NONE
    for own in claimed.amounts:
        gap = abs(own - amount)
        if math.isclose(own, amount, abs_tol=1e-9):
            return Match.EXACT
        if gap <= claimed.round_step * 0.5001 and gap <= _FURTHEST_ROUNDING * abs(amount):
            best = Match.ROUNDED
        elif math.isclose(own, -amount):
            best = max(best, Match.OPPOSITE_SIGN)
    return best


def _match_numbers(claimed: Value, given: Value) -> Match:
    amounts = [converted(amount, given.unit, claimed.unit) for amount in given.amounts]
    if claimed.unit == PERCENT and not given.unit and given.step < 1:
        amounts += [amount * 100 for amount in given.amounts]
    if claimed.is_a_fall or given.is_a_fall:
        amounts += [-amount for amount in amounts if amount is not None]
    return max((match_amount(claimed, amount) for amount in amounts if amount is not None), default=Match.NONE)


def _bare_parts(value: Value) -> set[float]:
    """The numbers that can stand for it alone, as in "3 to 5 March" and "9 to 11 am"."""
    if value.kind == "time":
        return {hour for minutes in value.amounts for hour in (minutes / 60, minutes / 60 % 12 or 12)}
    return {part for day in value.days for part in (day.year, day.day) if part}


def match(claimed: Value, given: Value) -> Match:
    """Whether the given value says what the claimed one does."""
    if claimed.kind == given.kind == "number":
        return _match_numbers(claimed, given)
    if claimed.kind == "weekday":
        same = bool(claimed.weekdays & given.weekdays)
    elif claimed.kind == given.kind == "date":
        same = any(own.agrees(other) for own in claimed.days for other in given.days)
    elif claimed.kind == given.kind == "time":
        same = bool(set(claimed.amounts) & set(given.amounts))
    elif claimed.kind == "number":
        units = ("", "hour") if given.kind == "time" else ("", "year")
        same = claimed.unit in units and claimed.amounts[0] in _bare_parts(given)
    else:
        same = claimed.kind == "time" and given.unit == "hour" and given.amounts[0] in _bare_parts(claimed)
    return Match.EXACT if same else Match.NONE


def swaps_unit(claimed: Value, given: Value) -> bool:
    """Whether the figure was kept and its unit changed, as in "14 miles" for "14 km"."""
    units_differ = bool(claimed.unit and given.unit) and claimed.unit != given.unit
    return units_differ and claimed.dimension == given.dimension and claimed.amounts[:1] == given.amounts[:1]


def written(amount: float) -> str:
    """An amount as a person would write it."""
    text = f"{amount:,.2f}" if abs(amount) >= 1 else f"{amount:.3g}"
    return text.removesuffix(".00")
