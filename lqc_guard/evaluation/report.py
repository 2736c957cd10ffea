"""One self-contained HTML page of tables and plots."""

import base64
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lqc_guard.training.metrics import figure_text

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; color: #1c2330 }
table { border-collapse: collapse; margin-bottom: 1rem } img { max-width: 100% }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #d5d9e0; text-align: left }
td { overflow-wrap: break-word; max-width: 32rem }
td.number { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
"""


def _cell(value: object) -> str:
    attribute = 'class="number"' if isinstance(value, int | float) else 'dir="auto"'
    return f"<td {attribute}>{escape(figure_text(value))}</td>"


class Report:
    def __init__(self, title: str) -> None:
        self._title = escape(title)
        self._parts: list[str] = []
        self.figures: dict[str, Mapping[str, Mapping[str, float]]] = {}
        """Each table of figures by its title, for showing elsewhere."""

    def table(self, title: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        head = "".join(f"<th>{escape(column)}</th>" for column in columns)
        body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>\n" for row in rows)
        self._parts.append(f"<h2>{escape(title)}</h2>\n<table><tr>{head}</tr>\n{body}</table>")

    def figure_table(self, title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
        self.figures[title] = rows
        columns = list(next(iter(rows.values()), ()))
        self.table(title, ["", *columns], ([name, *figures.values()] for name, figures in rows.items()))

    @contextmanager
    def plot(self, x: str, y: str) -> Iterator[Axes]:
        figure = Figure(figsize=(7, 3.6), dpi=110, layout="constrained")
        axes = figure.add_subplot(xlabel=x, ylabel=y)
        axes.grid(alpha=0.3)
        yield axes
        if axes.get_legend_handles_labels()[0]:
            for label in axes.legend().get_texts():
                label.set_parse_math(False)
        image = io.BytesIO()
        figure.savefig(image, format="png")
        data = base64.b64encode(image.getvalue()).decode()
        self._parts.append(f'<img alt="{escape(f"{y} against {x}")}" src="data:image/png;base64,{data}">')

    def html(self) -> str:
        head = f'<meta charset="utf-8"><title>{self._title}</title><style>{_STYLE}</style>'
        return "\n".join(['<!doctype html><html lang="en">', head, f"<h1>{self._title}</h1>", *self._parts, "</html>"])
