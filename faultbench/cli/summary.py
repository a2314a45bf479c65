"""A report on the terminal."""

from collections.abc import Container
from pathlib import Path

from rich import box
from rich.table import Table as Grid
from rich.text import Text

from faultbench.cli.console import out, printable, say, say_note, show
from faultbench.report.document import Report, Table, headings, numeric_columns, text_rows
from faultbench.report.files import PAGE

_ROWS = 40


def show_report(report: Report, folder: Path, already_said: Container[str] = ()) -> None:
    for note in report.notes:
        if note not in already_said:
            say_note(note)
    for index, sentence in enumerate(report.answer):
        say(sentence, "" if index else "bold")
    for table in report.tables("terminal"):
        _show_table(table)
    say(f"\nThe report is {folder / PAGE}")


def _show_table(table: Table) -> None:
    grid = Grid(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    frame = table.frame.head(_ROWS).dropna(axis=1, how="all")
    rows, names = text_rows(frame), headings(frame)
    widths = [max(map(len, column)) for column in zip(names, *rows, strict=True)]
    is_tight = sum(widths) + 2 * (len(widths) - 1) > out.width
    for at, (name, numeric) in enumerate(zip(names, numeric_columns(frame), strict=True)):
        if numeric:  # a number is never cut, but its heading may break between words
            width = max(map(len, [*name.split(), *(row[at] for row in rows), ""])) if is_tight else None
            grid.add_column(Text(printable(name)), justify="right", width=width)
        else:
            grid.add_column(Text(printable(name)), overflow="fold")
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    say(f"\n{table.title}", "bold")
    show(grid)
    if len(table.frame) > _ROWS:
        say(f"... and {len(table.frame) - _ROWS:,} more" + (f", in {table.name}.csv" if table.name else ""))
