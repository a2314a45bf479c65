"""model.zip: a fitted model of any kind, with the format version and how its data was read."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from faultbench import __version__
from faultbench.config.kinds import KINDS
from faultbench.data.dataset import Conventions
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.evaluation.baseline import Baseline
from faultbench.storage.archive import UnreadableArchive, read_archive, rebuild, write_archive
from faultbench.storage.migrations import migrated

FORMAT = 2
MODEL_FILE = "model.zip"
_DOCUMENT = "model.json"
# New rows share the meaning of their columns with the training file, but not always its layout.
_REMEMBERED = {
    "label",
    "label_columns",
    "normal",
    "time",
    "sequence",
    "target",
    "missing",
    "day_first",
    "time_format",
    *("running", "long", "tag_files", "every", "stamps", "summed", "by", "batch", "batch_parts"),
    *("conditions", "angles", "counters"),
}


@dataclass(frozen=True)
class SavedModel:
    kind: str
    model: Any  # a dataclass with a `check()` that raises if its parts do not fit together
    dataset: DatasetSpec
    layouts: tuple[tuple[str, ...], ...] = ()  # as in Dataset
    caution: str | None = None  # why the run said not to rely on the model
    conventions: Conventions = field(default_factory=Conventions)
    by: dict[str, Any] = field(default_factory=dict)  # a model for each value of dataset.by; `model` is one
    baselines: dict[str, Baseline] = field(default_factory=dict)  # under the keys of `models`
    outdated: str | None = None  # why a model from an earlier version should be trained again

    @property
    def models(self) -> dict[str, Any]:
        return self.by or {"": self.model}

    def with_model(self, model: Any) -> "SavedModel":
        """One model, or a dict with one for each value."""
        by = model if isinstance(model, dict) else {}
        return replace(self, model=next(iter(by.values()), model), by=by)


def model_file(path: Path) -> Path:
    """From a results folder, or the file itself."""
    return path / MODEL_FILE if path.is_dir() else path


def save_model(path: Path, saved: SavedModel) -> None:
    dataset = saved.dataset.model_dump(mode="json", include=_REMEMBERED, exclude_defaults=True)
    header = {"format": FORMAT, "faultbench": __version__, "kind": saved.kind, "dataset": dataset}
    write_archive(path, _DOCUMENT, vars(saved) | header | ({"model": None} if saved.by else {}))


def load_model(path: Path) -> SavedModel:
    """From a results folder or its model.zip."""
    path = model_file(path)
    if not path.is_file():
        raise InputError(
            f"{path}: no such model. Give a folder that `faultbench run` wrote, or its model.zip."
        )
    if path.suffix.lower() in (".yaml", ".yml"):
        raise InputError(
            f"{path} is a config. Run it, and give its results folder, such as results/{path.stem}."
        )
    remedy = (
        "Give a results folder or its model.zip first, and then the data. If you did, run its config again."
    )
    try:
        document = read_archive(path, _DOCUMENT)
    except UnreadableArchive as error:
        raise InputError(f"{path} is damaged or is not a faultbench model: {error}. {remedy}") from error
    if not isinstance(document, dict) or not isinstance(document.get("format"), int):
        raise InputError(f"{path} is not a faultbench model: it has no format version. {remedy}")
    if document["format"] > FORMAT:
        raise InputError(
            f"{path} has format {document['format']}, from a newer faultbench; this one ({__version__}) "
            f"reads up to format {FORMAT}. Upgrade faultbench."
        )
    try:
        document = migrated(document)
        shape = resolve_name(KINDS[document["kind"]].model)
        by = {value: rebuild(shape, own) for value, own in document.get("by", {}).items()}
        saved = rebuild(SavedModel, document).with_model(by or rebuild(shape, document["model"]))
        with np.errstate(all="ignore"):
            for model in by.values() or [saved.model]:
                model.check()
        return saved
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, MemoryError) as error:
        raise InputError(f"{path} is damaged: its parts do not make a model. {remedy}") from error
