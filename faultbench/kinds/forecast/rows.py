"""Dated rows from a file that is not the training data: new readings, or a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.data.dataset import Block, Conventions
from faultbench.data.names import require_columns
from faultbench.data.rows import Rows
from faultbench.data.spec import DatasetSpec
from faultbench.features.encoding import Variable
from faultbench.kinds.forecast.clock import Clock


@dataclass(frozen=True)
class Slotted:
    slots: Ints
    values: Floats  # rows x the variables asked for; NaN for those that the file lacks
    notes: list[str]


@dataclass(frozen=True)
class DatedRows:
    block: Block
    names: list[str]
    source: str
    notes: list[str]

    def slotted(self, clock: Clock, variables: Sequence[Variable], value: str = "") -> Slotted:
        """The rows of one value of dataset.by, or all if the file has no such column."""
        block = self.block
        if block.by is not None:
            block = block.take(np.asarray(block.by == value))
        values = block.values[:, [self.names.index(variable.name) for variable in variables]]
        if not len(block):
            return Slotted(np.empty(0, np.int64), values, [])
        notes = []
        if block.utc_offsets is not None and clock.foreign(block.utc_offsets).any():
            notes.append(
                f"{self.source} has another UTC offset than training ended on, and its times are moved to "
                "that one. To follow summer time as well, train with `timezone`."
            )
        assert block.time is not None
        slots = clock.slots(block.time, block.utc_offsets, self.source)
        return Slotted(slots, np.where(np.isinf(values), np.nan, values), notes)


def read_dated(rows: Rows, variables: Sequence[Variable], required: Sequence[str] = ()) -> DatedRows:
    """Only the numbers of these variables are held in memory."""
    levels = {variable.name: variable.levels for variable in variables}
    names = list(levels)
    require_columns([rows.spec.time or ""], rows.columns, rows.source, "time")
    require_columns(required if any(map(rows.column, names)) else names, rows.columns, rows.source)
    return DatedRows(rows.whole(names, levels), names, rows.source, rows.notes)


def read_plan(
    path: Path, spec: DatasetSpec, conventions: Conventions, known: Sequence[Variable]
) -> DatedRows:
    """A plan writes its times as the readings do, but may have any layout.

    With the column of dataset.by it holds a plan for each value, and without it one for all.
    """
    own = DatasetSpec(**spec.model_dump(include={"time", "time_format", "day_first", "wall_clock"}))
    rows = Rows(path, own, conventions=conventions)
    if rows.column(spec.by):
        rows.close()
        rows = Rows(path, own.model_copy(update={"by": spec.by}), conventions=conventions)
    return read_dated(rows, known)
