"""The time and sequence of each row, over all the files of a data set."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from faultbench.arrays import Bools, Ints
from faultbench.data.labels import value_codes
from faultbench.data.prepare.files import WholeFile
from faultbench.data.prepare.time_order import put_in_order
from faultbench.data.read.cells import Column, column_of, sample_of, texts_of
from faultbench.data.read.times import Times, looks_like_time, read_times
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError


@dataclass
class Timeline:
    rows: Ints  # positions among the kept rows of all files, in the order to use
    time: Times | None
    sequences: Ints | None
    guesses: dict[str, Any] = field(default_factory=dict)


def arrange(files: list[WholeFile], kept: list[Bools], spec: DatasetSpec, time_name: str | None) -> Timeline:
    times, day_first = _read_all_times(files, spec, time_name) if time_name else (None, None)
    if times is not None and not spec.time:
        if all(_runs_one_way(time[keep]) for time, keep in zip(times, kept, strict=True)):
            dates = {None: "", True: ", with the day first", False: ", with the month first"}[day_first]
            files[0].table.notes.append(f"{files[0].source}: '{time_name}' is taken as the time{dates}.")
        else:
            times = time_name = day_first = None
    rows, moments, starts, backward = [], [], [], False
    offset = 0
    for number, (file, keep) in enumerate(zip(files, kept, strict=True)):
        own = np.arange(keep.sum())
        sequences = _sequence_codes(file, spec)[keep]
        if times is not None and time_name:
            known = _timed_rows(file, times[number], keep, time_name)[keep]
            own, sequences, time = own[known], sequences[known], times[number][keep][known]
        begins = np.diff(sequences, prepend=-1) != 0
        if times is not None and spec.ordered is not False and len(own):
            order = put_in_order(time, sequences, spec.newest_first)
            own, time, begins = own[order.rows], order.time, order.starts
            backward |= order.newest_first
            file.table.notes += [f"{file.source}: {note}." for note in order.notes]
        elif times is None and spec.newest_first:
            own, begins, backward = own[::-1], np.diff(sequences[::-1], prepend=-1) != 0, True
        rows.append(own + offset)
        starts.append(begins)
        if times is not None:
            moments.append(time)
        offset += keep.sum()
    codes = np.cumsum(np.concatenate(starts)) - 1
    return Timeline(
        np.concatenate(rows),
        np.concatenate(moments) if moments else None,
        codes if codes.any() or spec.sequence else None,
        {"time": time_name, "day_first": day_first, "newest_first": backward},
    )


def _runs_one_way(time: Times) -> bool:
    """A date that nobody named may be that of a calibration or a delivery, and must not reorder rows."""
    rises, falls = np.sum(time[1:] > time[:-1]), np.sum(time[1:] < time[:-1])
    return bool(min(rises, falls) <= 0.02 * max(rises, falls) > 0 and not np.isnan(time).any())


def _read_all_times(files: list[WholeFile], spec: DatasetSpec, name: str) -> tuple[list[Times], bool | None]:
    """Read together, so that any file can settle whether the day comes first."""
    column = pa.concat_arrays([with_its_other_half(f.columns, f.name_of(name, "time")) for f in files])
    where = f"{files[0].source}, column '{name}'"
    times, day_first = read_times(column, spec, where if spec.time else None)
    return np.split(times, np.cumsum([len(file) for file in files[:-1]], dtype=int)), day_first


def with_its_other_half(columns: dict[str, Column], name: str) -> Column:
    """Date and time of day are often neighbouring columns, and either may be the one named."""
    names = list(columns)
    position = names.index(name)
    halves = {_half_in(columns[other]): other for other in names[max(0, position - 1) : position + 2]}
    if name in (halves.get("date"), halves.get("clock")) and {"date", "clock"} <= set(halves):
        dates, clocks = (texts_of(columns[halves[half]]).tolist() for half in ("date", "clock"))
        return column_of([f"{date} {clock}" for date, clock in zip(dates, clocks, strict=True)])
    return columns[name].cast(pa.string())


def _half_in(column: Column) -> str:
    cells = sample_of(column, 10)
    times = [cell for cell in cells if looks_like_time(cell)]
    if 2 * len(times) <= len(cells):
        return ""
    if all(":" in cell[:3] for cell in times):
        return "clock"
    return "" if any(":" in cell for cell in times) else "date"


def _timed_rows(file: WholeFile, time: Times, kept: Bools, name: str) -> Bools:
    unknown = kept & np.isnan(time)
    if unknown.sum() > max(1, 0.2 * kept.sum()):
        row = int(unknown.argmax())
        raise InputError(
            f"{file.source}: column '{name}' has '{texts_of(file.column(name, 'time'))[row]}' "
            f"in row {row + 1}, and {unknown.sum() - 1:,} more cells that are not times. Check dataset.time, "
            "or set dataset.time_format to a pattern such as '%d.%m.%Y %H:%M'."
        )
    file.leave_out(unknown, "no readable time")
    return ~unknown


def _sequence_codes(file: WholeFile, spec: DatasetSpec) -> Ints:
    if spec.sequence is None:
        return np.zeros(len(file), np.int64)
    texts = texts_of(file.column(spec.sequence, "sequence"))
    # A run's name is often written in its first row alone.
    last_named = np.maximum.accumulate(np.where(np.strings.strip(texts) != "", np.arange(len(texts)), 0))
    codes = value_codes(texts[last_named])
    if np.count_nonzero(np.diff(codes)) > max(len(codes) / 2, 2 * codes.max()):
        file.table.notes.append(
            f"{file.source}: '{spec.sequence}' changes in most rows, so no window can fill. "
            "If it names machines whose rows alternate, sort the file by it."
        )
    return codes
