"""Options that several commands share, so that each is spelt and explained once."""

from pathlib import Path
from typing import Annotated

import typer

Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Results folder; by default one under results/.")
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Workers; by default one a core.")]
Seed = Annotated[int | None, typer.Option(min=0, metavar="S", help="In place of the config's seed.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a config key; may be repeated.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the tasks on this Dask cluster.")]
Replace = Annotated[
    bool, typer.Option("--replace", help="Use a folder that holds another experiment; its results are kept.")
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A results folder, or its model.zip.")]


def source_and_out(command: str, data: Path, out: Path | None) -> tuple[Path | None, Path]:
    """The file to read, or None for standard input, and the results folder."""
    source = None if str(data) == "-" else data
    return source, out or Path("results", f"{command}_{source.name.partition('.')[0] if source else 'stdin'}")


def with_seed(overrides: list[str] | None, seed: int | None) -> list[str]:
    return [*(overrides or []), *([] if seed is None else [f"seed={seed}"])]
