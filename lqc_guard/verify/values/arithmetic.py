"""Lists what a step or two of arithmetic makes of the values around a claim.

Each operand has a cost, by how loosely it is tied to the claim, and only the cheapest are combined.
"""

import datetime
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import combinations, permutations
from typing import Literal, NamedTuple

from lqc_guard.verify.values.value import MINUTES_A_DAY, Value, converted, written
from lqc_guard.verify.values.vocabulary import COUNT, MONEY, PERCENT

_MOST_OPERANDS, _MOST_IN_THREES, _MOST_IN_FOURS = 18, 9, 7
_MOST_INTERVALS = 2
"""The cheapest lengths of time go on as operands, as a stay's nights do to its price."""
_MOST_WEEKDAYS = 3
_REMEMBERED_LISTS = 2
"""A claim's next value mostly has the same operands."""
_MOST_PACKS = 100
"""A quotient up to this may be a number of whole things to buy."""
_THIRD_OPERAND_COST, _UNLIKE_COST = 1.0, 1.0
# Numbers that rates and periods bring with them unsaid.
_IMPLIED = (
    (12, "12 months", {"year", "yearl", "annua", "jahr", "ano", "anual", "an", "annee", "年"}),
    (7, "7 days", {"week", "weekl", "woche", "seman", "semai", "周", "週"}),
    (2, "2", {"both", "half", "doubl", "pair", "retur"}),
)
_IMPLIED_COST, _UNSAID_COST = 0.8, 2.2


Origin = Literal["claim", "question", "earlier claim", "user", "chosen", "runner-up", "worked out"]


class Operand(NamedTuple):
    value: Value
    cost: float
    name: str
    """How a note refers to it."""
    origin: Origin
    beside: frozenset[str] = frozenset()
    """The stems of its key, or of the words next to it."""
    setting: frozenset[str] = frozenset()
    """Those of its whole statement."""


class Calculation(NamedTuple):
    cost: float
    amount: float
    unit: str
    template: str
    operands: tuple[Operand, ...] = ()
    about: frozenset[str] = frozenset()
    """For a table's total or count: the stems of what it sums or counts."""
    aggregate: Literal["", "count", "total", "average", "total of products", "total of items"] = ""

    @property
    def operation(self) -> str:
        return self.aggregate or self.template

    def as_operand(self) -> Operand:
        noun = " ".join(sorted(self.about))
        value = Value("number", amounts=(self.amount,), unit="" if self.unit == COUNT else self.unit, noun=noun)
        return Operand(value, self.cost, self.text, "worked out", self.about)

    @property
    def text(self) -> str:
        return self.template.format(*(operand.name for operand in self.operands)) if self.operands else self.template

    @property
    def with_result(self) -> str:
        suffix = {"": "", COUNT: "", MONEY: "", PERCENT: "%"}.get(self.unit, f" {self.unit}s")
        return f"{self.text} is {written(self.amount)}{suffix}"


def _of(template: str, amount: float, unit: str, *operands: Operand, extra: float = 0.0) -> Calculation:
    cost = extra
    for operand in operands:  # It runs thousands of times for a claim, and `sum` would take twice as long.
        cost += operand.cost
    return Calculation(cost, amount, unit, template, operands)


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
            if not addend[1]:
                yield _of("the average of {} and {}", (_amount(a) + addend[0]) / 2, unit, a, b, extra=_UNLIKE_COST)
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
        if whole := amount + base:
            yield _of("{0} out of {0} + {1}", 100 * amount / whole, PERCENT, a, b, extra=addend[1] + _UNLIKE_COST)
        backwards = _UNLIKE_COST * (a.value.noun != b.value.noun and a.value.start < b.value.start)
        yield _of(
            "the change from {1} to {0}", 100 * (amount - base) / base, PERCENT, a, b, extra=addend[1] + backwards
        )
    per = MONEY if unit == MONEY and b.value.unit != MONEY else ""
    quotient = amount / _amount(b)
    yield _of("{} ÷ {}", quotient, per, a, b, extra=_UNLIKE_COST)
    if not per and 1 < quotient < _MOST_PACKS and quotient % 1:
        yield _of("{} ÷ {}, rounded up,", math.ceil(quotient), "", a, b, extra=2 * _UNLIKE_COST)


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


def _parts_of_three(a: Operand, b: Operand, c: Operand) -> Iterator[Calculation]:
    """A sum or a difference, divided or taken a percentage of."""
    if not (addend := _addend(a, b)) or addend[1] >= _UNLIKE_COST or a.value.unit == PERCENT or not _amount(c):
        return
    unit, extra = a.value.unit, _THIRD_OPERAND_COST + _UNLIKE_COST
    ordered = (a, b) if _amount(a) >= addend[0] else (b, a)
    for template, amount in (("({} + {})", _amount(a) + addend[0]), ("({} − {})", abs(_amount(a) - addend[0]))):
        if c.value.unit == PERCENT:
            yield _of(f"{template} × {{}}", amount * _amount(c) / 100, unit, *ordered, c, extra=extra)
        else:
            per = MONEY if unit == MONEY and c.value.unit != MONEY else ""
            yield _of(f"{template} ÷ {{}}", amount / _amount(c), per, *ordered, c, extra=extra)


def _of_three(operands: Sequence[Operand]) -> Iterator[Calculation]:
    for a, b in combinations(operands, 2):
        for c in operands:
            if c is not a and c is not b:
                yield from _sums_of_three(a, b, c)
                yield from _products_of_three(a, b, c)
                yield from _parts_of_three(a, b, c)


def _of_four(operands: Sequence[Operand]) -> Iterator[Calculation]:
    for four in combinations(operands, 4):
        if len({(operand.value.unit, operand.value.unit or operand.value.noun) for operand in four}) == 1:
            yield _of(
                "{} + {} + {} + {}", sum(map(_amount, four)), four[0].value.unit, *four, extra=_THIRD_OPERAND_COST
            )
        prices = [operand for operand in four if operand.value.unit == MONEY]
        counts = [operand for operand in four if operand.value.unit not in (MONEY, PERCENT)]
        for first, second in permutations(counts) if len(prices) == len(counts) == 2 else ():
            bill = _amount(first) * _amount(prices[0]) + _amount(second) * _amount(prices[1])
            yield _of("{} × {} + {} × {}", bill, MONEY, first, prices[0], second, prices[1], extra=_THIRD_OPERAND_COST)


def _complements(operands: Sequence[Operand]) -> Iterator[Calculation]:
    for a in operands:
        if (share := _share(a)) is not None:
            yield _of("100% − {}", 100 * (1 - share), PERCENT, a, extra=_UNSAID_COST)


def _by_period(numbers: Sequence[Operand], found: Sequence[Calculation], said: frozenset[str]) -> Iterator[Calculation]:
    """With a factor that the claim's words bring along unwritten, as "a year" brings twelve months."""
    for factor, name, stems in _IMPLIED:
        cost = _IMPLIED_COST if said & stems else _UNSAID_COST
        for a in numbers:
            if a.value.unit != PERCENT and (said & stems or a.origin != "worked out"):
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
    moments = cheapest(operands, "time", "date") + cheapest(operands, "weekday")[:_MOST_WEEKDAYS]
    for a, b in permutations(moments, 2):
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


def _one_for_each_pair(intervals: Iterable[Calculation]) -> list[Calculation]:
    """The cheapest first. Two ways to measure one stretch of time must not be added together."""
    by_ends: dict[frozenset[Operand], Calculation] = {}
    for made in sorted(intervals, key=lambda made: made.cost):
        by_ends.setdefault(frozenset(made.operands), made)
    return list(by_ends.values())


def only_interval(operands: Sequence[Operand]) -> Calculation | None:
    """The time between two moments, if the operands give no other length of time."""
    intervals = _one_for_each_pair(_intervals(operands))
    has_others = any(operand.value.dimension == "duration" for operand in operands)
    return intervals[0] if len(intervals) == 1 and not has_others else None


def cheapest(operands: Iterable[Operand], *kinds: str) -> list[Operand]:
    distinct: dict[object, Operand] = {}
    for operand in sorted(operands, key=lambda operand: operand.cost):
        if operand.value.kind in kinds:
            distinct.setdefault((operand.value.amounts, operand.value.days, operand.value.dimension), operand)
    return list(distinct.values())[:_MOST_OPERANDS]


@lru_cache(maxsize=_REMEMBERED_LISTS)
def calculations(operands: tuple[Operand, ...], said: frozenset[str]) -> list[Calculation]:
    """Every number that a step or two of arithmetic makes of the operands. `said` holds the claim's stems."""
    intervals = list(_intervals(operands))
    lengths = [interval.as_operand() for interval in _one_for_each_pair(intervals)[:_MOST_INTERVALS]]
    numbers = cheapest([*operands, *lengths], "number")
    found = [*_complements(numbers), *_of_two(numbers), *_of_three(numbers[:_MOST_IN_THREES])]
    found += [*_of_four(numbers[:_MOST_IN_FOURS]), *intervals]
    return [*found, *_by_period(numbers, found, said)]
