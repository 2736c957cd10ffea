"""The calculations that a claimed number may stand for, each described by numbers that a small model can weigh."""

import math
from collections.abc import Iterable, Sequence
from itertools import combinations
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from lqc_guard.runtime.arrays import Floats
from lqc_guard.terms import has_digit
from lqc_guard.verify.values.arithmetic import Calculation, Operand, Origin
from lqc_guard.verify.values.surroundings import Surroundings
from lqc_guard.verify.values.value import Match, Value, converted, match_amount
from lqc_guard.verify.values.vocabulary import COUNT, MONEY, PERCENT

_FURTHEST_RATIO, _FURTHEST_GAP = 2.5, 3
"""A wrong number is seldom further from the right one than both of these."""
_MOST_OPTIONS = 400
_MOST_OPERANDS = 4
_FINE_STEPS = 100
_SMALL = 12
_SHORTEST_TELLING_STEM = 3
_POINTS = ("point", "perce", "pp", "pt")
"""Stems after which a bare number may be a difference of percentages."""
_DIMENSIONS = (MONEY, PERCENT, "duration", "")
_DISTANCES = (0.02, 0.06, 0.15, 0.35)

Amounts = NDArray[np.float64]


class Options(NamedTuple):
    calculations: list[Calculation]
    results: Amounts
    """In the claimed number's unit, without sign."""
    fits: list[Match]
    features: Floats
    claimed_features: Floats


def fit(claimed: Value, result: float) -> Match:
    """ "Down 8%" has no sign. A plain "20" is no way to write a result of 19.5."""
    found = match_amount(claimed, -result if claimed.amounts[0] < 0 else result)
    is_fine = claimed.step < 1 or abs(claimed.amounts[0]) / claimed.step >= _FINE_STEPS
    may_be_rounded = claimed.hedged or claimed.unit == PERCENT or is_fine
    return found if found is Match.EXACT or (found is Match.ROUNDED and may_be_rounded) else Match.NONE


def _result(claimed: Value, made: Calculation) -> float | None:
    """In the claimed unit, if it is the claimed kind of thing and near enough."""
    is_in_points = made.unit == PERCENT and claimed.noun in _POINTS
    if (made.unit == PERCENT) != (claimed.unit == PERCENT) and not is_in_points:
        return None
    amount = converted(made.amount, "" if made.unit == COUNT else made.unit, claimed.unit)
    if not amount or (amount < 0 and claimed.text.startswith("+")):
        return None
    result, size = abs(amount), abs(claimed.amounts[0])
    is_near = size / _FURTHEST_RATIO <= result <= size * _FURTHEST_RATIO
    return result if is_near or (abs(result - size) <= _FURTHEST_GAP and result % 1 == 0) else None


def _shared(first: frozenset[str], second: frozenset[str]) -> float:
    both = first & second
    return math.log1p(sum(len(stem) >= _SHORTEST_TELLING_STEM for stem in both)) if both else 0.0


def _kind_features(value: Value) -> list[float]:
    is_small, is_spelled = bool(value.amounts) and abs(value.amounts[0]) <= _SMALL, not has_digit(value.text)
    return [*(value.dimension == name for name in _DIMENSIONS), value.kind != "number", is_small, is_spelled]


def _operand_features(operand: Operand, claimed: Value, around: Surroundings) -> list[float]:
    value = operand.value
    return [
        *(operand.origin == origin for origin in get_args(Origin)),
        operand.cost,
        *(_shared(own, said) for own in (operand.beside, operand.setting) for said in around),
        *_kind_features(value),
        value.is_year,
        value.amounts == (1,),
        value.dimension == claimed.dimension,
        bool(value.noun) and value.noun in around.beside,
    ]


def _pair_features(first: Operand, second: Operand) -> list[float]:
    in_one_statement = bool(first.setting) and first.setting == second.setting
    return [
        in_one_statement,
        in_one_statement and first.value.start < second.value.start,
        first.origin == second.origin,
        first.value.dimension == second.value.dimension,
        bool(first.value.noun) and first.value.noun == second.value.noun,
        _shared(first.beside, second.beside),
    ]


def _operands_features(calculations: Sequence[Calculation], claimed: Value, around: Surroundings) -> list[Floats]:
    """Those of the first, second and last operand, their least and greatest, and those of their pairs."""
    nothing = Operand(Value("number"), 0, "", "worked out")
    operands = {id(nothing): nothing} | {id(own): own for made in calculations for own in made.operands}
    numbers = {key: number for number, key in enumerate(operands)}
    by_operand = np.array([_operand_features(own, claimed, around) for own in operands.values()], np.float32)
    by_pair = np.array([[_pair_features(a, b) for b in operands.values()] for a in operands.values()], np.float32)
    # The last operand fills any places that are left.
    used = [[numbers[id(own)] for own in made.operands] or [0] for made in calculations]
    places = np.array([own + own[-1:] * (_MOST_OPERANDS - len(own)) for own in used], int).reshape(-1, _MOST_OPERANDS)
    first, second, third, _ = places.T
    own = by_operand[places]
    pairs = [by_pair[a, b] for a, b in combinations((first, second, third), 2)]
    return [own[:, 0], own[:, 1], own[:, -1], own.min(axis=1), own.max(axis=1), *pairs]


def _is_multiple(amounts: Amounts, step: float) -> NDArray[np.bool_]:
    return np.isclose(amounts / step, np.round(amounts / step), rtol=0, atol=1e-6)


def _result_features(claimed: Value, results: Amounts, fits: Sequence[Match], stated: Sequence[float]) -> Floats:
    size = abs(claimed.amounts[0])
    distance, gap = np.abs(np.log(results / size)), np.abs(results - size)
    gap_place = 10 ** np.floor(np.log10(gap + claimed.step / _FINE_STEPS))
    _, same_result, times = np.unique(results.round(6), return_inverse=True, return_counts=True)
    columns = [
        *(np.array(fits) == kind for kind in (Match.EXACT, Match.ROUNDED)),
        distance,
        *(distance < limit for limit in _DISTANCES),
        _is_multiple(results, claimed.step),
        _is_multiple(results, claimed.step * 10) == _is_multiple(np.array([size]), claimed.step * 10),
        _is_multiple(gap / gap_place, 1) & (gap > 0),  # One digit differs.
        np.isin(results, stated),
        np.log(times[same_result]),
    ]
    return np.stack(columns, axis=1).astype(np.float32)


def _claimed_features(claimed: Value, fits: Sequence[Match]) -> Floats:
    digits = len(f"{abs(claimed.amounts[0]):.10g}".replace(".", "").strip("0"))
    crowding = np.log1p([len(fits), sum(map(bool, fits))])
    return np.array([*_kind_features(claimed), claimed.hedged, min(digits, 4) / 2, *crowding / 2], np.float32)


def options(claimed: Value, found: Iterable[Calculation], around: Surroundings, stated: Sequence[float]) -> Options:
    """`claimed` is a number other than zero, and `stated` holds the amounts that need no calculation."""
    near = [(made, result) for made in found if (result := _result(claimed, made))]
    near = sorted(near, key=lambda option: option[0].cost)[:_MOST_OPTIONS]
    calculations, results = [made for made, _ in near], np.array([result for _, result in near])
    fits = [fit(claimed, result) for _, result in near]
    own = [
        (
            made.cost,
            made.cost - sum(operand.cost for operand in made.operands),
            len(made.operands) / 2,
            (made.unit in ("", COUNT)) == bool(claimed.unit),
            *(_shared(made.about, said) for said in around),
        )
        for made in calculations
    ]
    claimed_features = _claimed_features(claimed, fits)
    if not near:
        return Options([], results, [], np.zeros((0, 0), np.float32), claimed_features)
    columns = [
        _result_features(claimed, results, fits, stated),
        np.array(own, np.float32),
        np.tile(claimed_features, (len(near), 1)),
        *_operands_features(calculations, claimed, around),
    ]
    return Options(calculations, results, fits, np.hstack(columns), claimed_features)
