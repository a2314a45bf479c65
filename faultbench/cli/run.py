"""faultbench run"""

import shlex
import signal
import time
from pathlib import Path
from typing import Annotated

import typer

from faultbench import progress
from faultbench.cli import options
from faultbench.cli.console import say_next, say_note
from faultbench.config.kinds import KINDS


def run(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config.")],
    out: options.Out = None,
    jobs: options.Jobs = None,
    seed: options.Seed = None,
    overrides: options.Overrides = None,
    scheduler: options.Scheduler = None,
    replace: options.Replace = False,
) -> None:
    """Run one experiment, and write its results, model and report."""
    started = time.perf_counter()
    from faultbench.config.loader import load_config

    settings = load_config(config, options.with_seed(overrides, seed))

    from faultbench.cli.progress_bar import ProgressBar
    from faultbench.cli.summary import show_report
    from faultbench.run import runner

    if getattr(getattr(settings, "optimizer", None), "name", None) == "exact" and not scheduler:
        signal.signal(signal.SIGINT, _wrap_up)
    with ProgressBar() as bar:
        finished = runner.run(settings, config, runner.Options(out, jobs, scheduler, replace, bar, started))
    show_report(finished.report, finished.folder)
    say_next(f"{KINDS[settings.kind].command} {shlex.quote(str(finished.folder))} NEW_ROWS.csv")


def _wrap_up(*_: object) -> None:
    """`exact` has no budget, so the first Ctrl-C asks for its best so far."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    progress.wrap_up.set()
    say_note("Interrupted: finishing with the best found so far. Ctrl-C again stops at once.")
