"""faultbench inspect"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from faultbench.cli import options
from faultbench.cli.console import printable, say, say_note, show
from faultbench.config.kinds import KINDS
from faultbench.wording import and_more, first_few, listed

if TYPE_CHECKING:
    from faultbench.data.dataset import Dataset

_MOST_LISTED = 60
_MOST_CORRELATED = 1000  # memory and time grow with the square of this


def inspect(
    data: Annotated[list[Path], typer.Argument(metavar="DATA", help="Data files, or a config.")],
    label: options.Label = None,
    normal: options.Normal = None,
    target: options.Target = None,
    settings: options.DatasetKeys = None,
    everything: Annotated[
        bool, typer.Option("--all", help=f"List more than {_MOST_LISTED} variables.")
    ] = False,
) -> None:
    """Show how a file is read: its format, columns and missing cells."""
    from faultbench.config.loader import load_config
    from faultbench.data.load import load_dataset
    from faultbench.data.prepare.variables import NOT_USED

    given = {"label": label, "normal": normal, "target": target}
    if data[0].suffix.lower() in (".yaml", ".yml"):
        overrides = [f"dataset.{setting.removeprefix('dataset.')}" for setting in settings or ()]
        spec = load_config(data[0], overrides).dataset.model_copy(
            update={k: v for k, v in given.items() if v}
        )
    else:
        spec = options.dataset_for(data, settings, **given)
    dataset = load_dataset(spec, KINDS["detection"].takes_text)
    most = None if everything else _MOST_LISTED
    _show_files(dataset)
    _show_rows(dataset)
    _show_variables(dataset, most)
    _show_groups(dataset, most)
    for note in dataset.notes:
        if not note.startswith(NOT_USED):  # those are listed above
            say_note(note)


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
        say(f"{path}: {kind}, {rows:,} rows x {columns:,} columns\n  {_settings(guesses)}")


def _show_rows(dataset: "Dataset") -> None:
    from faultbench.data.labels import label_counts

    reading = dataset.reading
    say(f"\nRows: {len(dataset):,} used, {reading['rows_left_out']:,} left out")
    say(f"Missing cells: {reading['missing_cells']:,}")
    if dataset.labels is not None:
        counts = [f"{label} ({count:,})" for label, count in label_counts(dataset.labels).items()]
        say(f"Labels: {first_few(counts, 30)}")
    if dataset.is_fault.any():
        say(f"Normal rows: {(~dataset.is_fault).sum():,}; faults: {dataset.is_fault.sum():,}")
    if dataset.time is not None:
        first, last = (str(t).removesuffix(".000000") for t in (dataset.time.min(), dataset.time.max()))
        guesses = {key: reading[key] for key in ("time", "day_first", "newest_first")}
        say(f"Time: {first} to {last}\n  {_settings(guesses)}")
    if values := dataset.conventions.by_values:
        say(f"Streams: {listed(values, 30)}")
    for title, codes in (("Sequences", dataset.sequences), ("Groups", dataset.groups)):
        if codes is not None:
            say(f"{title}: {codes.max() + 1:,}")


def _show_variables(dataset: "Dataset", most: int | None) -> None:
    import numpy as np
    from rich.table import Column, Table

    say(f"\nVariables: {len(dataset.names):,}")
    figures = [Column(title, justify="right", no_wrap=True) for title in ("missing", "min", "median", "max")]
    table = Table(Column("name", overflow="fold"), *figures, "", box=None, padding=(0, 0, 0, 2))
    for name, values in zip(dataset.names[:most], dataset.values.T, strict=False):
        known = values[~np.isnan(values)]
        spread = np.quantile(known, [0, 0.5, 1], method="lower") if len(known) else [np.nan] * 3
        distinct, counts = np.unique(known, return_counts=True)
        remark = {1: "constant", 2: "two values"}.get(len(distinct), "")
        if name in dataset.levels:
            spread, remark = [np.nan] * 3, f"text, {len(dataset.levels[name])} values"
        elif not remark and counts.max(initial=0) > 0.9 * len(known):
            remark = "mostly frozen"
        table.add_row(
            printable(name),
            f"{len(values) - len(known):,}",
            *("" if np.isnan(figure) else f"{figure:.6g}" for figure in spread),
            remark,
        )
    show(table)
    if more := most and and_more(len(dataset.names) - most):
        say(f" {more}; --all lists them")
    if others := dataset.reading["not_variables"]:
        say("\nNot variables:\n" + "\n".join(f"  {name}: {reason}" for name, reason in others.items()))


def _show_groups(dataset: "Dataset", most: int | None) -> None:
    from faultbench.evaluation.correlation import correlated_groups

    names = dataset.names[:_MOST_CORRELATED]
    groups = correlated_groups(dataset.values[:, : len(names)], names) if len(names) > 1 else []
    among = f" among the first {len(names):,} variables" if len(names) < len(dataset.names) else ""
    say(f"\nCorrelated groups{among}: {len(groups) or 'none'}")
    for group in groups[:most]:
        say(f"  {', '.join(group)}")
