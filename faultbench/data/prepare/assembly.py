"""Files put together as one Dataset: its variables, labels and target, with the rows in order."""

import hashlib
from collections.abc import Collection
from typing import Any

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.data.dataset import Conventions, Dataset
from faultbench.data.labels import Coder, fault_flags, in_one_spelling, level_codes, levels_of
from faultbench.data.names import match_columns, require_columns
from faultbench.data.prepare.files import WholeFile, read_files
from faultbench.data.prepare.readings import (
    candidate_columns,
    choose_variables,
    note_missing_cells,
    read_numbers,
    rows_with_readings,
)
from faultbench.data.prepare.row_labels import check_labels, labelled_rows, labels_of, normal_values
from faultbench.data.prepare.time_order import usual_step
from faultbench.data.prepare.timeline import arrange
from faultbench.data.prepare.variables import NOT_USED, TEXT, likely_time_column
from faultbench.data.read.cells import Texts, sample_of, texts_of
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.section import as_list
from faultbench.wording import quoted


def dataset_from_files(spec: DatasetSpec) -> Dataset:
    notes: list[str] = []
    files = read_files(spec, notes)
    source = files[0].source + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    roles = _roles(files, spec)
    candidates = candidate_columns(files, roles, spec)
    readings = [read_numbers(file, names, spec) for file, names in zip(files, candidates, strict=True)]
    kept = [rows_with_readings(file, numbers, spec) for file, numbers in zip(files, readings, strict=True)]

    normal = normal_values(files, spec)
    label_parts = _labels(files, kept, spec, normal)
    target_parts = _targets(files, kept, spec.target) if spec.target else None
    if not any(rows.any() for rows in kept):
        raise InputError(f"{source} has no usable rows. {' '.join(notes)}")
    variables, excluded = choose_variables(files, readings, kept, spec)
    if not variables and not target_parts:
        reasons = "; ".join(f"'{name}' is {reason}" for name, reason in list((excluded | roles).items())[:8])
        raise InputError(f"{source} has no column of readings: {reasons}. Run `faultbench inspect` on it.")
    for file, numbers, rows in zip(files, readings, kept, strict=True):
        note_missing_cells(file, numbers, variables, rows)
    levels = _add_categories(files, candidates, kept, variables, excluded) if spec.target else {}

    time_name = files[0].name_of(spec.time, "time") if spec.time else None
    if time_name is None and spec.ordered and (time_name := likely_time_column(excluded)):
        time_name = time_name if all(time_name in own for own in candidates) else None
    timeline = arrange(files, kept, spec, time_name)
    order = timeline.rows
    if not len(order):
        raise InputError(f"{source} has no row with a time. Check dataset.time.")
    if unused := [
        f"'{name}' ({reason})" for name, reason in excluded.items() if name != timeline.guesses["time"]
    ]:
        more = f" and {len(unused) - 8:,} more" if len(unused) > 8 else ""
        notes.append(f"{NOT_USED}: {', '.join(unused[:8])}{more}.")

    def in_order(parts: list[Any]) -> Any:
        return np.concatenate([part[rows] for part, rows in zip(parts, kept, strict=True)])[order]

    labels, is_fault = None, np.zeros(len(order), bool)
    if label_parts:
        labels = in_one_spelling(in_order(label_parts))
        check_labels(labels, normal or [], source, notes)
        is_fault = fault_flags(labels, normal)[0]
    values = np.empty((len(order), len(variables)))
    for position, column in enumerate(variables.values()):
        values[:, position] = column[order]
    values[np.isinf(values)] = np.nan
    group_codes = [
        Coder().codes(in_order([texts_of(file.column(name, "group")) for file in files]))
        for name in (as_list(spec.group) if spec.group else [])
    ]
    digests = [file.sha256 for file in files]
    return Dataset(
        values=values,
        names=tuple(variables),
        is_fault=is_fault,
        labels=labels,
        ordered=bool(spec.time) if spec.ordered is None else spec.ordered,
        time=timeline.time,
        groups=np.unique(group_codes, axis=1, return_inverse=True)[1].ravel() if group_codes else None,
        sequences=timeline.sequences,
        target=in_order(target_parts) if target_parts else None,
        levels=levels,
        source=source,
        sha256=digests[0] if len(files) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest(),
        layouts=() if files[0].table.guesses["header"] else _layouts(files[0], roles, variables),
        conventions=Conventions(
            files[0].table.numerals.decimal if "separator" in files[0].table.guesses else None,
            timeline.guesses["day_first"],
            None if timeline.time is None else usual_step(timeline.time),
        ),
        reading={
            "files": [_file_guesses(file) for file in files],
            **timeline.guesses,
            "not_variables": roles | excluded,
            "rows_left_out": sum(map(len, files)) - len(order),
            "missing_cells": int(np.isnan(values).sum()),
        },
        notes=tuple(notes),
    )


def _roles(files: list[WholeFile], spec: DatasetSpec) -> dict[str, str]:
    """The columns that the config puts to another use. Some files may lack the label or an ignored column."""
    available = list(dict.fromkeys(name for file in files for name in file.columns))
    given = {"ignore": spec.ignore, "label_columns": spec.label_columns or []}
    for key in ("time", "group", "sequence", "label", "target"):
        given[key] = [name] if isinstance(name := getattr(spec, key), str) else []
    roles: dict[str, str] = {}
    for key, wanted in given.items():
        in_first = match_columns(wanted, files[0].columns)
        elsewhere = require_columns([n for n in wanted if n not in in_first], available, files[0].source, key)
        role = {"ignore": "ignored", "label_columns": "the label"}.get(key, f"the {key}")
        roles |= dict.fromkeys([*in_first.values(), *elsewhere], role)
    for name in match_columns(spec.variables or [], available).values():
        if name in roles and roles[name] != "ignored":
            raise InputError(
                f"'{name}' is {roles[name]}, so it cannot be a variable. Remove it from dataset.variables."
            )
    return roles


def _labels(
    files: list[WholeFile], kept: list[Bools], spec: DatasetSpec, normal: list[str] | None
) -> list[Texts]:
    """Each file's labels. Rows that have none are taken out of `kept`."""
    parts = [labels_of(file, spec, normal) for file in files]
    if all(part is None for part in parts):
        if normal:
            raise InputError(
                f"dataset.normal is {quoted(normal)}, but no column is named. Add dataset.label."
            )
        return []
    for file, part, rows in zip(files, parts, kept, strict=True):
        if part is None:
            raise InputError(f"{file.source} has no label, as the other files do. Give its entry a `label`.")
        rows &= labelled_rows(file, part, rows, normal)
    return [part for part in parts if part is not None]


def _targets(files: list[WholeFile], kept: list[Bools], name: str) -> list[Floats]:
    """Each file's target. Rows that have none are taken out of `kept`."""
    parts = []
    for file, rows in zip(files, kept, strict=True):
        column = file.column(name, "target")
        parts += file.table.numerals.read([column])
        if not (known := np.isfinite(parts[-1])).any():
            raise InputError(
                f"{file.source}: column '{name}' holds {quoted(sample_of(column, 3)) or 'nothing'}, "
                "not numbers. Set dataset.target to a measured quantity."
            )
        file.leave_out(rows & ~known, "no target")
        rows &= known
    return parts


def _add_categories(
    files: list[WholeFile],
    candidates: list[dict[str, str]],
    kept: list[Bools],
    variables: dict[str, Floats],
    excluded: dict[str, str],
) -> dict[str, tuple[str, ...]]:
    """Move the columns that name a few states from `excluded` to `variables`, and return their levels."""
    found = {}
    for name, reason in list(excluded.items()):
        if reason.startswith(TEXT) and all(name in own for own in candidates):
            parts = zip(files, candidates, kept, strict=True)
            texts = np.concatenate([texts_of(file.columns[own[name]])[rows] for file, own, rows in parts])
            if levels := levels_of(texts):
                found[name], variables[name] = levels, level_codes(texts, levels)
                del excluded[name]
    return found


def _layouts(
    file: WholeFile, roles: dict[str, str], variables: Collection[str]
) -> tuple[tuple[str, ...], ...]:
    """As the file has them; without the answer, which new rows seldom have; and the variables alone."""
    questions = tuple(name for name in file.columns if roles.get(name) not in ("the label", "the target"))
    return tuple(file.columns), questions, tuple(name for name in file.columns if name in variables)


def _file_guesses(file: WholeFile) -> dict[str, object]:
    decimal = file.table.numerals.decimal or "."
    return {
        "path": file.source,
        "rows": len(file),
        "columns": len(file.columns),
        **file.table.guesses,
        "decimal": decimal,
    }
