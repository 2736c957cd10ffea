"""Works a claimed value out from the values around it.

Among enough numbers, some sum gives anything. So each operand has a cost, by how loosely it is tied to the claim, and
a derivation comes with the chance that calculations as cheap as it would have hit the value by accident.
"""

import datetime
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from typing import NamedTuple

from lqc_guard.verify.values.moments import spelled_date
from lqc_guard.verify.values.value import MINUTES_A_DAY, Day, Match, Value, converted, match, match_amount, written
from lqc_guard.verify.values.vocabulary import COUNT, MONEY, PERCENT

_MOST_OPERANDS, _MOST_IN_THREES = 14, 8
_THIRD_OPERAND_COST, _UNLIKE_COST, _ROUNDED_COST, _LOOSE_UNIT_COST = 1.0, 1.0, 0.5, 0.7
_PLAIN_COST, _CHANCE_PER_COST = 1.8, 0.15
"""In the written answers, calculations up to this cost are mostly meant, and dearer ones ever more often accidents."""
_NEIGHBOURHOOD = 0.3
"""Results within this share of the claimed amount show how crowded its part of the number line is."""
_COARSEST_STEPS, _FINE_STEPS = 20, 100
_PLAUSIBLE_MOMENTS = 16
"""About how many dates or times a wrong one is drawn from."""
_LONGEST_SHIFT_DAYS = 3660
# Numbers that rates and periods bring with them unsaid.
_IMPLIED = (
    (12, "12 months", {"year", "yearl", "annua", "jahr", "ano", "anual", "an", "annee", "年"}),
    (7, "7 days", {"week", "weekl", "woche", "seman", "semai", "周", "週"}),
    (2, "2", {"both", "half", "doubl", "pair", "retur"}),
)
_IMPLIED_COST, _UNSAID_COST = 0.8, 2.2


class Operand(NamedTuple):
    value: Value
    cost: float
    name: str
    """How a note refers to it."""


class Calculation(NamedTuple):
    cost: float
    amount: float
    unit: str
    template: str
    operands: tuple[Operand, ...] = ()
    about: frozenset[str] = frozenset()
    """For a table's total or count: the stems of what it sums or counts."""

    @property
    def text(self) -> str:
        return self.template.format(*(operand.name for operand in self.operands)) if self.operands else self.template

    @property
    def with_result(self) -> str:
        suffix = {"": "", COUNT: "", MONEY: "", PERCENT: "%"}.get(self.unit, f" {self.unit}s")
        return f"{self.text} is {written(self.amount)}{suffix}"


class Derivation(NamedTuple):
    text: str
    """The calculation, without its result."""
    chance: float
    rounded: bool = False


class NearMiss(NamedTuple):
    text: str
    distance: float
    """The logarithm of the ratio between its result and the claimed amount."""
    is_alone: bool
    """No other calculation is about as cheap."""


def _of(template: str, amount: float, unit: str, *operands: Operand, extra: float = 0.0) -> Calculation:
    return Calculation(sum(operand.cost for operand in operands) + extra, amount, unit, template, operands)


def _amount(operand: Operand) -> float:
    return operand.value.amounts[0]


def _share(operand: Operand) -> float | None:
    if operand.value.unit == PERCENT:
        return _amount(operand) / 100
    return _amount(operand) if not operand.value.unit and 0 < _amount(operand) < 1 else None


def _addend(first: Operand, second: Operand) -> tuple[float, float] | None:
    """The second amount in the first's unit, and the extra cost of adding things that may not be alike."""
    amount = converted(_amount(second), second.value.unit, first.value.unit)
    if amount is None or (first.value.unit == PERCENT) != (second.value.unit == PERCENT):
        return None
    if first.value.dimension != second.value.dimension:
        return amount, _UNLIKE_COST
    alike = first.value.unit or first.value.noun == second.value.noun
    return amount, 0.0 if alike else _UNLIKE_COST / 2


def _product_unit(first: Operand, second: Operand) -> str | None:
    """`None` where multiplying makes no sense, as for two prices."""
    units = first.value.unit, second.value.unit
    if PERCENT in units or (units[0] and first.value.dimension == second.value.dimension != "duration"):
        return None
    return MONEY if MONEY in units else ""


def _of_two(operands: Sequence[Operand]) -> Iterator[Calculation]:
    for a, b in combinations(operands, 2):
        if addend := _addend(a, b):
            unit = a.value.unit or b.value.unit
            yield _of("{} + {}", _amount(a) + addend[0], unit, a, b, extra=addend[1])
            ordered = (a, b) if _amount(a) >= addend[0] else (b, a)
            yield _of("{} − {}", abs(_amount(a) - addend[0]), unit, *ordered, extra=addend[1])
        if (product_unit := _product_unit(a, b)) is not None:
            yield _of("{} × {}", _amount(a) * _amount(b), product_unit, a, b, extra=_UNLIKE_COST / 2)
    for a, b in permutations(operands, 2):
        yield from _ordered_pair(a, b)


def _ordered_pair(a: Operand, b: Operand) -> Iterator[Calculation]:
    amount, unit = _amount(a), a.value.unit
    if unit == PERCENT or not _amount(b):
        return
    if (share := _share(b)) is not None:
        yield _of("{1} of {0}", amount * share, unit, a, b)
        yield _of("{} plus {}", amount * (1 + share), unit, a, b, extra=_UNLIKE_COST / 2)
        yield _of("{} less {}", amount * (1 - share), unit, a, b, extra=_UNLIKE_COST / 2)
    if b.value.unit == PERCENT:
        return
    if (addend := _addend(a, b)) and (base := addend[0]):
        yield _of("{} out of {}", 100 * amount / base, PERCENT, a, b, extra=addend[1])
        backwards = _UNLIKE_COST * (a.value.noun != b.value.noun and a.value.start < b.value.start)
        yield _of(
            "the change from {1} to {0}", 100 * (amount - base) / base, PERCENT, a, b, extra=addend[1] + backwards
        )
    per = MONEY if unit == MONEY and b.value.unit != MONEY else ""
    yield _of("{} ÷ {}", amount / _amount(b), per, a, b, extra=_UNLIKE_COST)


def _sums_of_three(a: Operand, b: Operand, c: Operand) -> Iterator[Calculation]:
    if not ((first := _addend(c, a)) and (second := _addend(c, b))):
        return
    both, unit, extra = first[0] + second[0], c.value.unit, _THIRD_OPERAND_COST + max(first[1], second[1])
    if _amount(c) > both:
        yield _of("{} − {} − {}", _amount(c) - both, unit, c, a, b, extra=extra)
    else:
        yield _of("{} + {} − {}", both - _amount(c), unit, a, b, c, extra=extra)
    if _amount(c) >= max(first[0], second[0]):  # once for each three
        yield _of("{} + {} + {}", _amount(c) + both, unit, c, a, b, extra=extra)


def _products_of_three(a: Operand, b: Operand, c: Operand) -> Iterator[Calculation]:
    extra = _THIRD_OPERAND_COST + _UNLIKE_COST / 2
    if (unit := _product_unit(a, b)) is not None:
        product = _amount(a) * _amount(b)
        if (share := _share(c)) is not None:
            yield _of("{} × {} less {}", product * (1 - share), unit, a, b, c, extra=extra)
            yield _of("{} × {} plus {}", product * (1 + share), unit, a, b, c, extra=extra)
        if c.value.unit != PERCENT and unit in ("", c.value.unit):
            yield _of("{} × {} + {}", product + _amount(c), c.value.unit, a, b, c, extra=extra)
            template = "{} × {} − {}" if product >= _amount(c) else "{2} − {0} × {1}"
            yield _of(template, abs(product - _amount(c)), c.value.unit, a, b, c, extra=extra)
        if not unit and c.value.unit == MONEY:
            yield _of("{} × {} × {}", product * _amount(c), MONEY, a, b, c, extra=extra)
    if (addend := _addend(a, b)) and (unit := _product_unit(a, c)) is not None:
        extra += _UNLIKE_COST / 2 + addend[1]
        yield _of("({} + {}) × {}", (_amount(a) + addend[0]) * _amount(c), unit, a, b, c, extra=extra)
        ordered = (a, b) if _amount(a) >= addend[0] else (b, a)
        yield _of("({} − {}) × {}", abs(_amount(a) - addend[0]) * _amount(c), unit, *ordered, c, extra=extra)


def _of_three(operands: Sequence[Operand]) -> Iterator[Calculation]:
    for a, b in combinations(operands, 2):
        for c in operands:
            if c is not a and c is not b:
                yield from _sums_of_three(a, b, c)
                yield from _products_of_three(a, b, c)


def _of_four(operands: Sequence[Operand]) -> Iterator[Calculation]:
    for four in combinations(operands, 4):
        if len({(operand.value.unit, operand.value.unit or operand.value.noun) for operand in four}) == 1:
            yield _of(
                "{} + {} + {} + {}", sum(map(_amount, four)), four[0].value.unit, *four, extra=_THIRD_OPERAND_COST
            )


def _complements(operands: Sequence[Operand]) -> Iterator[Calculation]:
    for a in operands:
        if (share := _share(a)) is not None:
            yield _of("100% − {}", 100 * (1 - share), PERCENT, a, extra=_UNSAID_COST)


def _by_period(numbers: Sequence[Operand], found: Sequence[Calculation], said: set[str]) -> Iterator[Calculation]:
    """With a factor that the claim's words bring along unwritten, as "a year" brings twelve months."""
    for factor, name, stems in _IMPLIED:
        cost = _IMPLIED_COST if said & stems else _UNSAID_COST
        for a in numbers:
            if a.value.unit != PERCENT:
                yield _of(f"{{}} × {name}", _amount(a) * factor, a.value.unit, a, extra=cost)
                yield _of(f"{{}} ÷ {name}", _amount(a) / factor, a.value.unit, a, extra=cost + _UNLIKE_COST / 2)
        for made in found if said & stems else ():
            if made.unit == MONEY:
                template = f"({made.template}) × {name}"
                yield Calculation(made.cost + cost + _UNLIKE_COST, made.amount * factor, MONEY, template, made.operands)


def _dates(first: Value, second: Value) -> tuple[datetime.date, datetime.date] | None:
    year = first.days[0].year or second.days[0].year
    a, b = (value.days[0].date(year) if year else value.days[0].date() for value in (first, second))
    return (a, b) if a and b else None


def _intervals(operands: Sequence[Operand]) -> Iterator[Calculation]:
    for a, b in permutations(operands, 2):
        if a.value.kind == b.value.kind == "time":
            minutes = _amount(b) - _amount(a)
            overnight = _UNLIKE_COST * (minutes < 0)
            yield _of("from {} to {}", minutes % MINUTES_A_DAY, "minute", a, b, extra=overnight)
        elif a.value.kind == b.value.kind == "weekday":
            yield _of("from {} to {}", (_amount(b) - _amount(a)) % 7, "day", a, b, extra=_UNLIKE_COST)
        elif a.value.kind == b.value.kind == "date" and (dates := _dates(a.value, b.value)) and dates[0] < dates[1]:
            days = (dates[1] - dates[0]).days
            yield _of("from {} to {}", days, "day", a, b)
            yield _of("from {} to {}, counting both", days + 1, "day", a, b, extra=_UNLIKE_COST)


def _cheapest(operands: Iterable[Operand], *kinds: str) -> list[Operand]:
    distinct: dict[object, Operand] = {}
    for operand in sorted(operands, key=lambda operand: operand.cost):
        if operand.value.kind in kinds:
            distinct.setdefault((operand.value.amounts, operand.value.days, operand.value.dimension), operand)
    return list(distinct.values())[:_MOST_OPERANDS]


def calculations(operands: Sequence[Operand], said: set[str]) -> list[Calculation]:
    """Every number that a step or two of arithmetic makes of the operands. `said` holds the claim's stems."""
    numbers = _cheapest(operands, "number")
    intervals = _intervals(_cheapest(operands, "time", "date") + _cheapest(operands, "weekday")[:3])
    closest = numbers[:_MOST_IN_THREES]
    found = [*_complements(numbers), *_of_two(numbers), *_of_three(closest), *_of_four(closest), *intervals]
    return [*found, *_by_period(numbers, found, said)]


def _results(claimed: Value, found: Iterable[Calculation]) -> Iterator[tuple[Calculation, float]]:
    """The calculations whose result is the claimed kind of thing, each with that result in the claimed unit."""
    for calculation in found:
        amount = converted(calculation.amount, calculation.unit, claimed.unit)
        if amount is not None and (calculation.unit == PERCENT) == (claimed.unit == PERCENT):
            loose = _LOOSE_UNIT_COST * ((calculation.unit in ("", COUNT)) == bool(claimed.unit))
            yield calculation._replace(cost=calculation.cost + loose) if loose else calculation, amount


def _may_be_rounded(claimed: Value) -> bool:
    """A plain "20" is no way to write a result of 19.5."""
    digits = abs(claimed.amounts[0]) / claimed.step
    return claimed.hedged or claimed.unit == PERCENT or claimed.step < 1 or digits >= _FINE_STEPS


def derive_number(claimed: Value, found: Iterable[Calculation]) -> Derivation | None:
    size = abs(claimed.amounts[0])
    reach = max(_NEIGHBOURHOOD * size, 2 * claimed.step)
    near = [(made, amount) for made, amount in _results(claimed, found) if abs(abs(amount) - size) <= reach]
    hits = []
    for calculation, amount in near:
        # "Down 8%" has no sign, and "+8%" has.
        fit = match_amount(claimed, math.copysign(amount, claimed.amounts[0]))
        if fit and not (amount < 0 and claimed.text.startswith("+")):
            rounded = fit is Match.ROUNDED
            if rounded and not _may_be_rounded(claimed):
                continue
            coarse = rounded and claimed.round_step > claimed.step
            hits.append((calculation.cost + _ROUNDED_COST * (rounded + 2 * coarse), calculation.text, rounded))
    if not hits:
        return None
    cost, text, rounded = min(hits)
    roundness = replace(claimed, hedged=True).round_step
    step = claimed.round_step if rounded else min(roundness, max(claimed.step, size / _COARSEST_STEPS))
    others = {round(amount, 6) for made, amount in near if made.cost <= cost}
    if not rounded:  # Only a result as round as the claim could have equalled it.
        others = {amount for amount in others if math.isclose(amount, round(amount / claimed.step) * claimed.step)}
    crowding = max(1, len(others)) * step / (2 * reach) * min(1, (cost + 1) / (_PLAIN_COST + 1))
    far_fetched = _CHANCE_PER_COST * max(0, cost - _PLAIN_COST)
    return Derivation(text, 1 - math.exp(-crowding - far_fetched), rounded)


def nearest_calculation(claimed: Value, found: Iterable[Calculation], most_cost: float) -> NearMiss | None:
    """The cheap calculation that the claim most likely got wrong."""
    size = abs(claimed.amounts[0])
    options = [
        (abs(math.log(amount / size)), made)
        for made, amount in _results(claimed, found)
        if made.cost <= most_cost and amount > 0 and size > 0
    ]
    if not options:
        return None
    distance, made = min(options, key=lambda option: option[0] + option[1].cost / 10)
    is_alone = len({option[1].amount for option in options if option[1].cost <= made.cost + _UNLIKE_COST / 2}) == 1
    return NearMiss(made.with_result, distance, is_alone)


def _shifted(moment: Operand, length: Operand, sign: int) -> Value | None:
    minutes = sign * (converted(_amount(length), length.value.unit, "minute") or 0)
    if moment.value.kind == "time":
        return (
            Value("time", amounts=((_amount(moment) + minutes) % MINUTES_A_DAY,)) if minutes % MINUTES_A_DAY else None
        )
    day, days = moment.value.days[0], round(minutes / MINUTES_A_DAY)
    if not (date := day.date()) or not 0 < abs(days) < _LONGEST_SHIFT_DAYS or not 100 < date.year < 9000:
        return None
    if length.value.unit in ("month", "year"):
        months = sign * round(converted(_amount(length), length.value.unit, "month") or 0)
        year, month = divmod(date.year * 12 + date.month - 1 + months, 12)
        return Value("date", days=(Day(year if day.year else 0, month + 1, date.day),))
    date += datetime.timedelta(days=days)
    return Value("date", spelled_date(date), days=(Day(date.year if day.year else 0, date.month, date.day),))


def derive_moment(claimed: Value, operands: Sequence[Operand]) -> Derivation | None:
    """A date, weekday or time, as another one moved by a duration."""
    lengths = _cheapest((operand for operand in operands if operand.value.dimension == "duration"), "number")
    options = sorted(
        (moment.cost + length.cost, bool(match(claimed, result)), f"{length.name} {word} {moment.name}")
        for moment in _cheapest(operands, "time" if claimed.kind == "time" else "date")
        for length in lengths
        for sign, word in ((1, "after"), (-1, "before"))
        if (result := _shifted(moment, length, sign))
    )
    for cost, hit, text in options:
        if hit:
            tried = sum(option[0] <= cost for option in options)
            return Derivation(text, 1 - math.exp(-tried / (7 if claimed.kind == "weekday" else _PLAUSIBLE_MOMENTS * 2)))
    return None
