"""What a table's columns amount to: counts, totals, averages, and where a value ranks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import combinations

from lqc_guard.verify.evidence.statement import Table, shown_key
from lqc_guard.verify.values.arithmetic import Calculation
from lqc_guard.verify.values.reading import find_values
from lqc_guard.verify.values.surroundings import stems
from lqc_guard.verify.values.value import Value
from lqc_guard.verify.values.vocabulary import COUNT

_MOST_ROWS = 300
"""A longer table is only counted."""
_MOST_COLUMNS = 32
"""Each group of rows has a total in each column, so a wider table is only totalled as a whole."""
_MOST_MULTIPLIED = 5
_LONGEST_CELL = 40
_NAMED_COST, _UNNAMED_COST, _STEP_COST = 0.5, 1.5, 1.0


def _count(cost: float, rows: int, name: str, about: frozenset[str] = frozenset()) -> Calculation:
    return Calculation(cost, rows, COUNT, f"the number of {name}", about=about, aggregate="count")


class Columns:
    def __init__(self, table: Table, language: str) -> None:
        self._table, self._language = table, language
        self._rows = table.rows if len(table.rows) <= _MOST_ROWS else []

    @cached_property
    def values(self) -> dict[str, dict[int, Value]]:
        """By key and row, the first value of each short cell."""
        found: dict[str, dict[int, Value]] = defaultdict(dict)
        for row, cells in enumerate(self._rows):
            for key, text in cells:
                if len(text) <= _LONGEST_CELL or not key:
                    values = find_values(text, self._language, [(key, (0, len(text)))])
                    if values := [value for value in values if value.kind != "weekday"]:
                        found[key][row] = values[0 if key else -1]
        return found

    @cached_property
    def _groups(self) -> dict[tuple[str, str], list[int]]:
        groups: dict[tuple[str, str], list[int]] = defaultdict(list)
        for row, cells in enumerate(self._rows):
            for key, text in cells:
                if key and len(text) <= _LONGEST_CELL:
                    groups[key, text].append(row)
        return groups

    def _totals(self, rows: Sequence[int], where: str, cost: float, said: set[str]) -> Iterator[Calculation]:
        for key, by_row in self.values.items():
            values = [by_row[row] for row in rows if row in by_row and by_row[row].kind == "number"]
            if len(values) > 1 and len({value.unit for value in values}) == 1:
                total, unit = sum(value.amounts[0] for value in values), values[0].unit
                own = cost + (0 if stems(key) & said else _NAMED_COST)
                name, about = f" {shown_key(key)}".rstrip() + where, stems(key)
                yield Calculation(own, total, unit, f"the total{name}", about=about, aggregate="total")
                yield Calculation(
                    own + _STEP_COST, total / len(values), unit, f"the average{name}", aggregate="average"
                )

    def _totals_of_products(self) -> Iterator[Calculation]:
        """Such as a basket's worth, from its quantities and prices."""
        amounts = {
            key: [value.amounts[0] for value in by_row.values()]
            for key, by_row in self.values.items()
            if key and len(by_row) == len(self._rows) and all(value.kind == "number" for value in by_row.values())
        }
        for first, second in combinations(list(amounts)[:_MOST_MULTIPLIED], 2):
            total = sum(a * b for a, b in zip(amounts[first], amounts[second]))
            name = f"the total of {shown_key(first)} × {shown_key(second)}"
            yield Calculation(_UNNAMED_COST + _STEP_COST, total, "", name, aggregate="total of products")

    def calculations(self, said: set[str]) -> Iterator[Calculation]:
        """Those over the whole table, and over rows that share a value. `said` holds the claim's stems."""
        count, name = len(self._table.rows), self._table.name
        yield _count(0.0, count, name, stems(name))
        yield from self._totals(range(len(self._rows)), "", _NAMED_COST, said)
        yield from self._totals_of_products()
        if len(self.values) > _MOST_COLUMNS:
            return
        for (key, text), rows in self._groups.items():
            is_named = bool((stems(text) | stems(key)) & said)
            if 1 < len(rows) < count:
                cost, where = _NAMED_COST if is_named else _UNNAMED_COST, f" with {shown_key(key)} {text}"
                yield _count(cost, len(rows), name + where, stems(text))
                yield from self._totals(rows, where, cost + _STEP_COST, said)
            if stems(text) & said and len(rows) < count - 1 and not text[:1].isdigit():
                others, where = [row for row in range(count) if row not in rows], f" without {shown_key(key)} {text}"
                yield _count(_UNNAMED_COST, len(others), name + where)
                yield from self._totals(others, where, _UNNAMED_COST + _STEP_COST, said)
