"""The commented config that `init` writes for a data file."""

import os
import re
import textwrap
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from faultbench.arrays import Floats
from faultbench.config.kinds import KINDS
from faultbench.config.schema import SCHEMA_LINE, schema_beside
from faultbench.config.yaml_text import write_yaml
from faultbench.data.dataset import Dataset
from faultbench.data.labels import label_counts
from faultbench.data.load import load_dataset
from faultbench.data.prepare.variables import likely_time_column
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.evaluation.splits import neighbours_are_alike
from faultbench.wording import counted, first_few, quoted

_COMMENTS = {
    "path": "a relative path starts at this file's folder",
    "normal": "every other label is a fault",
    "time": "rows are put in this order",
    "ordered": "rows are in time order",
}
_OPTIONAL = "# Everything below is optional; `faultbench schema` lists every key."
_SHUFFLE = "# validation: {shuffle: false}   # true mixes neighbouring rows over the folds, and flatters"
_NORMAL_ONLY = """\
# classifier: pca                # or svdd, mddm; the default is auto
# alarm: {k: 2, n: 3}            # alarm when 2 of the last 3 rows are flagged
"""
_BLOCKS = {
    "detection": f"""\
# classifier: auto               # or svdd, mddm, pca
# optimizer: auto                # or gbpso, bpso, ga, exact, none (all variables)
# weights: {{a1: 0.5, a2: 0.5}}    # what a false alarm costs, and what a miss costs
# denoise: {{wavelet: db5}}        # for noisy rows in time order
{_SHUFFLE}
""",
    "isolation": f"""\
# classifier: auto               # or trees, boosting, knn, bayes, gmm, svm, mlp, svdd
# optimizer: none                # or auto, gbpso, bpso, ga, to choose variables
{_SHUFFLE}
""",
    "regression": f"""\
# model: auto                    # or svr, kernel_ridge, mlp, trees, linear
# rivals: [linear, svr]          # scored on the same splits
# optimizer: none                # or auto, gbpso, bpso, ga, to choose variables
{_SHUFFLE}
""",
    "forecast": """\
# model: auto                    # or direct, trees, mlp, linear
# timezone: Europe/Berlin        # for UTC offsets and clock changes
# holidays: DE-BY                # a country or region, dates, or both
# tariff: tariff.yaml
""",
}
_MOST_LISTED = 100
_FEW_VALUES = 5
_LABEL_WORDS = re.compile("alarm|anomal|class|defect|event|fail|fault|flag|label|scrap", re.IGNORECASE)


@dataclass(frozen=True)
class Starter:
    kind: str
    spec: DatasetSpec
    data: Dataset
    horizon: int | None
    notes: list[str]


def fit_to_data(spec: DatasetSpec, kind: str | None, horizon: int | None) -> Starter:
    """The kind follows from the options unless it is given, and the time column from the data."""
    kind = kind or ("forecast" if horizon else "regression" if spec.target else "detection")
    if bool(KINDS[kind].predictor) != bool(spec.target):
        raise InputError(
            f"A config of kind {kind} " + ("takes no --target." if spec.target else "needs --target.")
        )
    if (kind == "forecast") != bool(horizon):
        raise InputError("A forecast needs --horizon, in rows, and no other kind takes it.")
    spec, data, notes = _with_time(spec, {"ordered": True} if horizon else {}, KINDS[kind].takes_text)
    if horizon and not spec.time:
        problem = notes[len(data.notes) :] or ["Name it with --set time=COLUMN."]
        raise InputError(" ".join(["A forecast needs a column of times.", *problem]))
    if kind == "isolation" and data.labels is None:
        raise InputError("Isolation learns from labelled faults. Name their column with --label.")
    if (
        kind == "detection"
        and data.labels is not None
        and not (spec.normal or spec.events)
        and not data.is_fault.any()
    ):
        many = len(label_counts(data.labels)) > 20
        other = "To predict a number, use --target." if many else "If none is, use --kind isolation."
        raise InputError(
            f"Say which label is normal with --normal. {other} {data.source} has {_label_counts(data)}."
        )
    if kind == "detection" and _is_a_series(spec, data):
        spec, data = spec.model_copy(update={"ordered": True}), replace(data, ordered=True)
        notes.append("Each row is much like the one before, so the config says that they are in time order.")
    return Starter(kind, spec, data, horizon, notes + _advice(kind, spec, data))


def starter_files(starter: Starter, config: Path) -> dict[Path, bytes]:
    kind, data = starter.kind, starter.data
    lines = [f"# Run it with: faultbench run {config.name}", f"kind: {kind}", "dataset:"]
    lines += _dataset_lines(starter, config.parent)
    if starter.horizon:
        lines += [
            f"horizon: {starter.horizon}",
            f"{'# known: [shift, temp]':<32} # variables that are known in advance; no others are used",
        ]
    size = f"{counted(len(data), 'row')} of {counted(len(data.names), 'variable')}"
    listing = f"{size}: {quoted(data.names, _MOST_LISTED)}"
    lines += ["", *textwrap.wrap(listing, 100, initial_indent="# ", subsequent_indent="#   ")]
    unused = list(data.reading["not_variables"].items())
    lines += [f"# Not a variable: '{name}' is {' '.join(reason.split())}" for name, reason in unused[:20]]
    text = "".join(filter(lambda letter: letter.isprintable() or letter == "\n", "\n".join(lines)))
    blocks = _NORMAL_ONLY if kind == "detection" and not data.is_fault.any() else _BLOCKS.get(kind, "")
    return {config: f"{SCHEMA_LINE}{text}\n\n{_OPTIONAL}\n{blocks}".encode()} | schema_beside(config)


def _with_time(
    spec: DatasetSpec, implied: dict[str, Any], text: bool
) -> tuple[DatasetSpec, Dataset, list[str]]:
    """The spec with the time column and the other keys that the data shows."""
    data, problems = load_dataset(spec.model_copy(update=implied), text), []
    time = data.reading["time"] or likely_time_column(data.reading["not_variables"])
    if time and not (spec.time or spec.ordered is False or "time" in data.found):
        try:
            data = load_dataset(spec.model_copy(update=implied | {"time": time}), text)
            spec = spec.model_copy(update={"time": time})
        except InputError as error:
            problems = [f"'{time}' is not set as dataset.time, because of this: {error}"]
    return (
        spec.model_copy(update={key: getattr(data.spec, key) for key in data.found}),
        data,
        [*data.notes, *problems],
    )


def _is_a_series(spec: DatasetSpec, data: Dataset) -> bool:
    """Normal rows whose order was not stated, and which the monitor would otherwise judge one by one."""
    is_open = spec.ordered is None and not data.ordered and data.groups is None
    return is_open and not data.is_fault.any() and neighbours_are_alike(data.values)


def _advice(kind: str, spec: DatasetSpec, data: Dataset) -> list[str]:
    if spec.target:
        ahead = f"This predicts {spec.target} from the rest of its own row. To forecast it, add --horizon."
        return [ahead] if kind == "regression" and spec.time else []
    notes = ["Without --label, every row is taken to be normal."] if data.labels is None else []
    columns = zip(data.names, data.values.T, strict=True)
    coded = [name for name, column in columns if name not in data.levels and _looks_coded(name, column)]
    if coded := sorted(coded, key=lambda name: not _LABEL_WORDS.search(name)):
        notes.append(
            f"Used as variables, though they hold only a few whole numbers: {quoted(coded)}. If one is a "
            "label or a result rather than a reading, put it in dataset.ignore."
        )
    return notes


def _looks_coded(name: str, column: Floats) -> bool:
    """In a file of normal rows a label is constant, as an idle valve is, and only its name tells."""
    known = column[~np.isnan(column)]
    if len(known) <= 4 * _FEW_VALUES or (known % 1).any():
        return False
    return (1 if _LABEL_WORDS.search(name) else 2) <= len(np.unique(known)) <= _FEW_VALUES


def _dataset_lines(starter: Starter, folder: Path) -> list[str]:
    given, lines = _with_paths_from(folder, starter.spec.model_dump(exclude_unset=True)), []
    for key, value in sorted(given.items(), key=lambda item: item[0] != "path"):
        comment = (
            _label_counts(starter.data)
            if key in ("label", "events")
            else starter.data.found.get(key) or _COMMENTS.get(key)
        )
        first, *rest = write_yaml({key: value}).splitlines()
        lines += [f"{first:<30} # {comment}" if comment else first, *rest]
    hints = {}
    if starter.kind != "forecast":
        hints["ignore"] = ("[]", "columns to leave out, such as results known only afterwards")
        hints["group"] = ("batch", "rows of one batch are never split by validation")
    if starter.data.labels is None and not starter.spec.target:
        hints["label"] = ("quality", "without a label, every row is taken to be normal")
        hints["normal"] = ("ok", _COMMENTS["normal"])
    if not starter.data.ordered:
        hints["ordered"] = ("true", "if rows are in time order")
    lines += [f"# {f'{key}: {value}':<28} # {why}" for key, (value, why) in hints.items() if key not in given]
    return [f"  {line}" for line in lines]


def _with_paths_from(folder: Path, value: Any) -> Any:
    if isinstance(value, Path):
        if (whole := value.parent.resolve() / value.name).drive != folder.resolve().drive:
            return whole.as_posix()  # Windows has no relative path to another drive
        relative = Path(os.path.relpath(whole, folder.resolve()))
        # A far-away file is unlikely to move together with the config.
        return (value.absolute() if relative.parts.count("..") > 2 else relative).as_posix()
    if isinstance(value, dict):
        return {key: _with_paths_from(folder, inner) for key, inner in value.items()}
    return [_with_paths_from(folder, item) for item in value] if isinstance(value, list) else value


def _label_counts(data: Dataset) -> str:
    counts = label_counts(data.labels if data.labels is not None else [])
    return first_few(f"'{label}' in {counted(count, 'row')}" for label, count in counts.items())
