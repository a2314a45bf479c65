"""Where the command line prints: results to stdout, progress and notes to stderr."""

from rich.console import Console

# Markup is off because column names such as "[bar]" must print as written.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def say_note(text: str) -> None:
    err.print(f"Note: {text}", style="yellow", soft_wrap=True)


def say_error(text: str) -> None:
    err.print(f"Error: {text}", style="red", soft_wrap=True)
