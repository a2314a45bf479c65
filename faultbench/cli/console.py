"""Where the command line prints: results to stdout, progress and notes to stderr."""

import re
import shlex
import sys
from collections.abc import Container
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, RenderableType
from rich.table import Table as Grid
from rich.text import Text

from faultbench.wording import and_more

if TYPE_CHECKING:
    from faultbench.report.document import Report, Table

_ROWS = 40  # of a table

# Markup is off because column names such as "[bar]" must print as written.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say(text: str, style: str = "", console: Console = out) -> None:
    """A terminal gets lines that break between words, and a log whole ones, which can be searched."""
    console.print("\n".join(map(printable, text.split("\n"))), style=style, soft_wrap=not console.is_terminal)


def say_note(text: str) -> None:
    say(f"Note: {text}", "yellow", err)


def say_error(text: str) -> None:
    say(f"Error: {text}", "red", err)


def say_next(*words: object) -> None:
    """Quoted for this system's shell and never broken, so that it can be pasted."""
    command = " ".join(map(_quoted, map(str, words)))
    out.print(f"Next: faultbench {printable(command)}", soft_wrap=True)


def _quoted(word: str) -> str:
    if sys.platform != "win32":
        return shlex.quote(word)
    if re.fullmatch(r"[\w.:/\\-]+", word):
        return word
    # cmd knows no single quotes. It expands %NAME% even inside double ones, but not %NAME"%.
    return '"' + re.sub(r"(?<=%)(\w+)%", r'\1"%"', word) + '"'


def show(table: RenderableType) -> None:
    with out.capture() as captured:
        out.print(table)
    out.file.write(re.sub(r" +\n", "\n", captured.get()))


def printable(text: str) -> str:
    """A column's name must not be able to send the terminal commands."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def show_report(report: "Report", folder: Path, already_said: Container[str] = ()) -> None:
    """The notes, the answer and the tables that are meant for the terminal."""
    from faultbench.report.files import PAGE

    for note in report.notes:
        if note not in already_said:
            say_note(note)
    unwell = report.health and report.health.status != "ok"
    if report.health and unwell:
        say(report.health.text, "bold red")
    for index, sentence in enumerate(report.answer):
        say(sentence, "" if index else "bold")
    if report.health and not unwell:
        say(report.health.text)
    for table in report.tables("terminal"):
        _show_table(table)
    say(f"\nThe report is {folder / PAGE}")


def _show_table(table: "Table") -> None:
    from faultbench.report.document import headings, numeric_columns, text_rows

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
    if more := and_more(len(table.frame) - _ROWS):
        say(f"...{more}" + (f", in {table.name}.csv" if table.name else ""))
