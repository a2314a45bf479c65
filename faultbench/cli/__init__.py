"""The command line. Commands import their libraries when called, so that --help stays instant."""

import atexit
import gc
import os
import signal
import sys
from io import TextIOWrapper
from pkgutil import resolve_name
from typing import Annotated

import typer

from faultbench import __version__
from faultbench.cli.console import say_error
from faultbench.errors import InputError, RunError

COMMANDS = (  # each as module:function
    "inspect:inspect",
    "init:init",
    "run:run",
    "run:compare",
    "apply:monitor",
    "apply:predict",
    "run:retrain",
    "init:schema",
    "simulate:simulate",
)

# Plain help and usage errors read like the other messages, also in a log.
app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, add_completion=False, pretty_exceptions_enable=False
)
for _place in COMMANDS:
    _name, _command = _place.partition(":")[2], resolve_name(f"faultbench.cli.{_place}")
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_name)
    else:
        app.command(_name)(_command)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"faultbench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find the few variables that reveal faults, learn how well that holds, and monitor them."""


def main() -> None:
    # A scheduler's SIGTERM unwinds like Ctrl-C, so workers are stopped and finished tasks are kept.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # So does a closed terminal, unless nohup says to go on.
    if (hangup := getattr(signal, "SIGHUP", None)) and signal.getsignal(hangup) == signal.SIG_DFL:
        signal.signal(hangup, signal.default_int_handler)
    # Tasks run side by side with one BLAS thread each, so a pool of them would only slow the start.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="replace")  # the terminal's encoding may lack a column name's letters
    # Imports make a million objects and almost no garbage; collecting it would take a tenth of a short run.
    gc.set_threshold(100_000, 50, 100)
    atexit.register(gc.freeze)
    try:
        # On Windows, click would expand every argument as a pattern, even a quoted one or data[1].csv.
        app(windows_expand_args=False)
    except InputError as error:
        say_error(str(error))
        sys.exit(2)
    except RunError as error:
        say_error(str(error))
        sys.exit(1)
    except OSError as error:
        file = error.filename2 or error.filename  # of a move, the user knows only the destination
        say_error(f"{file}: {error.strerror}" if file else str(error))
        sys.exit(1)
