"""Options that several commands share, so that each is spelt and explained once."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from faultbench.data.spec import DatasetSpec

Out = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Results folder; by default one under results/.")
]
Jobs = Annotated[int | None, typer.Option(min=1, metavar="N", help="Workers; by default one a core.")]
Seed = Annotated[int | None, typer.Option(min=0, metavar="S", help="In place of the config's seed.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change a config key; may be repeated.")
]
DatasetKeys = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A dataset key, such as separator=tab; may be repeated."),
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the tasks on this Dask cluster.")]
Plugins = Annotated[
    list[str] | None,
    typer.Option("--plugin", metavar="FILE", help="A file or module that registers detectors or optimizers."),
]
Replace = Annotated[
    bool, typer.Option("--replace", help="Use a folder that holds another experiment; its results are kept.")
]
Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A results folder, or its model.zip.")]
Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that tells faults from normal rows.")
]
Normal = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="The label of normal rows; may be repeated.")
]
Target = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="In place of --label: the column to predict.")
]


def with_seed(overrides: list[str] | None, seed: int | None) -> list[str]:
    return [*(overrides or []), *([] if seed is None else [f"seed={seed}"])]


def dataset_for(data: list[Path], settings: list[str] | None, **given: object) -> "DatasetSpec":
    from faultbench.config.loader import dataset_from_options

    return dataset_from_options({"path": data[0] if len(data) == 1 else data, **given}, settings or ())
