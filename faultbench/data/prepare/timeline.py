"""The times of a data set's files, and their rows as one block in time order."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from faultbench.arrays import Bools, Floats, Ints, starts_of
from faultbench.data.dataset import Block
from faultbench.data.prepare.files import WholeFile
from faultbench.data.prepare.time_order import MOST_UNTIMED, in_time_order, runs_one_way
from faultbench.data.read.cells import distinct_texts
from faultbench.data.read.times import TimeReader, Times, time_columns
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
        cells = pa.concat_arrays([file.time_cells(file.name_of(name, "time")) for file in files])
        reader = TimeReader(spec, where=f"{files[0].source}, column '{name}'" if spec.time else "")
        times = np.split(reader.read(cells), np.cumsum([len(file) for file in files[:-1]], dtype=int))
        name = files[0].name_of(name, "time")
        hours = files[0].columns[time_columns(files[0].columns, name)[-1]]
        hour_ending = "24" in distinct_texts(hours[:1000])[0] and reader.form == "dates"
        return cls(name, reader, times, reader.offsets, hour_ending)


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
        if not all(map(runs_one_way, times)):
            return None
        orders = {None: "", True: ", with the day first", False: ", with the month first"}
        files[0].table.notes.append(
            f"{files[0].source}: '{name}' is taken as the time{orders[found.reader.day_first]}."
        )
    return found if all(np.isnan(time).mean() < MOST_UNTIMED for time in times if len(time)) else None


def arranged(files: list[WholeFile], blocks: list[Block], spec: DatasetSpec) -> tuple[Block, bool]:
    """Each value of `by` in turn, and within it each file in time order; and whether any ran backward.

    Rows are numbered through all the files, and each file starts a sequence.
    """
    parts, newest_first, rows_before = [], False, 0
    for file, block in zip(files, blocks, strict=True):
        if len(block):
            if spec.ordered is not False or block.time is None:
                order = in_time_order(block, spec.newest_first)
                block, newest_first = order.block, newest_first or order.newest_first
                file.table.notes.extend(f"{file.source}: {note}." for note in order.notes)
            starts = block.starts.copy()
            for rows in block.streams():
                _check_sequences(file, spec, block.sequences[rows])
                starts[rows] |= starts_of(block.sequences[rows], len(rows))
            parts.append(replace(block, rows=block.rows + rows_before, starts=starts))
        rows_before += len(file)
    whole = Block.joined(parts)
    if whole.by is not None:
        whole = whole.take(np.concatenate(whole.streams()))
    return replace(whole, sequences=np.cumsum(whole.starts)), newest_first


def _check_sequences(file: WholeFile, spec: DatasetSpec, codes: Ints) -> None:
    changes = np.count_nonzero(np.diff(codes))
    if changes > len(codes) / 2 and changes > 2 * (len(np.unique(codes)) - 1):
        if spec.batch:
            raise InputError(
                f"{file.source}: '{spec.batch}' changes in most rows, so they make no batches. Sort the "
                "file by it, or name the machines that run side by side with dataset.by."
            )
        file.table.notes.append(
            f"{file.source}: '{spec.sequence}' changes in most rows, so no window can fill. "
            "If it names machines whose rows alternate, make it dataset.by."
        )
