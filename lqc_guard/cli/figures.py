"""Tables of figures on the terminal."""

from collections.abc import Mapping

from lqc_guard.cli.terminal import visible


def print_figures(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    from tabulate import tabulate

    from lqc_guard.training.metrics import figure_text

    header = ["", *next(iter(rows.values()), ())]
    cells = [[visible(name), *map(figure_text, figures.values())] for name, figures in rows.items()]
    print(f"{title}\n\n{tabulate(cells, header, disable_numparse=True)}\n")
