"""Twins whose truth a program knows: comparisons, totals and counts over the tables in the written evidence."""

import random
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lqc_guard.results import Passage
from lqc_guard.training.examples import AnswerExample
from lqc_guard.verify.columns import Columns
from lqc_guard.verify.evidence.passages import passage_statements
from lqc_guard.verify.evidence.statement import Table, record_name, shown_key
from lqc_guard.verify.values.value import written
from recipes.twins import twins

# Ways to say that one row is above or below another, or the highest or lowest, by words in the column's key.
_WORDINGS = {
    "price|cost|fee|fare|rate|rent|usd|eur|gbp": [
        ("is more expensive than", "is cheaper than", "is the most expensive", "is the cheapest"),
        ("costs more than", "costs less than", "costs the most", "costs the least"),
        ("is pricier than", "is more affordable than", "is the priciest option", "is the most affordable option"),
    ],
    "minutes|duration|hours|days|time": [
        ("takes longer than", "is quicker than", "takes the longest", "is the quickest"),
        ("is longer than", "is shorter than", "is the longest", "is the shortest"),
    ],
    "": [
        ("has a higher KEY than", "has a lower KEY than", "has the highest KEY", "has the lowest KEY"),
        ("has more KEY than", "has less KEY than", "has the most KEY", "has the least KEY"),
        ("beats on KEY", "trails on KEY", "leads on KEY", "comes last on KEY"),
    ],
}
_NUMBER_WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven")
_NOT_MEASURES = re.compile(r"\b(?:id|no|number|year|date|rank|score|seq|code|index|version|cents|pence)\b|^$", re.I)
_LONGEST_NAME = 30
_MISS_SHARES, _LIMIT_SHARES = (0.03, 0.3), (0.6, 1.4)
"""The least and the most, as shares of the true amount."""
_DIGITS_SHARE = 0.4
"""Of the counts; the others are spelled out."""
_SIGNED_SIZES = (2, 60)


class _Row(NamedTuple):
    amount: float
    name: str


def _slot(true: object, false: object) -> str:
    return f"⟦{true}|{false}⟧"


def _miss(amount: float, rng: random.Random) -> str:
    sign = rng.choice([-1, 1])
    in_proportion = max(1, round(amount * rng.uniform(*_MISS_SHARES)))
    return written(amount + sign * rng.choice([1, 10, in_proportion]))


def _about_column(key: str, rows: Sequence[_Row], rng: random.Random) -> list[tuple[str, str]]:
    """Questions and marked-up answers. `rows` ascend, and no two are equal."""
    wordings = next(found for pattern, found in _WORDINGS.items() if re.search(pattern, key, re.IGNORECASE))
    above, below, highest, lowest = (text.replace("KEY", key.lower()) for text in rng.choice(wordings))
    low, high = sorted(rng.sample(rows, 2))
    first, true, false, second = rng.choice([(high, above, below, low), (low, below, above, high)])
    end, extreme, opposite = rng.choice([(rows[-1], highest, lowest), (rows[0], lowest, highest)])
    other = rng.choice([row for row in rows if row != end])
    gap, total = high.amount - low.amount, sum(row.amount for row in rows)
    limit = round(high.amount * rng.uniform(*_LIMIT_SHARES)) + 1
    side = ("within", "over") if high.amount < limit else ("over", "within")
    pair = f"How do {first.name} and {second.name} compare?"
    return [
        (pair, f"{first.name} {_slot(true, false)} {second.name}."),
        (pair, f"{_slot(first.name, second.name)} {true} the other one."),
        ("Which one stands out?", f"{_slot(end.name, other.name)} {extreme}."),
        ("Give me an overview.", f"Of these, {end.name} {_slot(extreme, opposite)}."),
        (pair, f"{high.name} {above} {low.name}, by {_slot(written(gap), _miss(gap, rng))}."),
        (f"What's the total {key}?", f"Altogether the {key} comes to {_slot(written(total), _miss(total, rng))}."),
        (f"My limit for {key} is {limit}. Is {high.name} OK?", f"{high.name} is {_slot(*side)} your limit."),
    ]


def _measured_columns(table: Table, names: Sequence[str]) -> Iterator[tuple[str, list[_Row]]]:
    """The columns that hold a plain and different amount for every row, all in one unit."""
    for key, by_row in Columns(table, "en").values.items():
        is_plain = all(v.kind == "number" and v.text == dict(table.rows[row])[key] for row, v in by_row.items())
        has_one_unit = len({value.unit for value in by_row.values()}) == 1
        if is_plain and has_one_unit and not _NOT_MEASURES.search(shown_key(key)):
            rows = sorted(_Row(value.amounts[0], names[row]) for row, value in by_row.items())
            if len({row.amount for row in rows}) == len(names):
                yield key, rows


def _about_table(table: Table, rng: random.Random) -> Iterator[tuple[str, str]]:
    names = [record_name(cells) for cells in table.rows]
    count = len(names)
    are_readable = all(re.search("[A-Za-z]", name) and len(name) < _LONGEST_NAME for name in names)
    if len(set(names)) < count or not are_readable:
        return
    for key, rows in _measured_columns(table, names):
        yield from _about_column(key, rows, rng)
    if table.name not in ("rows", "entries", "items") and count + 2 < len(_NUMBER_WORDS):
        fewer = -1 if count > 2 else 1  # The wording is plural.
        counts = count, count + rng.choice([1, 1, 2, fewer])
        spelled = counts if rng.random() < _DIGITS_SHARE else [_NUMBER_WORDS[number] for number in counts]
        yield f"How many {table.name} are there?", f"There are {_slot(*spelled)} {table.name}."


def table_twins(passage: Passage, most: int, rng: random.Random) -> Iterator[AnswerExample]:
    tables = dict.fromkeys(statement.table for statement in passage_statements(passage))
    cases = [case for table in tables if table and len(table.rows) > 1 for case in _about_table(table, rng)]
    evidence = [passage.model_copy(update={"earlier": False})]
    for question, answer in rng.sample(cases, min(most, len(cases))):
        yield from twins(AnswerExample(question, answer, evidence, source="exact", lang="en"))


def signed_twins(rng: random.Random) -> Iterator[AnswerExample]:
    """A quantity whose sign matters, in prose or in a record."""
    thing, unit, key = rng.choice(
        [
            ("the overnight low", "°C", "low_c"),
            ("the freezer setting", "°F", "setpoint_f"),
            ("the account balance", " EUR", "balance_eur"),
            ("the yearly return", "%", "return_pct"),
            ("the site's elevation", " m", "elevation_m"),
            ("the clock offset", " ms", "offset_ms"),
        ]
    )
    amount = rng.choice([-1, -1, 1]) * rng.randint(*_SIGNED_SIZES)
    text = rng.choice([f"Our records put {thing} at {amount}{unit}.", f'{{"{key}": {amount}, "checked": true}}'])
    answer = rng.choice(["{} is {}.", "Right now, {} stands at {}.", "I'd go by {}, which is {}."])
    answer = answer.format(thing, _slot(f"{amount}{unit}", f"{-amount}{unit}"))
    example = AnswerExample(f"What is {thing}?", answer[0].upper() + answer[1:], [Passage(text=text)], lang="en")
    return twins(replace(example, source="exact"))
