"""Dated rows from a file that is not the training data: new readings, or a plan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from faultbench.arrays import Floats, Ints
from faultbench.data.names import match_columns, require_columns
from faultbench.data.prepare.time_order import put_in_order
from faultbench.data.prepare.timeline import with_its_other_half
from faultbench.data.read.times import read_times
from faultbench.data.spec import DatasetSpec
from faultbench.data.stream import RowStream
from faultbench.errors import InputError
from faultbench.features.encoding import Variable
from faultbench.kinds.forecast.clock import Clock
from faultbench.kinds.regression.rows import value_blocks


@dataclass(frozen=True)
class DatedRows:
    slots: Ints
    values: Floats  # rows x the variables asked for; NaN for those that the file lacks
    notes: list[str]


def read_dated(
    rows: RowStream,
    spec: DatasetSpec,
    clock: Clock,
    variables: Sequence[Variable],
    required: Sequence[str] = (),
) -> DatedRows:
    source = rows.source
    [time_name] = require_columns([spec.time or ""], rows.columns, source, "time")
    require_columns(required, rows.columns, source)
    found = match_columns([variable.name for variable in variables], rows.columns)
    if not found:
        require_columns([variable.name for variable in variables], rows.columns, source)
    position = rows.columns.index(time_name)
    around_time = rows.columns[max(position - 1, 0) : position + 2]  # date and time may be two columns
    blocks = list(value_blocks(rows, variables, around_time))
    if not blocks:
        raise InputError(f"{source} has no rows of data.")
    texts = {
        name: pa.concat_arrays([pa.array(own[name].tolist(), pa.string()) for _, own in blocks])
        for name in around_time
    }
    local = spec.model_copy(update={"wall_clock": True})
    time = read_times(with_its_other_half(texts, time_name), local, f"{source}, column '{time_name}'")[0]
    dated = ~np.isnan(time)
    if dated.mean() < 0.8:
        raise InputError(
            f"{source}: column '{time_name}' has '{texts[time_name][int(dated.argmin())]}' in row "
            f"{dated.argmin() + 1}, which is not a time. Set dataset.time_format or dataset.day_first with "
            "--set."
        )
    notes = (
        []
        if dated.all()
        else [f"{source}: left out rows without a readable time, first row {dated.argmin() + 1}."]
    )
    order = put_in_order(time[dated], np.zeros(dated.sum(), np.int64), spec.newest_first)
    values = np.vstack([values for values, _ in blocks])[dated][order.rows]
    notes += [*rows.notes, *(f"{source}: {note}." for note in order.notes)]
    return DatedRows(clock.slots(order.time, source), values, notes)
