"""Finds numbers with their signs, scales and units, however a language groups their digits."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cache

from lqc_guard.terms import stem
from lqc_guard.verify.values.moments import LETTER, any_of
from lqc_guard.verify.values.value import Value, converted
from lqc_guard.verify.values.vocabulary import MONEY, PERCENT, vocabulary

_SYMBOL = r"[$€£¥₹₩₽₺]"
_CURRENCY_CODES = ("usd", "eur", "gbp", "jpy", "cny", "inr", "chf", "cad", "aud", "brl", "mxn", "pln", "sek", "krw")
_CURRENCY_WORDS = ("dollar", "dollars", "euro", "euros", "zł", "kr", "руб", "円", "元", "원")
_DIGITS = r"\d{1,3}(?:[ \u00a0\u202f']\d{3}){1,5}(?:[.,]\d{1,2})?(?!\d)|\d+(?:[.,]\d+){0,6}"
_LONGEST_NUMBER = 24
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,]\d{2,3})*[.,]\d{3}")
_NEXT_WORD = re.compile(r"[ -]?([^\W\d]+)")
_RANGE_JOINT = re.compile(r" ?[-–~] ?| to ")
_DURATION_JOINT = re.compile(r",? ?(?:and |und |et |y |e )?")
_HEDGE = re.compile(
    r"(?:about|around|roughly|nearly|almost|approx\w*\.?|some|over|under|than|close to|circa|ca\.|etwa|rund|knapp|fast|"
    r"gut|unos|unas|casi|cerca de|aproximadamente|environ|près de|presque|около|почти|[~≈约約近약])\s?$",
    re.IGNORECASE,
)
_LONGEST_HEDGE = 18
_FALL = re.compile(r"\b(?:down|fell|fall|drop\w*|los[ts]|declin\w+|decreas\w+|overdrawn)(?: by| of)? $", re.IGNORECASE)
_FALLEN = re.compile(r" (?:below|loss|lower|drop|fall|decrease|decline|overdrawn)\b")
_ENGLISH_AMOUNTS = {"half an": 0.5, "a dozen": 12, "twice": 2}
_FRACTIONS = {"¼": 0.25, "½": 0.5, "¾": 0.75}
_KEY_SCALES = {"thousands": 10**3, "millions": 10**6, "billions": 10**9}
_NO_UNITS = ("min", "year", "month", "week", "day")
"""In a key, "min" is as often the minimum, and the others say when: `days_in_month`."""
_CENT = 0.01
_SUFFIX_SCALES = {"k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "bn": 10**9}


@cache
def _pattern(language: str) -> re.Pattern[str]:
    words = vocabulary(language)
    return re.compile(
        rf"""
        (?: (?<![\w)%°.\-–\0]) (?P<sign>[-−+]|minus\ ) )?
        (?P<before> {_SYMBOL}\ ? | {any_of([*_CURRENCY_CODES, "rs"])}\ ? )?
        (?: (?(before)| (?<!{LETTER}|[\d_\#]) (?<!{LETTER}-) (?<!\d[.,]) )
            (?: (?P<numerator>[1-9])/(?P<denominator>[2-8])(?![\d/])
              | (?P<whole>\d{{1,3}})?(?P<fraction>[{"".join(_FRACTIONS)}]) | (?P<digits>{_DIGITS}) )
          | (?P<word>{any_of([*words.numbers, *_ENGLISH_AMOUNTS])})
          | (?P<article>\ban?)(?=\ hour\ and\ |\ (?:day|week|month|year)\ (?:later|earlier|before|after)) )
        (?: \ ?(?P<scale>{any_of(words.scales)})
          | (?-i:(?P<suffix>{"|".join(_SUFFIX_SCALES)})|(?(before)(?P<millions>m)|(?!)))(?!{LETTER}) )?
        (?: \ ?(?P<percent>[%％]|per\ ?cent\b)
          | \ ?(?P<after>{_SYMBOL}(?!\d)|{any_of([*_CURRENCY_CODES, *_CURRENCY_WORDS])})
          | (?P<cents>\ ?(?:cents|pence)\b|p\b|¢)
          | [\ -]?(?P<unit>{any_of(words.units)}) )?
        """,
        re.IGNORECASE | re.VERBOSE,
    )


def _readings(digits: str, language: str) -> list[tuple[float, float]]:
    """Each amount that the digits can mean, with the place of its last digit. A version number has none."""
    digits = re.sub(r"[\s']", "", digits)
    *wholes, last = re.split(r"[.,]", digits)
    marks = re.findall(r"[.,]", digits)
    if not marks:
        return [(float(digits), 1.0)]
    grouped = (float("".join([*wholes, last])), 1.0)
    decimal = (float(f"{''.join(wholes)}.{last}"), 10.0 ** -len(last))
    if len(set(marks)) > 1:
        return [decimal]
    if not _GROUPED.fullmatch(digits):
        return [] if marks[1:] else [decimal]
    if marks[1:] or marks == [","]:
        return [grouped]
    return [decimal] if language == "en" else [grouped, decimal]


def _number(found: re.Match[str], language: str) -> Value | None:
    words = vocabulary(language)
    word = (found["word"] or "").lower()
    if amount := words.numbers.get(word) or _ENGLISH_AMOUNTS.get(word) or bool(found["article"]):
        readings = [(float(amount), 1.0 if amount >= 1 else 0.5)]
    elif found["numerator"]:
        readings = [(int(found["numerator"]) / int(found["denominator"]), 0.01)]
    elif found["fraction"]:
        readings = [(int(found["whole"] or 0) + _FRACTIONS[found["fraction"]], 0.01)]
    elif 0 < len(found["digits"] or "") <= _LONGEST_NUMBER:
        readings = _readings(found["digits"], language)
    else:
        readings = []
    if not readings:
        return None
    suffix = "M" if found["millions"] else found["suffix"]  # Only after a currency is "m" not metres.
    scale: float = words.scales.get((found["scale"] or "").lower()) or _SUFFIX_SCALES.get(suffix, 1)
    sign = 1 if found["sign"] in (None, "+") else -1
    if found["cents"]:
        scale = _CENT
    if found["before"] or found["after"] or found["cents"]:
        unit = MONEY
    else:
        unit = PERCENT if found["percent"] else words.units.get((found["unit"] or "").lower(), "")
    noun = _NEXT_WORD.match(found.string, found.end())
    before = max(0, found.start() - _LONGEST_HEDGE), found.start()
    return Value(
        "number",
        found[0],
        *found.span(),
        amounts=tuple(sign * scale * amount for amount, _ in readings),
        step=readings[0][1] * scale,
        unit=unit,
        noun=stem(noun[1]) if noun and not unit else "",
        hedged=bool(_HEDGE.search(found.string, *before)),
        is_a_fall=bool(_FALL.search(found.string, *before) or _FALLEN.match(found.string, found.end())),
    )


def _joined_duration(text: str, first: Value, second: Value) -> Value | None:
    """ "1 hour 30 minutes" as one value."""
    if first.dimension != "duration" or second.dimension != "duration":
        return None
    in_smaller = converted(first.amounts[0], first.unit, second.unit) or 0
    if in_smaller <= first.amounts[0] or not _DURATION_JOINT.fullmatch(text, first.end, second.start):
        return None
    whole = text[first.start : second.end]
    return replace(second, text=whole, start=first.start, amounts=(in_smaller + second.amounts[0],))


def numbers(text: str, language: str) -> Iterator[Value]:
    found = (value for hit in _pattern(language).finditer(text) if (value := _number(hit, language)))
    if (held := next(found, None)) is None:
        return
    for value in found:
        if joined := _joined_duration(text, held, value):
            held = joined
            continue
        shares_unit = not held.unit and value.unit and _RANGE_JOINT.fullmatch(text, held.end, value.start)
        yield replace(held, unit=value.unit, noun="") if shares_unit else held
        held = value
    yield held


def under_key(value: Value, key: str) -> Value:
    """A record's number, with the unit that its key names: `duration_min`, `temp_c`, `amount_cents`."""
    value = replace(value, noun=key)
    if value.kind != "number" or value.unit:
        return value
    parts = re.findall(r"[a-z%]+", f" {key}".lower().partition(" per ")[0])
    if scale := next((_KEY_SCALES[part] for part in parts if part in _KEY_SCALES), None):
        value = replace(value, amounts=(*value.amounts, value.amounts[0] * scale))
    if "cents" in parts or "pence" in parts:
        return replace(value, unit=MONEY, amounts=(value.amounts[0] / 100, *value.amounts), step=_CENT)
    if set(parts) & set(_CURRENCY_CODES):
        return replace(value, unit=MONEY)
    units = vocabulary("en").units | {"c": "celsius", "f": "fahrenheit"}
    named = next((units[part] for part in reversed(parts) if part in units and part not in _NO_UNITS), "")
    return replace(value, unit=named)
