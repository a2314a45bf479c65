"""A report on the terminal."""

import re
from collections.abc import Container
from pathlib import Path

from rich import box
from rich.table import Table as Grid
from rich.text import Text

from faultbench.cli.console import out, say_note
from faultbench.report.document import Report, Table, numeric_columns, text_rows

_ROWS = 40


def show_report(report: Report, folder: Path, already_said: Container[str] = ()) -> None:
    for note in report.notes:
        if note not in already_said:
            say_note(printable(note))
    for index, sentence in enumerate(report.answer):
        # A log gets whole lines, which can be searched.
        out.print(printable(sentence), style="" if index else "bold", soft_wrap=not out.is_terminal)
    for table in report.tables("terminal"):
        show_table(table)
    out.print(f"\nResults are in {folder}; open {folder / 'report.html'}", soft_wrap=True)


def show_table(table: Table) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for name, numeric in zip(table.frame.columns, numeric_columns(table.frame), strict=True):
        grid.add_column(Text(printable(str(name))), justify="right" if numeric else "left", overflow="fold")
    for row in text_rows(table.frame.head(_ROWS)):
        grid.add_row(*(Text(printable(cell)) for cell in row))
    out.print(f"\n{printable(table.title)}", style="bold")
    out.print(grid)
    if len(table.frame) > _ROWS:
        out.print(
            f"... and {len(table.frame) - _ROWS:,} more" + (f", in {table.name}.csv" if table.name else "")
        )


def printable(text: str) -> str:
    """A column's name must not be able to send the terminal commands."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
