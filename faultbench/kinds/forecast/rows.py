"""Dated rows from a file that is not the training data: new readings, or a plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.data.dataset import Conventions
from faultbench.data.names import require_columns
from faultbench.data.rows import Rows
from faultbench.data.spec import DatasetSpec
from faultbench.features.encoding import Variable
from faultbench.kinds.forecast.clock import Clock


@dataclass(frozen=True)
class DatedRows:
    slots: Ints
    values: Floats  # rows x the variables asked for; NaN for those that the file lacks
    notes: list[str]


def read_dated(
    rows: Rows, clock: Clock, variables: Sequence[Variable], required: Sequence[str] = ()
) -> DatedRows:
    names = [variable.name for variable in variables]
    require_columns([rows.spec.time or ""], rows.columns, rows.source, "time")
    require_columns(required if any(map(rows.column, names)) else names, rows.columns, rows.source)
    block = rows.whole(names, {variable.name: variable.levels for variable in variables})
    assert block.time is not None
    values = np.where(np.isinf(block.values), np.nan, block.values)
    notes = list(rows.notes)
    if block.utc_offsets is not None and clock.foreign(block.utc_offsets).any():
        notes.append(
            f"{rows.source} has another UTC offset than training ended on, and its times are moved to that "
            "one. To follow summer time as well, train with `timezone`."
        )
    return DatedRows(clock.slots(block.time, block.utc_offsets, rows.source), values, notes)


def read_plan(
    path: Path, spec: DatasetSpec, conventions: Conventions, clock: Clock, known: Sequence[Variable]
) -> DatedRows:
    """A plan writes its times as the readings do, but may have any layout."""
    own = DatasetSpec(**spec.model_dump(include={"time", "time_format", "day_first", "wall_clock"}))
    return read_dated(Rows(path, own, conventions=conventions), clock, known)
