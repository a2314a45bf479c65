"""model.zip: a fitted model of any kind, with the format version and how its data was read."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from faultbench import __version__
from faultbench.config.loader import parse_override
from faultbench.config.problems import validate
from faultbench.datasets.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.kinds import KINDS
from faultbench.storage.archive import UnreadableArchive, read_archive, rebuild, write_archive

FORMAT = 1
MODEL_FILE = "model.zip"
_DOCUMENT = "model.json"
# New rows share the meaning of their columns with the training file, but not always its layout.
_REMEMBERED = {"label", "normal", "time", "sequence", "target", "missing", "day_first", "time_format"}


@dataclass(frozen=True)
class SavedModel:
    kind: str
    model: Any  # a dataclass with a `check()` that raises if its parts do not fit together
    dataset: DatasetSpec

    def spec_for_new_rows(self, given: dict[str, Any], overrides: Sequence[str]) -> DatasetSpec:
        """How the training data was read, with the command line's options and `dataset.key=value` on top."""
        for override in overrides:
            key, value = parse_override(override)
            if len(key) != 2 or key[0] != "dataset":
                raise InputError(
                    f"--set {override}: only dataset keys apply here, such as dataset.separator=tab."
                )
            given = given | {key[1]: value}
        remembered = self.dataset.model_dump(exclude_defaults=True)
        if "faults_from_row" in given:
            remembered.pop("label", None)
        return validate(DatasetSpec, remembered | given, "the options")


def save_model(path: Path, saved: SavedModel) -> None:
    dataset = saved.dataset.model_dump(mode="json", include=_REMEMBERED, exclude_defaults=True)
    header = {"format": FORMAT, "faultbench": __version__, "kind": saved.kind, "dataset": dataset}
    write_archive(path, _DOCUMENT, header | {"model": saved.model})


def load_model(path: Path) -> SavedModel:
    """From a results folder or its model.zip."""
    path = path / MODEL_FILE if path.is_dir() else path
    if not path.is_file():
        raise InputError(
            f"{path}: no such model. Give a folder that `faultbench run` wrote, or its model.zip."
        )
    remedy = "Use the model.zip of a `faultbench run`, or run that again."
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
        model = rebuild(resolve_name(KINDS[document["kind"]].model), document["model"])
        with np.errstate(all="ignore"):
            model.check()
        return SavedModel(document["kind"], model, DatasetSpec.model_validate(document["dataset"]))
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, MemoryError) as error:
        raise InputError(f"{path} is damaged: its parts do not make a model. {remedy}") from error
