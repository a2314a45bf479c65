"""The label of each row: from a column, from one-hot columns, from its file, or from its position."""

from itertools import compress

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.labels import fault_flags, label_counts, label_key
from faultbench.data.prepare.files import WholeFile
from faultbench.data.read.cells import Column, Texts, texts_of
from faultbench.data.read.numerals import Numerals
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import quoted

NORMAL, FAULT = "normal", "fault"  # the labels that faults_from_row gives


def normal_values(files: list[WholeFile], spec: DatasetSpec) -> list[str] | None:
    if spec.normal or not (
        spec.events or spec.faults_from_row or any(file.entry.faults_from_row for file in files)
    ):
        return spec.normal
    own_labels = {file.entry.label for file in files} - {None}
    if own_labels and NORMAL not in own_labels:
        raise InputError("The rows before faults_from_row need a label too. Set dataset.normal.")
    return [NORMAL]


def row_labels(
    cells: dict[str, Column], rows: Ints, spec: DatasetSpec, normal: list[str] | None, numerals: Numerals
) -> Texts | None:
    """The label of each of the rows with these numbers. `cells` are the label's columns, if there are any."""
    if spec.faults_from_row:
        assert normal is not None
        return np.where(rows < spec.faults_from_row, normal[0], FAULT)
    if not cells:
        return None
    if not spec.label_columns:
        return texts_of(*cells.values())
    marks = np.column_stack(numerals.read(list(cells.values())))
    # A normal value that is not a column names the rows that have no 1.
    unmarked = next((value for value in normal or () if label_key(value) not in map(label_key, cells)), "")
    labels = np.where((marks == 0).all(axis=1), unmarked, "")
    return np.where(np.nansum(marks, axis=1) == 1, np.array(list(cells))[(marks == 1).argmax(axis=1)], labels)


def labels_of(file: WholeFile, spec: DatasetSpec, normal: list[str] | None) -> Texts | None:
    """As `row_labels`, but a file's entry may have its own label, and a mistake is refused."""
    own, rows = file.entry.label, np.arange(1, len(file) + 1)
    first_fault = file.entry.faults_from_row or spec.faults_from_row
    if first_fault and first_fault > len(file) and (own is None or fault_flags([own], normal)[0][0]):
        raise InputError(f"{file.source} has {len(file):,} rows, so faults_from_row cannot be {first_fault}.")
    if own is not None:
        return np.where(rows < (first_fault or 1), normal[0] if normal else own, own)
    key = "label_columns" if spec.label_columns else "label"
    wanted = [] if first_fault else spec.label_columns or filter(None, [spec.label])
    cells = {file.name_of(name, key): file.column(name, key) for name in wanted}
    if cells and spec.label_columns:
        _require_one_hot(np.column_stack(file.table.numerals.read(list(cells.values()))), file.source)
    spec = spec.model_copy(update={"faults_from_row": first_fault})
    return row_labels(cells, rows, spec, normal, file.table.numerals)


def labelled_rows(file: WholeFile, labels: Texts, kept: Bools, normal: list[str] | None) -> Bools:
    has_label = fault_flags(labels, normal)[1]
    file.leave_out(kept & ~has_label, "no label")
    kept = kept & has_label
    last = str(labels[-1])
    if file.unfinished and kept[-1] and last == str(list(file.columns.values())[-1][-1]):
        # The O of OK would otherwise be a new kind of fault.
        others = set(labels[:-1].tolist())
        if label_key(last) not in map(label_key, others) and any(other.startswith(last) for other in others):
            file.leave_out(np.arange(len(file)) == len(file) - 1, "a half-written last line")
            kept[-1] = False
    return kept


def check_labels(labels: Texts, normal: list[str], source: str, notes: list[str]) -> None:
    values = label_counts(labels)
    present = set(map(label_key, values))
    absent = [value for value in normal if label_key(value) not in present]
    if absent:
        raise InputError(
            f"{source}: no row has the label {quoted(absent)}. Set dataset.normal to values that are there: "
            f"{quoted(values, 12)}." + " For several, write a list, or repeat --normal." * ("," in absent[0])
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
