"""faultbench run, retrain and compare: the commands that run experiments."""

import signal
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultbench import progress
from faultbench.cli import options
from faultbench.cli.console import say_next, say_note, show_report
from faultbench.config.kinds import KINDS

if TYPE_CHECKING:
    from faultbench.run.runner import Finished

_STUDY = Path("configs", "compare.yaml")


def run(
    config: Annotated[Path, typer.Argument(metavar="CONFIG", help="A YAML config.")],
    out: options.Out = None,
    jobs: options.Jobs = None,
    seed: options.Seed = None,
    overrides: options.Overrides = None,
    scheduler: options.Scheduler = None,
    replace: options.Replace = False,
    plugins: options.Plugins = None,
) -> None:
    """Run one experiment, and write its results, model and report."""
    started = time.perf_counter()
    from faultbench.config.loader import load_config
    from faultbench.config.plugins import load_plugins

    load_plugins(plugins or (), say_note)
    settings = load_config(config, options.with_seed(overrides, seed))

    from faultbench.cli.progress_bar import ProgressBar
    from faultbench.run import runner

    if getattr(getattr(settings, "optimizer", None), "name", None) == "exact" and not scheduler:
        signal.signal(signal.SIGINT, _wrap_up)
    with ProgressBar() as bar:
        finished = runner.run(settings, config, runner.Options(out, jobs, scheduler, replace, bar, started))
    _show(finished)


def _show(finished: "Finished") -> None:
    show_report(finished.report, finished.folder)
    if finished.has_model:
        say_next(KINDS[finished.summary["kind"]].command, finished.folder, "NEW_ROWS.csv")


def _wrap_up(*_: object) -> None:
    """`exact` has no budget, so the first Ctrl-C asks for its best so far."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    progress.wrap_up.set()
    say_note("Interrupted: finishing with the best found so far. Ctrl-C again stops at once.")


def retrain(
    model: options.Model,
    data: Annotated[
        Path, typer.Argument(metavar="DATA", help="Rows to add; without labels, they are normal.")
    ],
    start: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="The first time to add.")
    ] = None,
    end: Annotated[str | None, typer.Option("--to", metavar="TIME", help="The end, exclusive.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="By default MODEL_retrained.")] = None,
    jobs: options.Jobs = None,
    overrides: options.Overrides = None,
    replace: options.Replace = False,
    plugins: options.Plugins = None,
) -> None:
    """Run a model's config again with more rows, and compare new with old."""
    started = time.perf_counter()
    from faultbench.cli.progress_bar import ProgressBar
    from faultbench.config.plugins import load_plugins
    from faultbench.run import runner
    from faultbench.run.retrain import retrain as train_again

    load_plugins(plugins or (), say_note)
    with ProgressBar() as bar:
        settings = runner.Options(out, jobs, None, replace, bar, started)
        finished = train_again(model, data, {"from": start, "to": end}, overrides or (), settings)
    _show(finished)


def compare(
    configs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="CONFIG", help=f"Configs, or one comparison file; by default {_STUDY}."),
    ] = None,
    optimizers: Annotated[str, typer.Option(metavar="A,B", help="Such as none,ga,bpso,gbpso,auto.")] = "",
    classifiers: Annotated[
        str,
        typer.Option(
            "--classifiers", "--models", metavar="A,B", help="Such as svdd,mddm,pca or linear,trees."
        ),
    ] = "",
    repeats: Annotated[
        int | None, typer.Option(min=1, max=1000, metavar="N", help="Seeds; by default 10.")
    ] = None,
    sweeps: Annotated[
        list[str] | None,
        typer.Option("--sweep", metavar="KEY=A,B", help="One method for each value; may be repeated."),
    ] = None,
    plugins: options.Plugins = None,
    out: options.Out = None,
    jobs: options.Jobs = None,
    seed: options.Seed = None,
    overrides: options.Overrides = None,
    scheduler: options.Scheduler = None,
    replace: options.Replace = False,
) -> None:
    """Compare optimizers and models on the same folds and budget."""
    started = time.perf_counter()
    from faultbench.cli.progress_bar import ProgressBar
    from faultbench.config.plugins import load_plugins
    from faultbench.run import runner
    from faultbench.run.compare.experiment import Comparison
    from faultbench.run.compare.plan import entries_of, study_of
    from faultbench.run.compare.record import record_of

    load_plugins(plugins or (), say_note)
    paths = [path for given in configs or [_default_study()] for path in _matching(given)]
    study = study_of(
        paths,
        _words(optimizers),
        _words(classifiers),
        repeats,
        options.with_seed(overrides, seed),
        sweeps or (),
    )
    entries, record = entries_of(study), record_of(study, plugins or ())
    comparison = Comparison(entries, record)
    name = "_".join(dict.fromkeys(["compare", *(path.stem for path in paths)]))[:100]
    with ProgressBar() as bar:
        settings = runner.Options(out, jobs, scheduler, replace, bar, started)
        finished = runner.execute(
            comparison, "compare", name, record.config_text, comparison.inputs, settings, {}
        )
    show_report(finished.report, finished.folder)


def _matching(pattern: Path) -> list[Path]:
    """cmd and PowerShell leave configs/*.yaml to the program."""
    found = [] if pattern.exists() else sorted(pattern.parent.glob(pattern.name))
    return found or [pattern]


def _words(text: str) -> list[str]:
    """Built-in names may be typed in capitals, as papers write them."""
    from faultbench.config.plugins import DETECTOR_PLUGINS, OPTIMIZER_PLUGINS

    plugins = DETECTOR_PLUGINS | OPTIMIZER_PLUGINS
    return [word if word in plugins else word.lower() for word in text.replace(",", " ").split()]


def _default_study() -> Path:
    """The working directory's, or else the one that ships with the package."""
    from faultbench.config.examples import examples_folder

    return _STUDY if _STUDY.exists() else examples_folder() / _STUDY
