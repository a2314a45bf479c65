"""The time and sequence of each row, over all the files of a data set."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from faultbench.arrays import Bools, Ints
from faultbench.data.labels import Coder
from faultbench.data.prepare.files import WholeFile
from faultbench.data.prepare.time_order import put_in_order, untimed_rows
from faultbench.data.read.cells import texts_of
from faultbench.data.read.times import TimeReader, Times, time_cells, time_columns
from faultbench.data.spec import DatasetSpec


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
            untimed = untimed_rows(
                times[number], file.column(time_name, "time"), keep, file.source, time_name
            )
            file.leave_out(untimed, "no readable time")
            known = ~untimed[keep]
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
    parts = [
        time_cells(file.columns, time_columns(file.columns, file.name_of(name, "time"))) for file in files
    ]
    reader = TimeReader(spec, where=f"{files[0].source}, column '{name}'" if spec.time else "")
    times = reader.read(pa.concat_arrays(parts))
    return np.split(times, np.cumsum([len(file) for file in files[:-1]], dtype=int)), reader.day_first


def _sequence_codes(file: WholeFile, spec: DatasetSpec) -> Ints:
    if spec.sequence is None:
        return np.zeros(len(file), np.int64)
    codes = Coder().continued(texts_of(file.column(spec.sequence, "sequence")))
    if np.count_nonzero(np.diff(codes)) > max(len(codes) / 2, 2 * int(np.ptp(codes))):
        file.table.notes.append(
            f"{file.source}: '{spec.sequence}' changes in most rows, so no window can fill. "
            "If it names machines whose rows alternate, sort the file by it."
        )
    return codes
