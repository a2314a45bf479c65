"""The label of each row: from a column, from one-hot columns, from its file, or from its position."""

from collections.abc import Iterable, Sequence
from itertools import compress

import numpy as np

from faultbench.arrays import Floats, Ints, Texts
from faultbench.data.labels import fault_flags, label_counts, label_key
from faultbench.data.names import match_columns
from faultbench.data.prepare.files import WholeFile
from faultbench.data.read.cells import Cells, texts_of
from faultbench.data.read.numerals import Numerals
from faultbench.data.spec import DataFile, DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import quoted

NORMAL, FAULT = "normal", "fault"  # the labels that faults_from_row gives


def normal_values(spec: DatasetSpec, entries: Sequence[DataFile] = ()) -> list[str] | None:
    by_row = spec.faults_from_row or any(entry.faults_from_row for entry in entries)
    if spec.normal or not (spec.events or by_row):
        return spec.normal
    own_labels = {entry.label for entry in entries} - {None}
    if own_labels and NORMAL not in own_labels:
        raise InputError("The rows before faults_from_row need a label too. Set dataset.normal.")
    return [NORMAL]


def label_columns(spec: DatasetSpec, names: Iterable[str]) -> list[str]:
    """A table's own spelling of them. Empty unless it has all that the spec names."""
    wanted = spec.label_columns or ([spec.label] if spec.label else [])
    found = match_columns(wanted, names)
    return list(found.values()) if len(found) == len(set(wanted)) else []


def row_labels(
    cells: Cells,
    rows: Ints,
    spec: DatasetSpec,
    entry: DataFile | None,
    normal: list[str] | None,
    numerals: Numerals,
) -> Texts | None:
    """The label of each of the rows with these numbers, if anything tells it."""
    own = entry.label if entry else None
    first_fault = (entry and entry.faults_from_row) or spec.faults_from_row
    if first_fault and normal:
        return np.where(rows < first_fault, normal[0], FAULT if own is None else own)
    if own is not None:
        return np.full(len(rows), own)
    if not (names := label_columns(spec, cells)):
        return None
    if not spec.label_columns:
        return texts_of(cells[names[0]])
    marks = np.column_stack(numerals.read([cells[name] for name in names]))
    # A normal value that is not a column names the rows that have no 1.
    unmarked = next((value for value in normal or () if label_key(value) not in map(label_key, names)), "")
    labels = np.where((marks == 0).all(axis=1), unmarked, "")
    return np.where(np.nansum(marks, axis=1) == 1, np.array(names)[(marks == 1).argmax(axis=1)], labels)


def require_labels(files: list[WholeFile], spec: DatasetSpec, normal: list[str] | None) -> None:
    """Refuse training files that cannot be labelled as the config says. All have labels, or none has."""
    key = "label_columns" if spec.label_columns else "label"
    unlabelled = []
    for file in files:
        own, first_fault = file.entry.label, file.entry.faults_from_row or spec.faults_from_row
        if first_fault and first_fault > len(file) and (own is None or fault_flags([own], normal)[0][0]):
            raise InputError(
                f"{file.source} has {len(file):,} rows, so faults_from_row cannot be {first_fault}."
            )
        if own is not None or first_fault or spec.events:
            continue
        columns = [file.column(name, key) for name in spec.label_columns or filter(None, [spec.label])]
        if spec.label_columns:
            _require_one_hot(np.column_stack(file.table.numerals.read(columns)), file.source)
        elif not columns:
            unlabelled.append(file.source)
    if 0 < len(unlabelled) < len(files):
        raise InputError(f"{unlabelled[0]} has no label, as the other files do. Give its entry a `label`.")
    if unlabelled and normal:
        raise InputError(f"dataset.normal is {quoted(normal)}, but no column is named. Add dataset.label.")


def ends_in_half_a_label(file: WholeFile, labels: Texts) -> bool:
    """Whether a last line without its end stops inside its label. The O of OK is no new kind of fault."""
    last = str(labels[-1])
    if not (file.unfinished and last == str(list(file.columns.values())[-1][-1])):
        return False
    others = set(labels[:-1].tolist())
    return label_key(last) not in map(label_key, others) and any(other.startswith(last) for other in others)


def check_labels(labels: Texts, normal: list[str], source: str, notes: list[str]) -> None:
    values = label_counts(labels)
    present = set(map(label_key, values))
    absent = [value for value in normal if label_key(value) not in present]
    if absent:
        hint = " For several, write a list, or repeat --normal." if "," in absent[0] else ""
        raise InputError(
            f"{source}: no row has the label {quoted(absent)}. Set dataset.normal to values that are there: "
            f"{quoted(values, 12)}.{hint}"
        )
    faults = list(compress(values, fault_flags(list(values), normal)[0]))
    if len(faults) > 1 and (lone := [value for value in faults if values[value] == 1]):
        notes.append(f"Labels that occur once count as faults too; check their spelling: {quoted(lone)}.")


def _require_one_hot(marks: Floats, source: str) -> None:
    wrong = (~np.isin(marks, (0, 1)) & ~np.isnan(marks)).any(axis=1) | ((marks == 1).sum(axis=1) > 1)
    wrong[-1] &= len(marks) < 3 or wrong[:-1].any()  # a row of totals is left out, not refused
    if wrong.any():
        raise InputError(
            f"{source}: row {wrong.argmax() + 1} has {quoted(marks[wrong.argmax()].tolist())} in "
            "dataset.label_columns. They must hold 0 or 1, with at most one 1 in a row."
        )
