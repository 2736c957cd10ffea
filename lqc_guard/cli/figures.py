"""Tables of figures on the terminal."""

from collections.abc import Mapping

from lqc_guard.cli.terminal import visible

_COLUMNS_IN_A_FILE = 200


def print_figures(title: str, rows: Mapping[str, Mapping[str, float]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from lqc_guard.training.metrics import figure_text

    table = Table("", *next(iter(rows.values()), ()), title=title, title_justify="left", box=box.SIMPLE)
    for name, figures in rows.items():
        table.add_row(Text(visible(name)), *map(figure_text, figures.values()))
    console = Console()
    if not console.is_terminal:
        console.width = _COLUMNS_IN_A_FILE
    console.print(table)
