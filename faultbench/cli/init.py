"""faultbench init and schema: the commands that help to write a config."""

from pathlib import Path
from typing import Annotated

import typer

from faultbench.cli import options
from faultbench.cli.console import say, say_next, say_note
from faultbench.config.kinds import KINDS
from faultbench.errors import InputError


def init(
    data: Annotated[
        list[Path] | None, typer.Argument(metavar="DATA", help="Your data file, or several.")
    ] = None,
    label: options.Label = None,
    normal: options.Normal = None,
    target: options.Target = None,
    horizon: Annotated[
        int | None, typer.Option(min=1, metavar="ROWS", help="With --target: forecast so many rows ahead.")
    ] = None,
    kind: Annotated[
        str | None,
        typer.Option(
            "--kind", metavar="KIND", help="isolation names the fault. The others follow from the options."
        ),
    ] = None,
    example: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of DATA: a shipped example, such as iris.")
    ] = None,
    destination: Annotated[
        Path | None,
        typer.Option("--out", metavar="PATH", help="The config to write, or its folder; by default here."),
    ] = None,
    settings: options.DatasetKeys = None,
) -> None:
    """Write a commented config for a data file, or an example."""
    from faultbench.config.examples import example_files, is_experiment
    from faultbench.config.starter import fit_to_data, starter_files

    if kind is not None and kind not in KINDS:
        raise InputError(f"--kind {kind}: choose from {', '.join(KINDS)}.")
    if example is not None and not (data or label or normal or target or horizon or kind or settings):
        name = example.removesuffix(".yaml")
        config = _config_path(destination, name)
        files, notes = example_files(name, config)
    elif data and example is None:
        stem = Path(data[0].name.removesuffix(".gz")).stem
        config = _config_path(destination, "data" if "*" in stem or not stem else stem)
        spec = options.dataset_for(data, settings, label=label, normal=normal, target=target)
        starter = fit_to_data(spec, kind, horizon)
        files, notes, kind = starter_files(starter, config), starter.notes, starter.kind
    else:
        raise InputError(
            "Give a data file, as in `init plant.csv --label quality --normal ok`, or --example NAME."
        )
    _write_new(files, config)
    for note in notes:
        say_note(note)
    say(f"Wrote {config}" + (f", of kind {kind}." if kind else "."))
    say_next("run" if is_experiment(files[config].decode()) else "compare", config)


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


def schema() -> None:
    """Print the config's JSON Schema, for editors."""
    from faultbench.config.schema import schema_text

    typer.echo(schema_text(), nl=False)
