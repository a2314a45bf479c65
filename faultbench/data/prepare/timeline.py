"""The time and sequence of each row, over all the files of a data set."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.labels import Coder, places_of
from faultbench.data.prepare.files import WholeFile
from faultbench.data.prepare.time_order import put_in_order, untimed_rows
from faultbench.data.read.cells import Texts, distinct_texts, texts_of
from faultbench.data.read.times import TimeReader, Times, time_cells, time_columns
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError


@dataclass
class FileTimes:
    name: str
    reader: TimeReader
    times: list[Times]  # of each file
    utc_offsets: Floats | None  # of all their rows
    hour_ending: bool  # a column of hours 1 to 24 gives the time of day

    @classmethod
    def read(cls, files: list[WholeFile], spec: DatasetSpec, name: str) -> "FileTimes":
        """Read together, so that any file can settle whether the day comes first."""
        parts = [time_cells(f.columns, time_columns(f.columns, f.name_of(name, "time"))) for f in files]
        reader = TimeReader(spec, where=f"{files[0].source}, column '{name}'" if spec.time else "")
        times = np.split(
            reader.read(pa.concat_arrays(parts)), np.cumsum([len(f) for f in files[:-1]], dtype=int)
        )
        name = files[0].name_of(name, "time")
        hours = files[0].columns[time_columns(files[0].columns, name)[-1]]
        return cls(
            name,
            reader,
            times,
            reader.offsets,
            "24" in distinct_texts(hours[:1000])[0] and reader.form == "dates",
        )


@dataclass
class Timeline:
    rows: Ints  # positions among the kept rows of all files, in the order to use
    time: Times | None
    starts: Bools
    newest_first: bool


def unnamed_times(
    files: list[WholeFile], kept: list[Bools], spec: DatasetSpec, name: str
) -> FileTimes | None:
    """A date that nobody named may be that of a calibration or a delivery, so it must run one way.

    Only if nothing is said of the rows' order may it sort them, so that held-out blocks are blocks of time.
    """
    found = FileTimes.read(files, spec, name)
    times = [time[keep] for time, keep in zip(found.times, kept, strict=True)]
    if not spec.ordered and found.reader.form == "numbers":
        return None
    if spec.ordered:
        if not all(map(_runs_one_way, times)):
            return None
        dates = {None: "", True: ", with the day first", False: ", with the month first"}[
            found.reader.day_first
        ]
        files[0].table.notes.append(f"{files[0].source}: '{name}' is taken as the time{dates}.")
    return found if all(np.isnan(time).mean() < 0.2 for time in times if len(time)) else None


def arrange(
    files: list[WholeFile],
    kept: list[Bools],
    spec: DatasetSpec,
    found: FileTimes | None,
    by: list[Texts] | None,
) -> Timeline:
    """Each value of `by` in turn, and within it each file, in time order."""
    pieces, backward, offset = [], False, 0
    for number, (file, keep) in enumerate(zip(files, kept, strict=True)):
        own, time = np.arange(keep.sum()), found.times[number][keep] if found else None
        if found and spec.time:
            untimed = untimed_rows(
                found.times[number], file.column(found.name, "time"), keep, file.source, found.name
            )
            file.leave_out(untimed, "no readable time")
            own = own[~untimed[keep]]
        values = by[number][keep][own] if by else np.zeros(len(own), str)
        sequences = _sequence_codes(file, spec)[keep]
        for value, places in places_of(values).items():
            rows = own[places]
            _check_sequences(file, spec, sequences[rows])
            if time is not None and spec.ordered is not False:
                if np.isnan(
                    time[rows]
                ).any():  # of a column that nobody named: each stays after the row above
                    known = ~np.isnan(time[rows])
                    time[rows] = (
                        time[rows][known][np.maximum(np.cumsum(known) - 1, 0)] if known.any() else time[rows]
                    )
                order = put_in_order(time[rows], sequences[rows], spec.newest_first)
                rows, moments, starts = rows[order.rows], order.time, order.starts
                backward |= order.newest_first
                file.table.notes.extend(
                    n for note in order.notes if (n := f"{file.source}: {note}.") not in file.table.notes
                )
            else:
                backward = time is None and bool(spec.newest_first)
                rows = rows[::-1] if backward else rows
                moments = time[rows] if time is not None else np.empty(0)
                starts = np.diff(sequences[rows], prepend=-1) != 0
            pieces.append((value, rows + offset, moments, starts))
        offset += keep.sum()
    if not pieces:
        return Timeline(np.empty(0, np.int64), None, np.empty(0, bool), False)
    _, rows_of, times, starts_of = zip(*sorted(pieces, key=lambda piece: piece[0]), strict=True)
    return Timeline(
        np.concatenate(rows_of), np.concatenate(times) if found else None, np.concatenate(starts_of), backward
    )


def _runs_one_way(time: Times) -> bool:
    rises, falls = np.sum(time[1:] > time[:-1]), np.sum(time[1:] < time[:-1])
    return bool(min(rises, falls) <= 0.02 * max(rises, falls) > 0 and not np.isnan(time).any())


def _sequence_codes(file: WholeFile, spec: DatasetSpec) -> Ints:
    if not (name := spec.batch or spec.sequence):
        return np.zeros(len(file), np.int64)
    return Coder().continued(texts_of(file.column(name, "batch" if spec.batch else "sequence")))


def _check_sequences(file: WholeFile, spec: DatasetSpec, codes: Ints) -> None:
    if np.count_nonzero(np.diff(codes)) > max(len(codes) / 2, 2 * int(np.ptp(codes))):
        if spec.batch:
            raise InputError(
                f"{file.source}: '{spec.batch}' changes in most rows, so they make no batches. Sort the "
                "file by it, or name the machines that run side by side with dataset.by."
            )
        file.table.notes.append(
            f"{file.source}: '{spec.sequence}' changes in most rows, so no window can fill. "
            "If it names machines whose rows alternate, make it dataset.by."
        )
