"""Works a claimed date, weekday or time out from another one and a duration."""

import datetime
import math
from collections.abc import Sequence
from typing import NamedTuple

from lqc_guard.verify.values.arithmetic import Operand, cheapest
from lqc_guard.verify.values.moments import spelled_date
from lqc_guard.verify.values.value import MINUTES_A_DAY, Day, Value, converted, match

_PLAUSIBLE_MOMENTS = 16
"""About how many dates or times a wrong one is drawn from."""
_LONGEST_SHIFT_DAYS = 3660


class Derivation(NamedTuple):
    text: str
    """The calculation, without its result."""
    chance: float
    """That it gives the claimed value by accident."""


def _shifted(moment: Operand, length: Operand, sign: int) -> Value | None:
    minutes = sign * (converted(length.value.amounts[0], length.value.unit, "minute") or 0)
    if moment.value.kind == "time":
        return (
            Value("time", amounts=((moment.value.amounts[0] + minutes) % MINUTES_A_DAY,))
            if minutes % MINUTES_A_DAY
            else None
        )
    day, days = moment.value.days[0], round(minutes / MINUTES_A_DAY)
    if not (date := day.date()) or not 0 < abs(days) < _LONGEST_SHIFT_DAYS or not 100 < date.year < 9000:
        return None
    if length.value.unit in ("month", "year"):
        months = sign * round(converted(length.value.amounts[0], length.value.unit, "month") or 0)
        year, month = divmod(date.year * 12 + date.month - 1 + months, 12)
        return Value("date", days=(Day(year if day.year else 0, month + 1, date.day),))
    date += datetime.timedelta(days=days)
    return Value("date", spelled_date(date), days=(Day(date.year if day.year else 0, date.month, date.day),))


def derive_moment(claimed: Value, operands: Sequence[Operand]) -> Derivation | None:
    """A date, weekday or time, as another one moved by a duration."""
    lengths = cheapest((operand for operand in operands if operand.value.dimension == "duration"), "number")
    options = sorted(
        (moment.cost + length.cost, bool(match(claimed, result)), f"{length.name} {word} {moment.name}")
        for moment in cheapest(operands, "time" if claimed.kind == "time" else "date")
        for length in lengths
        for sign, word in ((1, "after"), (-1, "before"))
        if (result := _shifted(moment, length, sign))
    )
    for cost, hit, text in options:
        if hit:
            tried = sum(option[0] <= cost for option in options)
            return Derivation(text, 1 - math.exp(-tried / (7 if claimed.kind == "weekday" else _PLAUSIBLE_MOMENTS * 2)))
    return None
