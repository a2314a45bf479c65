"""The exceptions that users are meant to see."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(ValueError):
    """A fault in the user's config, data or arguments.

    The message names the file, the key or cell, and the remedy. The command line prints it and exits with 2.
    """


class RunError(RuntimeError):
    """A failure that is not the user's, with a message that needs no traceback. The exit status is 1."""


class NotStorable(Exception):
    """A part cannot be written as arrays. The message says why."""


@contextmanager
def blamed_on(culprit: str) -> Iterator[None]:
    """Turn an exception in the user's own code into one message, with the line that it came from."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        frames = [(Path(f.filename), f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        theirs = [(file, line) for file, line in frames if not file.is_relative_to(Path(__file__).parent)]
        theirs = [(file, line) for file, line in theirs if file.suffix == ".py"]
        lines = [f" at {file.name}, line {line}" for file, line in theirs if file == theirs[0][0]]
        raise InputError(f"{culprit} failed{''.join(lines[-1:])}: {type(error).__name__}: {error}") from error
