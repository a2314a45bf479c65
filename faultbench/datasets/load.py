"""From the `dataset` block of a config to a Dataset."""

import hashlib
from pathlib import Path

import numpy as np
import pandas as pd

from faultbench.datasets.dataset import Dataset
from faultbench.datasets.spec import DatasetSpec
from faultbench.errors import InputError

_BUILTIN = {"iris": ("species", "setosa"), "breast_cancer": ("class", "benign")}


def load_dataset(spec: DatasetSpec) -> Dataset:
    path, label, normal = spec.path, spec.label, spec.normal
    if spec.builtin:
        path = Path(__file__).parent / "builtin" / f"{spec.builtin}.csv"
        label, normal = _BUILTIN[spec.builtin][0], normal or [_BUILTIN[spec.builtin][1]]
    if not isinstance(path, Path) or not path.is_file():
        raise InputError(f"{path}: no such file. Check dataset.path.")
    if ".dat" in path.suffixes:
        table = pd.read_csv(path, sep=r"\s+", header=None)
        table = table.T if spec.transpose else table
        table.columns = [f"x{i + 1}" for i in range(table.shape[1])]
    else:
        table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig")
    labels = table[label].astype(str).str.removesuffix(".0").to_numpy(str) if label else None
    is_fault = np.zeros(len(table), bool)
    if labels is not None and normal:
        is_fault = ~np.isin(np.char.lower(labels), [value.lower() for value in normal])
    elif spec.faults_from_row:
        is_fault[spec.faults_from_row - 1 :] = True
    other = {label, spec.time, spec.group, spec.sequence, spec.target, *spec.ignore}
    names = spec.variables or [name for name in table.select_dtypes("number") if name not in other]
    return Dataset(
        values=np.array(table[names], dtype=float, order="C"),
        names=tuple(names),
        is_fault=is_fault,
        labels=labels,
        ordered=bool(spec.time) if spec.ordered is None else spec.ordered,
        source=spec.builtin or str(path),
        sha256=hashlib.sha256(path.read_bytes()).hexdigest(),
    )
