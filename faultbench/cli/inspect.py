"""faultbench inspect"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from faultbench.cli.console import out, say_note

if TYPE_CHECKING:
    from faultbench.datasets.dataset import Dataset
    from faultbench.datasets.spec import DatasetSpec

Label = Annotated[
    str | None, typer.Option(metavar="COLUMN", help="The column that tells faults from normal.")
]
Normal = Annotated[
    list[str] | None, typer.Option(metavar="VALUE", help="The label of normal rows; repeat for several.")
]
DatasetKeys = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Any key of the dataset block, such as transpose=true."),
]

_MOST_LISTED = 60


def inspect(
    data: Annotated[list[Path], typer.Argument(help="Data files, or a config.")],
    label: Label = None,
    normal: Normal = None,
    settings: DatasetKeys = None,
    everything: Annotated[
        bool, typer.Option("--all", help=f"List more than {_MOST_LISTED} variables.")
    ] = False,
) -> None:
    """Show how a file is read: format, columns, missing cells and correlated groups."""
    from faultbench.config.loader import load_config
    from faultbench.datasets.load import load_dataset

    if data[0].suffix.lower() in (".yaml", ".yml"):
        overrides = [f"dataset.{setting.removeprefix('dataset.')}" for setting in settings or ()]
        given = {"label": label, "normal": normal}
        spec = load_config(data[0], overrides).dataset.model_copy(
            update={k: v for k, v in given.items() if v}
        )
    else:
        spec = spec_from_options(data, label, normal, settings)
    dataset = load_dataset(spec)
    most = None if everything else _MOST_LISTED
    _show_files(dataset)
    _show_rows(dataset)
    _show_variables(dataset, most)
    _show_groups(dataset, most)
    for note in dataset.notes:
        say_note(note)


def spec_from_options(
    data: list[Path], label: str | None, normal: list[str] | None, settings: list[str] | None
) -> "DatasetSpec":
    from faultbench.config.loader import dataset_from_options

    given = {"path": data[0] if len(data) == 1 else data, "label": label, "normal": normal or None}
    return dataset_from_options(given, settings or ())


def _say(text: str) -> None:
    out.print(text, soft_wrap=True)


def _settings(guesses: dict[str, Any]) -> str:
    """As a config would give them."""
    shown = {key: f"'{value}'" if value in (".", ",", "|") else value for key, value in guesses.items()}
    return ", ".join(
        f"{key}: {str(v).lower() if isinstance(v, bool) else v}" for key, v in shown.items() if v is not None
    )


def _show_files(dataset: "Dataset") -> None:
    for file in dataset.reading["files"]:
        guesses = dict(file)
        path, kind, rows, columns = (guesses.pop(key) for key in ("path", "format", "rows", "columns"))
        _say(f"{path}: {kind}, {rows:,} rows x {columns:,} columns\n  {_settings(guesses)}")


def _show_rows(dataset: "Dataset") -> None:
    from faultbench.datasets.labels import label_counts

    reading = dataset.reading
    _say(f"\nRows: {len(dataset):,} used, {reading['rows_left_out']:,} left out")
    _say(f"Missing cells: {reading['missing_cells']:,}")
    if dataset.labels is not None:
        counts = [f"{label} ({count:,})" for label, count in label_counts(dataset.labels).items()]
        _say(f"Labels: {', '.join(counts[:30])}{', ...' if counts[30:] else ''}")
    if dataset.is_fault.any():
        _say(f"Normal rows: {(~dataset.is_fault).sum():,}; faults: {dataset.is_fault.sum():,}")
    if dataset.time is not None:
        first, last = (str(t).removesuffix(".000000") for t in (dataset.time.min(), dataset.time.max()))
        guesses = {key: reading[key] for key in ("time", "day_first", "newest_first")}
        _say(f"Time: {first} to {last}\n  {_settings(guesses)}")
    for title, codes in (("Sequences", dataset.sequences), ("Groups", dataset.groups)):
        if codes is not None:
            _say(f"{title}: {codes.max() + 1:,}")


def _show_variables(dataset: "Dataset", most: int | None) -> None:
    import numpy as np
    from rich.table import Column, Table

    _say(f"\nVariables: {len(dataset.names):,}")
    figures = [Column(title, justify="right", no_wrap=True) for title in ("missing", "min", "median", "max")]
    table = Table(Column("name", overflow="fold"), *figures, "", box=None, padding=(0, 0, 0, 2))
    for name, values in zip(dataset.names[:most], dataset.values.T, strict=False):
        known = values[~np.isnan(values)]
        spread = np.quantile(known, [0, 0.5, 1], method="lower") if len(known) else [np.nan] * 3
        distinct, counts = np.unique(known, return_counts=True)
        remark = {1: "constant", 2: "two values"}.get(len(distinct), "")
        if not remark and counts.max(initial=0) > 0.9 * len(known):
            remark = "mostly frozen"
        table.add_row(name, f"{len(values) - len(known):,}", *(f"{figure:.6g}" for figure in spread), remark)
    out.print(table)
    if most and len(dataset.names) > most:
        _say(f"  and {len(dataset.names) - most:,} more; --all lists them")
    if others := dataset.reading["not_variables"]:
        _say("\nNot variables:\n" + "\n".join(f"  {name}: {reason}" for name, reason in others.items()))


def _show_groups(dataset: "Dataset", most: int | None) -> None:
    from faultbench.evaluation.correlation import correlated_groups

    groups = correlated_groups(dataset.values, dataset.names) if len(dataset.names) > 1 else []
    _say(f"\nCorrelated groups: {len(groups) or 'none'}")
    for group in groups[:most]:
        _say(f"  {', '.join(group)}")
