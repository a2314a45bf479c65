"""faultbench simulate"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from faultbench.cli import console
from faultbench.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

simulate = typer.Typer(no_args_is_help=True, help="Write simulated data for a process.")

File = Annotated[Path, typer.Option("--out", metavar="FILE", help="The CSV file to write.")]
Seed = Annotated[int, typer.Option(min=0, metavar="S", help="Each seed gives other data.")]
Rows = Annotated[
    int | None, typer.Option(min=20, max=2_000_000, metavar="N", help="By default the thesis's.")
]
Size = Annotated[
    int | None, typer.Option(min=20, max=2_000_000, metavar="N", help="By default the example's.")
]
Replace = Annotated[bool, typer.Option("--replace", help="Overwrite FILE if it exists.")]


@simulate.command()
def injection(out: File, seed: Seed = 0, rows: Rows = None, replace: Replace = False) -> None:
    """Injection moulding: 36 variables, with faults in dosing_rate."""
    from faultbench.datasets.simulated.parts import INJECTION

    save(INJECTION.simulate(seed, rows), out, replace)


@simulate.command()
def engine_head(out: File, seed: Seed = 0, rows: Rows = None, replace: Replace = False) -> None:
    """Machining of an engine head: 12 dimensions, with faults in x3."""
    from faultbench.datasets.simulated.parts import ENGINE_HEAD

    save(ENGINE_HEAD.simulate(seed, rows), out, replace)


def save(table: "pd.DataFrame", path: Path, replace: bool) -> None:
    import filecmp
    from tempfile import TemporaryDirectory

    if path.is_dir():
        raise InputError(f"{path} is a folder; --out needs the name of a file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".faultbench-") as folder:
        draft = Path(folder, path.name)
        table.to_csv(draft, index=False, lineterminator="\n")
        if path.exists() and not replace and not filecmp.cmp(draft, path, shallow=False):
            raise InputError(f"{path} exists and holds other data. Use another --out, or --replace.")
        draft.replace(path)
    console.out.print(f"Wrote {len(table):,} simulated rows to {path}", soft_wrap=True)


@simulate.command()
def curing(out: File, seed: Seed = 0, rows: Size = None, replace: Replace = False) -> None:
    """Strength of cured resin parts, for regression."""
    from faultbench.datasets.simulated.curing import simulate_curing

    save(simulate_curing(seed, rows), out, replace)


@simulate.command()
def foundry(out: File, seed: Seed = 0, rows: Size = None, replace: Replace = False) -> None:
    """A foundry's production plan and 15-minute demand, for a forecast."""
    from faultbench.datasets.simulated.foundry import simulate_foundry

    save(simulate_foundry(seed, rows), out, replace)
