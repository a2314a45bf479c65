"""The files that `init` writes: a config that fits a data file, or a shipped example with its data."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from faultbench.config.schema import schema_text
from faultbench.config.yaml_text import write_yaml
from faultbench.datasets.dataset import Dataset
from faultbench.datasets.labels import label_counts
from faultbench.datasets.load import likely_time_column, load_dataset
from faultbench.datasets.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import counted, quoted

SCHEMA_NAME = "faultbench.schema.json"
_SCHEMA_LINE = f"# yaml-language-server: $schema={SCHEMA_NAME}\n"
_COMMENTS = {
    "path": "a relative path starts at this file's folder",
    "normal": "every other label is a fault",
    "time": "rows are put in this order",
    "ordered": "rows are in time order",
}
_OPTIONAL = "\n# Everything below is optional; `faultbench schema` lists every key."
_DETECTION_BLOCKS = """
# classifier: svdd               # or mddm, pca
# optimizer: auto                # or gbpso, bpso, ga, exact, none (all variables)
# weights: {a1: 0.5, a2: 0.5}    # what a false alarm costs, and what a miss costs
# denoise: {wavelet: db5}        # for noisy rows in time order
# validation: {folds: 10, outer_folds: 5}
# seed: 0
"""
_REGRESSION_BLOCKS = """
# model: auto                    # or svr, kernel_ridge, mlp, trees, linear
# rivals: [linear, svr]          # scored on the same splits
# optimizer: none                # or auto, gbpso, bpso, ga, to choose variables
# validation: {splits: 30}       # random 80/20 splits in place of 5 folds
"""
_FORECAST_BLOCKS = """
# known: []                      # columns known in advance; no others are used
# model: auto                    # or trees, mlp, linear
# timezone: Europe/Berlin        # to foresee clock changes
# tariff: tariff.yaml
"""


def fit_to_data(spec: DatasetSpec) -> tuple[DatasetSpec, Dataset, list[str]]:
    """The spec with the data's time column filled in, the data as it reads, and notes."""
    data = load_dataset(spec)
    if data.labels is not None and spec.normal is None and not data.is_fault.any():
        raise InputError(f"Say which label is normal with --normal. {data.source} has {_label_counts(data)}.")
    time = likely_time_column(data.reading["not_variables"])
    if time is None or spec.time or spec.ordered is False:
        return spec, data, list(data.notes)
    timed = spec.model_copy(update={"time": time})
    try:
        data = load_dataset(timed)
    except InputError as error:
        return spec, data, [*data.notes, f"'{time}' is not set as dataset.time, because of this: {error}"]
    return timed, data, list(data.notes)


def starter_files(
    spec: DatasetSpec, data: Dataset, config: Path, horizon: int | None = None
) -> dict[Path, bytes]:
    given = _with_paths_from(config.parent, spec.model_dump(exclude_unset=True))
    kind, blocks = [], _DETECTION_BLOCKS
    if horizon:
        kind, blocks = ["kind: forecast", f"horizon: {horizon}"], _FORECAST_BLOCKS
    elif spec.target:
        kind, blocks = ["kind: regression"], _REGRESSION_BLOCKS
    lines = [f"# Run it with: faultbench run {config.name}", *kind, "dataset:"]
    for key, value in given.items():
        comment = _label_counts(data) if key == "label" else _COMMENTS.get(key)
        first, *rest = write_yaml({key: value}).splitlines()
        lines += [
            f"  {first:<30} # {comment}" if comment and not rest else f"  {first}",
            *(f"  {r}" for r in rest),
        ]
    hints = {
        "ignore": ("[]", "columns to leave out, such as results known only after a fault"),
        "group": ("batch", "rows of one batch are never split by validation"),
    }
    if data.labels is None and not spec.target:
        hints["label"] = ("quality", "without a label, every row is taken to be normal")
        hints["normal"] = ("ok", _COMMENTS["normal"])
    if not data.ordered:
        hints["ordered"] = ("true", "if rows are in time order")
    lines += [
        f"  # {f'{key}: {value}':<28} # {why}" for key, (value, why) in hints.items() if key not in given
    ]
    lines += [
        "",
        f"# {counted(len(data), 'row')} of {counted(len(data.names), 'variable')}: {quoted(data.names, 6)}",
    ]
    unused = list(data.reading["not_variables"].items())
    lines += [f"# Not a variable: '{name}' is {' '.join(reason.split())}" for name, reason in unused[:20]]
    text = "".join(filter(lambda letter: letter.isprintable() or letter == "\n", "\n".join(lines)))
    return {config: f"{_SCHEMA_LINE}{text}\n{_OPTIONAL}{blocks}".encode()} | _schema_beside(config)


def example_files(name: str, config: Path) -> tuple[dict[Path, bytes], list[str]]:
    """The example's config, the configs and data that it names, and notes."""
    root = examples_folder()
    shipped = {path.stem: path for path in sorted((root / "configs").glob("*.yaml"))}
    if name not in shipped:
        hint = "".join(f" Did you mean '{near}'?" for near in get_close_matches(name, shipped, n=1))
        raise InputError(f"There is no example '{name}'.{hint} The examples are {', '.join(shipped)}.")
    files, notes = {}, []
    waiting = {config: shipped[name]}
    while waiting:
        destination, origin = waiting.popitem()
        text = origin.read_text(encoding="utf-8")
        settings = re.sub(r"(?m)(^|\s)#.*", "", text)
        # A comment may name a file too, such as new rows to monitor.
        patterns = dict.fromkeys(re.findall(r"\.\./(data/[^\s,'\"}\]]*\w)", text))
        text = re.sub(r"(?m)^# yaml-language-server:.*\n", "", text).replace("../data/", "data/")
        files[destination] = ((_SCHEMA_LINE if is_experiment(text) else "") + text).encode()
        for pattern in patterns:
            found = [path for path in root.glob(pattern) if path.is_file()]
            files |= {config.parent / path.relative_to(root): path.read_bytes() for path in found}
            if not found:
                notes.append(f"{pattern} does not come with faultbench; {destination} says where to get it.")
        for stem in re.findall(r"(?<![\w/-])([\w-]+)\.yaml", settings):
            if stem in shipped and (sibling := config.parent / f"{stem}.yaml") not in files:
                waiting[sibling] = shipped[stem]
    return files | _schema_beside(config), notes


def is_experiment(config_text: str) -> bool:
    """As opposed to a comparison of experiments."""
    return re.search(r"(?m)^dataset:", config_text) is not None


def examples_folder() -> Path:
    """Inside the package when installed from a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "examples" if (package / "examples").is_dir() else package.parent


def _schema_beside(config: Path) -> dict[Path, bytes]:
    path = config.parent / SCHEMA_NAME
    return {} if path.exists() else {path: schema_text().encode()}


def _with_paths_from(folder: Path, value: Any) -> Any:
    if isinstance(value, Path):
        relative = Path(os.path.relpath(value.parent.resolve() / value.name, folder.resolve()))
        # A far-away file is unlikely to move together with the config.
        return (value.absolute() if relative.parts.count("..") > 2 else relative).as_posix()
    if isinstance(value, dict):
        return {key: _with_paths_from(folder, inner) for key, inner in value.items()}
    return [_with_paths_from(folder, item) for item in value] if isinstance(value, list) else value


def _label_counts(data: Dataset) -> str:
    counts = label_counts(data.labels if data.labels is not None else [])
    shown = ", ".join(f"'{label}' in {counted(count, 'row')}" for label, count in list(counts.items())[:8])
    return shown + (f" and {len(counts) - 8:,} more values" if len(counts) > 8 else "")
