"""faultbench init"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from faultbench.cli.console import out, say_note
from faultbench.cli.inspect import DatasetKeys, Label, Normal, spec_from_options
from faultbench.errors import InputError


def init(
    data: Annotated[list[Path] | None, typer.Argument(help="Your data file, or several.")] = None,
    label: Label = None,
    normal: Normal = None,
    target: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="In place of a label: the column to predict.")
    ] = None,
    horizon: Annotated[
        int | None, typer.Option(min=1, metavar="ROWS", help="With --target: forecast this far ahead.")
    ] = None,
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of DATA: a shipped example, such as iris.")
    ] = None,
    destination: Annotated[
        Path | None, typer.Option("--out", help="The config to write, or its folder; by default here.")
    ] = None,
    settings: DatasetKeys = None,
) -> None:
    """Write a commented config that fits a data file, or an example with its data."""
    from faultbench.config.starter import example_files, fit_to_data, is_experiment, starter_files

    if example is not None and not (data or label or normal or target or horizon or settings):
        name = example.removesuffix(".yaml")
        config = _config_path(destination, name)
        files, notes = example_files(name, config)
    elif data and example is None:
        stem = Path(data[0].name.removesuffix(".gz")).stem
        config = _config_path(destination, "data" if "*" in stem or not stem else stem)
        spec = spec_from_options(data, label, normal, settings)
        spec, dataset, notes = fit_to_data(spec.model_copy(update={"target": target}) if target else spec)
        if horizon and not (spec.target and spec.time):
            lacking = "a column of times; name it with --set time=COLUMN" if spec.target else "--target"
            raise InputError(" ".join([f"--horizon needs {lacking}.", *notes]))
        files = starter_files(spec, dataset, config, horizon)
        if dataset.labels is None and not spec.target:
            notes.append("Without --label, every row is taken to be normal.")
    else:
        raise InputError(
            "Give a data file, as in `init plant.csv --label quality --normal ok`, or --example NAME."
        )
    _write_new(files, config)
    for note in notes:
        say_note(note)
    command = "run" if is_experiment(files[config].decode()) else "compare"
    out.print(f"Wrote {config}. Next: faultbench {command} {shlex.quote(str(config))}", soft_wrap=True)


def _config_path(destination: Path | None, stem: str) -> Path:
    if destination and destination.suffix.lower() in (".yaml", ".yml"):
        return destination
    return (destination or Path()) / f"{stem}.yaml"


def _write_new(files: dict[Path, bytes], config: Path) -> None:
    """Examples share files, so one that is already there, unchanged, is no obstacle."""
    present = [path for path in files if path.exists()]
    for path in present:
        if path == config or not path.is_file() or path.read_bytes() != files[path]:
            raise InputError(
                f"{path} exists, and init never overwrites. Move it, or choose a place with --out."
            )
    for path in reversed([path for path in files if path not in present]):  # the config last, once it can run
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(files[path])
        except OSError as error:
            raise InputError(
                f"Cannot write {path}: {error.strerror}. Choose another place with --out."
            ) from None
