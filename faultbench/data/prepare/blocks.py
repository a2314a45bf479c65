"""From cells to a block of rows, each with its stream, its sequence and its label.

A training file comes through here whole, and new rows a batch at a time.
"""

from dataclasses import replace

import numpy as np

from faultbench.arrays import Floats, Ints, Texts
from faultbench.data.dataset import Block
from faultbench.data.labels import Coder, fault_flags, spelt_as
from faultbench.data.names import match_columns
from faultbench.data.prepare.periods import Events, idle_marks
from faultbench.data.prepare.row_labels import row_labels
from faultbench.data.read.cells import Cells, texts_of
from faultbench.data.read.table import Table
from faultbench.data.read.times import TimeReader, Times
from faultbench.data.spec import DataFile, DatasetSpec


class BlockMaker:
    """What one batch or file settles holds for the next. A column that a table lacks is not an error here."""

    def __init__(
        self, spec: DatasetSpec, normal: list[str] | None, by_values: tuple[str, ...], times: TimeReader
    ) -> None:
        self._spec, self._normal, self._by_values, self._times = spec, normal, by_values, times
        self._sequences = Coder()
        self.events: Events | None = None  # read with the first rows, whose times show how to read its own

    def block(
        self,
        table: Table,
        cells: Cells,
        rows: Ints,
        values: Floats,
        time: Times | None,
        entry: DataFile | None = None,
    ) -> Block:
        """`rows` are the numbers of the rows, and `entry` is what the config says of this file alone."""
        spec, never = self._spec, np.zeros(len(rows), bool)
        by, sequence = _texts(cells, spec.by or None), _texts(cells, spec.batch or spec.sequence)
        block = Block(
            values=values,
            rows=rows,
            time=time,
            time_texts=None,
            sequences=np.zeros_like(rows) if sequence is None else self._sequences.continued(sequence),
            starts=never,
            labels=None,
            is_fault=never.copy(),
            has_label=never.copy(),
            by=None if by is None else spelt_as(by, self._by_values),
        )
        if spec.running:
            marks = idle_marks(cells, spec, table.numerals, table.source)
            block = replace(block, idle=(marks == 1).any(axis=1), idle_marks=marks)
        if spec.events and time is not None and self._normal:
            self.events = self.events or Events(spec.events, spec, self._times, table.notes)
            labels: Texts | None = self.events.labels(time, block.by, self._normal[0])
        else:
            labels = row_labels(cells, rows, spec, entry, self._normal, table.numerals)
        if labels is None:
            return block
        is_fault, has_label = fault_flags(labels, self._normal)
        return replace(block, labels=labels, is_fault=is_fault, has_label=has_label)


def _texts(cells: Cells, name: str | None) -> Texts | None:
    own = match_columns([name], cells).get(name) if name else None
    return texts_of(cells[own]) if own else None
