"""An HTML table as lines in which each value keeps its row and its column."""

from itertools import takewhile
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from lqc_guard.retrieval.html_lines import cell_text, cells_of, lines_of

_WIDEST_SPAN = 100
_MOST_PLACES_PER_CELL = 2 * _WIDEST_SPAN
"""A table that is emptier than this, when its rows are filled out to the widest, would grow with its size squared."""
_KEY_AND_VALUE = 2


class _Row(NamedTuple):
    cells: list[str]
    """One for each column: a merged cell is repeated wherever it reaches."""
    is_head: bool
    is_merged: bool
    """It is one cell, as a title or a subheading is."""


def table_lines(table: LexborNode) -> list[str]:
    """A table that only frames other content gives no lines."""
    rows = _rows(table)
    width = max((len(row.cells) for row in rows), default=0)
    if len(rows) <= 1 or width <= 1 or table.css_first("td :is(h1, h2, h3)"):
        return []
    lines = [line for caption in table.css("caption") for line in lines_of(caption)]
    titles = list(takewhile(lambda row: row.is_merged, rows))
    lines += [row.cells[0] for row in titles]
    rows = rows[len(titles) :]
    heads = list(takewhile(lambda row: row.is_head and not row.is_merged, rows[:-1]))
    header = _header(heads, width) if heads else []
    lines += header
    for row in rows[len(heads) :]:
        if row.is_merged:
            lines += ["", row.cells[0], *header]
        elif width == _KEY_AND_VALUE and not header:  # Apart, or the first would be read as the title of the rest.
            lines += [": ".join(cell.removesuffix(":") for cell in row.cells if cell), ""]
        else:
            lines.append(_between_bars(_padded(row.cells, width)))
    return lines


def _rows(table: LexborNode) -> list[_Row]:
    """None for a table that is too sparse to be one."""
    rows: list[_Row] = []
    most_places = _MOST_PLACES_PER_CELL * len(table.css("td, th"))
    from_above: dict[int, tuple[str, int]] = {}  # By column: a text, and the row before which it ends.
    for number, row in enumerate(table.css("tr")):
        texts = {column: text for column, (text, end) in from_above.items() if number < end}
        cells, column = cells_of(row), 0
        is_merged = len(cells) == 1 and not texts
        for cell in cells:
            while column in texts:
                column += 1
            text, end = cell_text(cell), number + _span(cell, "rowspan")
            for spanned in range(column, column + min(_span(cell, "colspan"), _WIDEST_SPAN)):
                texts[spanned], from_above[spanned] = text, (text, end)
        if len(from_above) * (number + 1) > most_places:
            return []
        if any(texts.values()):
            in_order = [texts.get(column, "") for column in range(max(texts) + 1)]
            rows.append(_Row(in_order, all(map(_is_head, cells)), is_merged))
    return rows


def _span(cell: LexborNode, attribute: str) -> int:
    value = (cell.attributes.get(attribute) or "").strip()
    return max(int(value), 1) if value.isdecimal() else 1


def _is_head(cell: LexborNode) -> bool:
    """In a word processor, a header is usually just bold."""
    bold = "".join(part.text() for part in cell.css(":is(b, strong):not(:is(b, strong) *)"))
    return cell.tag == "th" or "".join(bold.split()) == "".join(cell.text().split())


def _header(heads: list[_Row], width: int) -> list[str]:
    """Several rows of heads become one, as in "Price Monthly"."""
    columns = zip(*(_padded(row.cells, width) for row in heads))
    names = [" ".join(dict.fromkeys(filter(None, column))) for column in columns]
    return [_between_bars(names), _between_bars(["---"] * width)]


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _between_bars(cells: list[str]) -> str:
    return f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |"
