"""From the `dataset` block of a config to a Dataset, whether it names files or a built-in set."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from faultbench.data.dataset import Dataset
from faultbench.data.prepare.assembly import dataset_from_files
from faultbench.data.spec import DatasetSpec

_BUILTIN_LABELS = {
    "iris": ("species", "setosa"),
    "breast_cancer": ("class", "benign"),
    "wind_turbine": ("fault", "normal"),
}


def load_dataset(spec: DatasetSpec, text: bool = False) -> Dataset:
    """With a target, or with `text` and labels, a column of a few repeated texts is a variable too."""
    if spec.builtin == "wind_turbine":
        return _load_wind_turbine(spec)
    if spec.builtin:
        return _load_builtin(spec, spec.builtin, Path(__file__).parent / "builtin" / f"{spec.builtin}.csv")
    return dataset_from_files(spec, text)


def _load_wind_turbine(spec: DatasetSpec) -> Dataset:
    """Too large to ship, so it is simulated. It passes through a file so that every dataset key applies."""
    from faultbench.data.simulate.wind_turbine import training_table

    with TemporaryDirectory() as folder:
        training_table().to_parquet(path := Path(folder, "runs.parquet"), compression=None)
        timed = spec.model_copy(update={"time": spec.time or "time", "sequence": spec.sequence or "run"})
        data = _load_builtin(timed, "wind_turbine", path)
    return replace(data, notes=("The data of wind_turbine is simulated.", *data.notes))


def _load_builtin(spec: DatasetSpec, name: str, path: Path) -> Dataset:
    label, normal = _BUILTIN_LABELS[name]
    filled: dict[str, object] = {"builtin": None, "path": path}
    if not (spec.faults_from_row or spec.target):
        filled |= {"label": spec.label or label, "normal": spec.normal or [normal]}
    data = dataset_from_files(spec.model_copy(update=filled))
    notes = tuple(note.replace(data.source, name) for note in data.notes)
    files = [data.reading["files"][0] | {"path": name}]
    return replace(data, source=name, notes=notes, reading=data.reading | {"files": files})
