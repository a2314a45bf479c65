"""Files put together as one Dataset: its variables, labels and target, with the rows in order."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.data.dataset import Block, Conventions, Dataset
from faultbench.data.labels import Coder, fault_flags, in_one_spelling, level_codes, levels_of
from faultbench.data.names import expand_patterns, match_columns, require_columns
from faultbench.data.prepare.files import WholeFile, file_digest, read_files
from faultbench.data.prepare.finishing import finished
from faultbench.data.prepare.periods import OUTSIDE, Events, exclusions_passed, idle_rows, outside_rows
from faultbench.data.prepare.readings import (
    candidate_columns,
    choose_variables,
    missing_cell_notes,
    read_numbers,
    rows_with_readings,
)
from faultbench.data.prepare.row_labels import check_labels, labelled_rows, labels_of, normal_values
from faultbench.data.prepare.shapes import MOST_STREAMS, Shaper
from faultbench.data.prepare.timeline import FileTimes, arrange, unnamed_times
from faultbench.data.prepare.variables import NOT_USED, TEXT, likely_time_column, numbers_a_place
from faultbench.data.read.cells import Texts, sample_of, texts_of
from faultbench.data.read.table import Table
from faultbench.data.read.times import time_columns
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.section import as_list
from faultbench.wording import and_more, counted, first_few, quoted


def dataset_from_files(spec: DatasetSpec, text: bool = False) -> Dataset:
    notes: list[str] = []
    files, shaper = read_files(spec, notes), Shaper(spec)
    source = files[0].source + and_more(len(files) - 1)
    paths = [*(file.entry.path for file in files), *(join.path for join in spec.join), spec.events]
    guesses = [(file.source, len(file), file.table) for file in files]
    files = shaper.wide(files)
    shaper.spec = spec = _with_patterns_expanded(shaper.spec, files)
    normal = normal_values(files, spec)
    text = bool(spec.target or (text and normal))
    roles = _roles(files, spec)
    candidates = candidate_columns(files, roles, spec)
    readings = [
        read_numbers(file, names, forced=bool(spec.variables) and not text)
        for file, names in zip(files, candidates, strict=True)
    ]
    kept = [rows_with_readings(file, numbers, spec) for file, numbers in zip(files, readings, strict=True)]

    times = FileTimes.read(files, spec, spec.time) if spec.time else None
    by = _select(files, kept, spec, times)
    label_parts = _labels(files, spec, normal, times, by)
    target_parts = _targets(files, spec.target) if spec.target else []
    if not (spec.every or spec.batch or spec.long or spec.tag_files):  # or a row may join one with an answer
        for file, rows, labels in zip(files, kept, label_parts, strict=False):
            rows &= labelled_rows(file, labels, rows, normal)
        for file, rows, target in zip(files, kept, target_parts, strict=False):
            file.leave_out(rows & ~np.isfinite(target), "no target")
            rows &= np.isfinite(target)
    if not any(rows.any() for rows in kept):
        raise InputError(f"{source} has no usable rows. {' '.join(notes)}")
    variables, excluded = choose_variables(files, readings, kept, spec, text)
    if not variables and not target_parts:
        reasons = "; ".join(f"'{name}' is {reason}" for name, reason in list((excluded | roles).items())[:8])
        raise InputError(f"{source} has no column of readings: {reasons}. Run `faultbench inspect` on it.")
    gaps = []
    for file, numbers, rows in zip(files, readings, kept, strict=True):
        gaps += missing_cell_notes(file, numbers, variables, rows)
    notes += gaps
    levels = _add_categories(files, candidates, kept, variables, excluded, spec) if text else {}

    likely = files[0].likely_time if files[0].likely_time in excluded else likely_time_column(excluded)
    if not times and spec.ordered is not False and likely and all(likely in own for own in candidates):
        times = unnamed_times(files, kept, spec, likely)
    timeline = arrange(files, kept, spec, times, by)
    order = timeline.rows
    if times and times.reader.is_guess and not spec.ordered:  # good enough to sort by, but not to show
        times = timeline.time = None
    if not len(order):
        raise InputError(f"{source} has no row with a time. Check dataset.time.")
    halves = time_columns(files[0].columns, times.name) if times else []
    if unused := [f"'{name}' ({reason})" for name, reason in excluded.items() if name not in halves]:
        notes.append(f"{NOT_USED}: {first_few(unused)}.")

    places = np.flatnonzero(np.concatenate(kept))[order]

    def in_order(parts: list[Any] | None) -> Any:
        return np.concatenate(parts)[places] if parts and parts[0] is not None else None

    values = np.empty((len(order), len(variables) + bool(target_parts)))
    for position, column in enumerate(variables.values()):
        values[:, position] = column[order]
    if target_parts:
        values[:, -1] = in_order(target_parts)
    values[np.isinf(values)] = np.nan
    labels, starts = in_order(label_parts), timeline.starts
    if times and timeline.time is not None and spec.exclude and not spec.batch:
        starts |= np.diff(exclusions_passed(timeline.time, times.reader, spec.exclude), prepend=0) != 0
    groups = [
        Coder().codes(in_order([texts_of(file.column(name, "group")) for file in files]))
        for name in (as_list(spec.group) if spec.group else [])
    ]
    is_fault, has_label = fault_flags(labels, normal) if label_parts else np.zeros((2, len(order)), bool)
    block = Block(
        values,
        places + 1,
        timeline.time,
        None,
        np.cumsum(starts),
        starts,
        labels,
        is_fault,
        has_label,
        by=in_order(by),
        idle=in_order([idle_rows(file.columns, spec, file.table.numerals, file.source) for file in files]),
        utc_offsets=in_order([times.utc_offsets]) if times else None,
        groups=np.unique(groups, axis=1, return_inverse=True)[1].ravel() if groups else None,
    )
    conventions = replace(
        times.reader.conventions if times else Conventions(),
        decimal=guesses[0][2].numerals.decimal if "separator" in guesses[0][2].guesses else None,
        variables=tuple(variables),
    )
    shaper.find_columns(block, [name for name in variables if name not in levels], source)
    if shaper.spec.every:  # most blanks are then only the times at which other tags were read
        notes = [note for note in notes if note not in gaps]
    data = finished(block, shaper.spec, conventions, levels, source, notes)
    if data.labels is not None:
        check_labels(data.labels, [] if spec.events else normal or [], source, notes)
    digests = [file_digest(path) for path in paths if path]
    return replace(
        data,
        found=shaper.found,
        notes=(*notes, *shaper.notes),
        sha256=digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest(),
        layouts=() if files[0].table.guesses["header"] else _layouts(files[0], roles, variables),
        reading={
            "files": [_file_guesses(*file) for file in guesses],
            "time": times and times.name,
            "hour_ending": bool(times and times.hour_ending),
            "day_first": conventions.day_first,
            "newest_first": timeline.newest_first,
            "not_variables": roles | excluded,
            "rows_left_out": sum(map(len, files)) - len(order) + data.reading["rows_left_out"],
            "missing_cells": int(np.isnan(data.values).sum()),
        },
    )


def _with_patterns_expanded(spec: DatasetSpec, files: list[WholeFile]) -> DatasetSpec:
    available = list(dict.fromkeys(name for file in files for name in file.columns))
    lists = ("ignore", "variables", "label_columns", "group", "conditions", "angles", "counters", "summed")
    given = {key: names for key in lists if isinstance(names := getattr(spec, key), list)}
    return spec.model_copy(
        update={
            key: expand_patterns(names, available, spec.columns_named())
            for key, names in given.items()
            if names
        }
    )


def _select(
    files: list[WholeFile], kept: list[Bools], spec: DatasetSpec, times: FileTimes | None
) -> list[Texts] | None:
    """Take the rows of other periods out of `kept`, and those with no value of `by`. Return the values."""
    for file, rows, time in zip(files, kept, times.times if times else (), strict=False):
        assert times
        outside = outside_rows(time, times.reader, [spec, file.entry], spec.exclude)
        if count := int(np.sum(rows & outside)):  # which rows is the user's own choice
            file.table.notes.append(f"{file.source}: left out {counted(count, 'row')} ({OUTSIDE}).")
        rows &= ~outside
    if not spec.by:
        return None
    texts = in_one_spelling(np.concatenate([texts_of(file.column(spec.by, "by")) for file in files]))
    if (count := len(np.unique(texts))) > MOST_STREAMS:
        raise InputError(
            f"dataset.by: '{spec.by}' has {count:,} values, and each would get a model. "
            f"The most is {MOST_STREAMS:,}."
        )
    parts = np.split(texts, np.cumsum([len(file) for file in files[:-1]], dtype=int))
    for file, rows, values in zip(files, kept, parts, strict=True):
        file.leave_out(rows & (values == ""), f"no '{spec.by}'")
        rows &= values != ""
    return parts


def _roles(files: list[WholeFile], spec: DatasetSpec) -> dict[str, str]:
    """The columns that the config puts to another use. Some files may lack the label or an ignored column."""
    available = list(dict.fromkeys(name for file in files for name in file.columns))
    given = {"ignore": spec.ignore, "label_columns": spec.label_columns or []}
    for key in ("time", "group", "sequence", "label", "target", "by", "batch"):
        given[key] = [name] if isinstance(name := getattr(spec, key), str) else []
    keys = match_columns([key for join in spec.join for key in join.key or ()], files[0].columns).values()
    given = {"join": [key for key in keys if not files[0].kinds[key] and not spec.variables]} | given
    roles: dict[str, str] = {}
    for key, wanted in given.items():
        in_first = match_columns(wanted, files[0].columns)
        elsewhere = require_columns([n for n in wanted if n not in in_first], available, files[0].source, key)
        role = {"ignore": "ignored", "label_columns": "the label", "by": "the stream", "join": "the key"}.get(
            key, f"the {key}"
        )
        roles |= dict.fromkeys([*in_first.values(), *elsewhere], role)
    for name in match_columns(spec.variables or [], available).values():
        if name in roles and roles[name] != "ignored":
            raise InputError(
                f"'{name}' is {roles[name]}, so it cannot be a variable. Remove it from dataset.variables."
            )
    return roles


def _labels(
    files: list[WholeFile],
    spec: DatasetSpec,
    normal: list[str] | None,
    times: FileTimes | None,
    by: list[Texts] | None,
) -> list[Texts]:
    """Each file's labels, or none at all."""
    if spec.events:
        assert times and normal
        notes = files[0].table.notes
        events = Events(spec.events, spec, times.reader, notes)
        found = [
            events.labels(time, by[at] if by else None, normal[0]) for at, time in enumerate(times.times)
        ]
        if not events.met.any():
            raise InputError(
                f"No event of {events.source} holds a row of {files[0].source}. Check their times."
            )
        notes.append(
            f"{events.source}: {events.met.sum():,} of {counted(len(events.met), 'event')} hold rows."
        )
        return found
    parts = [labels_of(file, spec, normal) for file in files]
    if all(part is None for part in parts):
        if normal:
            raise InputError(
                f"dataset.normal is {quoted(normal)}, but no column is named. Add dataset.label."
            )
        return []
    for file, part in zip(files, parts, strict=True):
        if part is None:
            raise InputError(f"{file.source} has no label, as the other files do. Give its entry a `label`.")
    return [part for part in parts if part is not None]


def _targets(files: list[WholeFile], name: str) -> list[Floats]:
    parts = []
    for file in files:
        column = file.column(name, "target")
        parts += file.table.numerals.read([column])
        if not np.isfinite(parts[-1]).any():
            raise InputError(
                f"{file.source}: column '{name}' holds {quoted(sample_of(column, 3)) or 'nothing'}, "
                "not numbers. Set dataset.target to a measured quantity."
            )
    return parts


def _add_categories(
    files: list[WholeFile],
    candidates: list[dict[str, str]],
    kept: list[Bools],
    variables: dict[str, Floats],
    excluded: dict[str, str],
    spec: DatasetSpec,
) -> dict[str, tuple[str, ...]]:
    """Code the columns that name a few states in `variables`, and return their levels."""
    found, names = {}, [name for name, reason in excluded.items() if reason.startswith(TEXT)]
    if not spec.target:  # where a plan may scale such a column
        names += [
            name
            for name in dict.fromkeys([*variables, *excluded])
            if name not in names and numbers_a_place(name, variables.get(name, np.zeros(0)))
        ]
    for name in names:
        if all(name in own for own in candidates):
            parts = zip(files, candidates, kept, strict=True)
            texts = np.concatenate([texts_of(file.columns[own[name]])[rows] for file, own, rows in parts])
            if levels := levels_of(texts):
                found[name], variables[name] = levels, level_codes(texts, levels)
                excluded.pop(name, None)
    return found


def _layouts(
    file: WholeFile, roles: dict[str, str], variables: Collection[str]
) -> tuple[tuple[str, ...], ...]:
    """As the file has them; without the answer, which new rows seldom have; and the variables alone."""
    questions = tuple(name for name in file.columns if roles.get(name) not in ("the label", "the target"))
    return tuple(file.columns), questions, tuple(name for name in file.columns if name in variables)


def _file_guesses(source: str, rows: int, table: Table) -> dict[str, object]:
    decimal = table.numerals.decimal or "."
    return {"path": source, "rows": rows, "columns": len(table.names), **table.guesses, "decimal": decimal}
