"""Tables of figures as Markdown."""

from collections.abc import Iterable, Sequence
from math import isnan

Cells = Sequence[str | int | float | None]
SETTINGS = (0.1, 0.3, 0.5, 0.7, 0.9)
"""The values of `sensitivity` and `strictness` that are measured."""


def _cell(value: str | int | float | None, digits: int) -> str:
    if isinstance(value, float):
        return "" if isnan(value) else f"{value:.{digits}f}"
    return "" if value is None else str(value)


def table(title: str, columns: Sequence[str], rows: Iterable[Cells], digits: int = 3) -> str:
    """Each row begins with its name. One without any figure is left out, since its suite is missing."""
    written = [[_cell(value, digits) for value in row] for row in rows]
    lines = [f"| {' | '.join(cells)} |" for cells in written if any(cells[1:])]
    if not lines:
        return f"### {title}\n\nIts suites are missing."
    return "\n".join([f"### {title}", "", f"| {' | '.join(columns)} |", "|---" * len(columns) + "|", *lines])
