"""Where the command line prints: results to stdout, progress and notes to stderr."""

import re

from rich.console import Console, RenderableType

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


def say_next(command: str) -> None:
    """Never broken, so that it can be pasted."""
    out.print(f"Next: faultbench {printable(command)}", soft_wrap=True)


def show(table: RenderableType) -> None:
    with out.capture() as captured:
        out.print(table)
    out.file.write(re.sub(r" +\n", "\n", captured.get()))


def printable(text: str) -> str:
    """A column's name must not be able to send the terminal commands."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)
