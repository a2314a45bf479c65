"""Files put together as one Dataset: its variables, labels and target, with the rows in order."""

import hashlib
from collections.abc import Collection
from dataclasses import replace
from itertools import product

import numpy as np

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.dataset import Block, Conventions, Dataset
from faultbench.data.labels import Coder, in_one_spelling
from faultbench.data.names import expand_patterns, match_columns, require_columns
from faultbench.data.prepare.blocks import BlockMaker
from faultbench.data.prepare.files import WholeFile, file_digest, read_files
from faultbench.data.prepare.finishing import finished
from faultbench.data.prepare.periods import OUTSIDE, outside_rows, parted_at_exclusions
from faultbench.data.prepare.readings import (
    add_categories,
    candidate_columns,
    choose_variables,
    missing_cell_notes,
    read_numbers,
    rows_with_readings,
)
from faultbench.data.prepare.row_labels import (
    check_labels,
    ends_in_half_a_label,
    normal_values,
    require_labels,
)
from faultbench.data.prepare.shapes import MOST_STREAMS, Shaper
from faultbench.data.prepare.time_order import UNTIMED, untimed_rows
from faultbench.data.prepare.timeline import FileTimes, arranged, unnamed_times
from faultbench.data.prepare.variables import NOT_USED, likely_time_column
from faultbench.data.read.cells import sample_of, texts_of
from faultbench.data.read.delimited import HALF_WRITTEN
from faultbench.data.read.times import TimeReader, time_columns
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.section import as_list
from faultbench.wording import and_more, counted, first_few, quoted

_ROLES = {"ignore": "ignored", "label_columns": "the label", "by": "the stream", "join": "the key"}


def dataset_from_files(spec: DatasetSpec, text: bool = False) -> Dataset:
    """With a target, or with `text` and labels, a column of a few repeated texts is a variable too."""
    notes: list[str] = []
    as_read, shaper = read_files(spec, notes), Shaper(spec)
    source = as_read[0].source + and_more(len(as_read) - 1)
    files = shaper.wide(as_read)
    shaper.spec = spec = _with_patterns_expanded(shaper.spec, files)
    normal = normal_values(spec, [file.entry for file in files])
    text = bool(spec.target or (text and normal))
    roles = _roles(files, spec)
    readings = [
        read_numbers(file, names, forced=bool(spec.variables) and not text)
        for file, names in zip(files, candidate_columns(files, roles, spec), strict=True)
    ]
    kept = [rows_with_readings(file, numbers, spec) for file, numbers in zip(files, readings, strict=True)]
    times = FileTimes.read(files, spec, spec.time) if spec.time else None
    blocks = _blocks(files, spec, normal, times)
    for file, block, rows in zip(files, blocks, kept, strict=True):
        _leave_out_unusable(file, block, rows, spec, times)
    if not any(rows.any() for rows in kept):
        raise InputError(f"{source} has no usable rows. {' '.join(notes)}")

    variables, excluded = choose_variables(files, readings, kept, spec, text)
    if not variables and not spec.target:
        reasons = "; ".join(f"'{name}' is {reason}" for name, reason in list((excluded | roles).items())[:8])
        raise InputError(f"{source} has no column of readings: {reasons}. Run `faultbench inspect` on it.")
    gaps = []
    for file, numbers, rows in zip(files, readings, kept, strict=True):
        gaps += missing_cell_notes(file, numbers, variables, rows)
    notes += gaps
    levels = add_categories(files, readings, kept, variables, excluded, spec) if text else {}
    if not times and spec.ordered is not False:
        likely = files[0].likely_time if files[0].likely_time in excluded else likely_time_column(excluded)
        if likely and all(likely in one.own_names for one in readings):
            times = unnamed_times(files, kept, spec, likely)

    block, newest_first = arranged(files, _kept_rows(blocks, kept, variables, times), spec)
    if times and times.reader.is_guess and not spec.ordered:  # good enough to sort by, but not to show
        times, block = None, replace(block, time=None)
    if times:
        offsets = None if times.utc_offsets is None else times.utc_offsets[block.rows - 1]
        block = replace(parted_at_exclusions(block, times.reader, spec), utc_offsets=offsets)
    if spec.group:
        block = replace(block, groups=_groups(files, as_list(spec.group), block.rows - 1))
    halves = time_columns(files[0].columns, times.name) if times else []
    if unused := [f"'{name}' ({reason})" for name, reason in excluded.items() if name not in halves]:
        notes.append(f"{NOT_USED}: {first_few(unused)}.")

    first = as_read[0].table
    conventions = replace(
        times.reader.conventions if times else Conventions(),
        decimal=first.numerals.decimal if "separator" in first.guesses else None,
        variables=tuple(variables),
    )
    shaper.find_columns(block, [name for name in variables if name not in levels], source)
    if shaper.spec.every:  # most blanks are then only the times at which other tags were read
        notes = [note for note in notes if note not in gaps]
    data = finished(block, shaper.spec, conventions, levels, source, notes)
    if data.labels is not None:
        check_labels(data.labels, [] if spec.events else normal or [], source, notes)
    return replace(
        data,
        found=shaper.found,
        notes=tuple(dict.fromkeys([*notes, *shaper.notes])),
        sha256=_digest(as_read, spec),
        layouts=() if files[0].table.guesses["header"] else _layouts(files[0], roles, variables),
        reading={
            "files": list(map(_guesses, as_read)),
            "time": times and times.name,
            "hour_ending": bool(times and times.hour_ending),
            "day_first": conventions.day_first,
            "newest_first": newest_first,
            "not_variables": roles | excluded,
            "rows_left_out": sum(map(len, files)) - len(block) + data.reading["rows_left_out"],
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
        roles |= dict.fromkeys([*in_first.values(), *elsewhere], _ROLES.get(key, f"the {key}"))
    for name in match_columns(spec.variables or [], available).values():
        if name in roles and roles[name] != "ignored":
            raise InputError(
                f"'{name}' is {roles[name]}, so it cannot be a variable. Remove it from dataset.variables."
            )
    return roles


def _blocks(
    files: list[WholeFile], spec: DatasetSpec, normal: list[str] | None, times: FileTimes | None
) -> list[Block]:
    """All the rows of each file. Their only column of values is the target, if there is one."""
    require_labels(files, spec, normal)
    for file, key in product(files, ("sequence", "batch")):
        if name := getattr(spec, key):
            file.name_of(name, key)
    maker = BlockMaker(spec, normal, _by_values(files, spec), times.reader if times else TimeReader(spec))
    blocks = []
    for at, file in enumerate(files):
        target = _target(file, spec.target)[:, None] if spec.target else np.empty((len(file), 0))
        rows, time = np.arange(1, len(file) + 1), times.times[at] if times else None
        blocks.append(maker.block(file.table, file.columns, rows, target, time, file.entry))
    if log := maker.events:
        if not log.met.any():
            raise InputError(f"No event of {log.source} holds a row of {files[0].source}. Check their times.")
        files[0].table.notes.append(
            f"{log.source}: {log.met.sum():,} of {counted(len(log.met), 'event')} hold rows."
        )
    return blocks


def _by_values(files: list[WholeFile], spec: DatasetSpec) -> tuple[str, ...]:
    if not spec.by:
        return ()
    texts = np.concatenate([texts_of(file.column(spec.by, "by")) for file in files])
    if len(values := np.unique(in_one_spelling(texts))) > MOST_STREAMS:
        raise InputError(
            f"dataset.by: '{spec.by}' has {len(values):,} values, and each would get a model. "
            f"The most is {MOST_STREAMS:,}."
        )
    return tuple(values.tolist())


def _target(file: WholeFile, name: str) -> Floats:
    if not np.isfinite(target := file.numbers(own := file.name_of(name, "target"))).any():
        raise InputError(
            f"{file.source}: column '{name}' holds {quoted(sample_of(file.columns[own], 3)) or 'nothing'}, "
            "not numbers. Set dataset.target to a measured quantity."
        )
    return target


def _leave_out_unusable(
    file: WholeFile, block: Block, kept: Bools, spec: DatasetSpec, times: FileTimes | None
) -> None:
    """Take out of `kept` the rows of other periods, and those without a stream, an answer or a time."""
    if times and block.time is not None:
        outside = kept & outside_rows(block.time, times.reader, [spec, file.entry], spec.exclude)
        if count := int(outside.sum()):  # which rows is the user's own choice
            file.table.notes.append(f"{file.source}: left out {counted(count, 'row')} ({OUTSIDE}).")
        kept &= ~outside
    if block.by is not None:
        file.leave_out(kept, block.by == "", f"no '{spec.by}'")
    if not spec.merges_rows:
        if block.labels is not None:
            file.leave_out(kept, ~block.has_label, "no label")
            if ends_in_half_a_label(file, block.labels):
                file.leave_out(kept, block.rows == len(file), HALF_WRITTEN)
        if spec.target:
            file.leave_out(kept, ~np.isfinite(block.values[:, -1]), "no target")
    if times and block.time is not None:
        untimed = untimed_rows(block.time, file.column(times.name, "time"), kept, file.source, times.name)
        file.leave_out(kept, untimed, UNTIMED)


def _kept_rows(
    blocks: list[Block], kept: list[Bools], variables: dict[str, Floats], times: FileTimes | None
) -> list[Block]:
    """Of each file, with the variables before any target. `variables` hold the kept rows of all files."""
    parts, start = [], 0
    for at, (block, rows) in enumerate(zip(blocks, kept, strict=True)):
        block = replace(block, time=times.times[at] if times else None).take(rows)
        columns = [column[start : start + len(block)] for column in variables.values()]
        values = np.column_stack([*columns, block.values])
        values[np.isinf(values)] = np.nan
        parts.append(replace(block, values=values))
        start += len(block)
    return parts


def _groups(files: list[WholeFile], names: list[str], rows: Ints) -> Ints:
    """One code for each combination of the columns' values, in these rows of all files."""
    columns = (np.concatenate([texts_of(file.column(name, "group")) for file in files]) for name in names)
    codes = [Coder().codes(texts[rows]) for texts in columns]
    return np.unique(codes, axis=1, return_inverse=True)[1].ravel()


def _layouts(
    file: WholeFile, roles: dict[str, str], variables: Collection[str]
) -> tuple[tuple[str, ...], ...]:
    """As the file has them; without the answer, which new rows seldom have; and the variables alone."""
    questions = tuple(name for name in file.columns if roles.get(name) not in ("the label", "the target"))
    return tuple(file.columns), questions, tuple(name for name in file.columns if name in variables)


def _guesses(file: WholeFile) -> dict[str, object]:
    size = {"path": file.source, "rows": len(file), "columns": len(file.columns)}
    return size | file.table.guesses | {"decimal": file.table.numerals.decimal or "."}


def _digest(files: list[WholeFile], spec: DatasetSpec) -> str:
    paths = [*(file.entry.path for file in files), *(join.path for join in spec.join), spec.events]
    digests = [file_digest(path) for path in paths if path]
    return digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
