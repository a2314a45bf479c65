"""faultbench compare"""

import time
from pathlib import Path
from typing import Annotated

import typer

from faultbench.cli import options

_STUDY = Path("configs", "compare.yaml")


def compare(
    configs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[CONFIG]...", help=f"Configs, or one comparison file; by default {_STUDY}."),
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
    from faultbench.cli.summary import show_report
    from faultbench.config.loader import dump_config
    from faultbench.run import runner
    from faultbench.run.compare.experiment import Comparison
    from faultbench.run.compare.plan import entries_of, study_of

    paths = configs or [_default_study()]
    study = study_of(
        paths, _words(optimizers), _words(classifiers), repeats, options.with_seed(overrides, seed)
    )
    comparison = Comparison(entries_of(study))
    name = "_".join(dict.fromkeys(["compare", *(path.stem for path in paths)]))[:100]
    with ProgressBar() as bar:
        settings = runner.Options(out, jobs, scheduler, replace, bar, started)
        finished = runner.execute(
            comparison, "compare", name, dump_config(study), comparison.inputs, settings, {}
        )
    show_report(finished.report, finished.folder)


def _words(text: str) -> list[str]:
    return text.lower().replace(",", " ").split()


def _default_study() -> Path:
    """The working directory's, or else the one that ships with the package."""
    from faultbench.config.examples import examples_folder

    return _STUDY if _STUDY.exists() else examples_folder() / _STUDY
