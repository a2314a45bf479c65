"""faultbench simulate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultbench.cli.console import say
from faultbench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_MANY_ROWS = 20_000

simulate = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Write simulated data for a process."
)

File = Annotated[Path, typer.Option("--out", metavar="FILE", help="The CSV file to write.")]
Seed = Annotated[int, typer.Option(min=0, metavar="S", help="Each seed gives other data.")]
Rows = Annotated[
    int | None,
    typer.Option(min=20, max=2_000_000, metavar="N", help="By default as many as in the shipped example."),
]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite FILE if it exists.")]


@simulate.command()
def injection(
    out: File,
    seed: Seed = 0,
    rows: Rows = None,
    hard: Annotated[bool, typer.Option("--hard", help="Faults that overlap the normal rows.")] = False,
    replace: Replace = False,
) -> None:
    """Injection moulding: 36 variables, with faults in dosing_rate."""
    from faultbench.data.simulate.parts import INJECTION, INJECTION_HARD

    _save((INJECTION_HARD if hard else INJECTION).simulate(seed, rows), out, replace)


@simulate.command()
def engine_head(out: File, seed: Seed = 0, rows: Rows = None, replace: Replace = False) -> None:
    """Machining of an engine head: 12 dimensions, with faults in x3."""
    from faultbench.data.simulate.parts import ENGINE_HEAD

    _save(ENGINE_HEAD.simulate(seed, rows), out, replace)


@simulate.command()
def wind_turbine(
    out: File,
    seed: Seed = 0,
    fault: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT@START-END",
            help="In place of the nine faults; may be repeated. WHAT is 1 to 9, or as in pitch1_m2:offset=3, "
            "with stuck, scaled or offset. Times are in seconds. :gradual or :intermittent may follow. "
            "`none` gives a healthy run.",
        ),
    ] = None,
    random_times: Annotated[
        bool, typer.Option("--random-times", help="Let the seed place the faults.")
    ] = False,
    duration: Annotated[
        float, typer.Option(min=1, max=20_000, metavar="SECONDS", help="100 rows a second.")
    ] = 4400,
    wind: Annotated[
        str | None,
        typer.Option(
            metavar="M/S,...", help="Mean speeds to pass through; by default 6 to 19 and back to 12."
        ),
    ] = None,
    turbulence: Annotated[
        float, typer.Option(min=0, max=0.3, metavar="SHARE", help="Of the mean speed.")
    ] = 0.12,
    noise: Annotated[
        float, typer.Option(min=0, max=10, metavar="TIMES", help="Scales the sensors' noise.")
    ] = 1,
    replace: Replace = False,
) -> None:
    """A 4.8 MW wind turbine in closed loop, with the benchmark's nine faults or your own."""
    from faultbench.data.simulate import wind_turbine as turbine

    scenario = turbine.Scenario.from_options(duration, fault or [], wind, turbulence, noise, random_times)
    run = turbine.simulate(scenario, seed)
    _save(run.table, out, replace)
    for placed in sorted(run.faults, key=lambda placed: placed.start):
        say(f"Fault {placed.label}: {placed.start:g} to {placed.end:g} s")


@simulate.command()
def curing(out: File, seed: Seed = 0, rows: Rows = None, replace: Replace = False) -> None:
    """Strength of cured resin parts, for regression."""
    from faultbench.data.simulate.curing import simulate_curing

    _save(simulate_curing(seed, rows), out, replace)


@simulate.command()
def foundry(out: File, seed: Seed = 0, rows: Rows = None, replace: Replace = False) -> None:
    """A foundry's production plan and 15-minute demand, for a forecast."""
    from faultbench.data.simulate.foundry import simulate_foundry

    _save(simulate_foundry(seed, rows), out, replace)


def _save(table: "pd.DataFrame", path: Path, replace: bool) -> None:
    import filecmp
    from tempfile import TemporaryDirectory

    if path.is_dir():
        raise InputError(f"{path} is a folder; --out needs the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".faultbench-") as folder:
        draft = Path(folder, path.name)
        _write_csv(table, draft)
        if path.exists() and not replace and not filecmp.cmp(draft, path, shallow=False):
            raise InputError(f"{path} exists and holds other data. Use another --out, or --replace.")
        draft.replace(path)
    say(f"Wrote {len(table):,} simulated rows to {path}")


def _write_csv(table: "pd.DataFrame", path: Path) -> None:
    if len(table) < _MANY_ROWS or path.suffix != ".csv":  # pandas also compresses, by the file's ending
        table.to_csv(path, index=False, lineterminator="\n")
        return
    import pyarrow as pa
    from pyarrow import csv

    with path.open("wb") as file:  # several times faster than pandas
        file.write(",".join(table.columns).encode() + b"\n")
        csv.write_csv(pa.table(table), file, csv.WriteOptions(include_header=False, quoting_style="none"))
