"""New rows for a saved model, in bounded memory, from a finished file or one that is still being written.

Each batch of cells passes the steps that a training file passes whole: numbers, times, sequences, labels.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.dataset import Conventions
from faultbench.data.labels import Coder, fault_flags, level_codes
from faultbench.data.names import match_columns, require_columns
from faultbench.data.prepare.files import left_out
from faultbench.data.prepare.row_labels import NORMAL, row_labels
from faultbench.data.prepare.time_order import put_in_order, untimed_rows
from faultbench.data.read import totals
from faultbench.data.read.cells import Column, Texts, texts_of
from faultbench.data.read.sources import opened, source_name, wait_for
from faultbench.data.read.table import Table, read_table
from faultbench.data.read.times import TimeReader, Times, time_cells, time_columns
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import counted

Layouts = Sequence[tuple[str, ...]]  # names for the columns of a file without a header, one for each width
Levels = Mapping[str, tuple[str, ...]]

_ORDER_SAMPLE = 2000  # rows
_SHUFFLED = 0.25  # of the steps go back; a clock change or a new run accounts for far fewer


@dataclass(frozen=True)
class Block:
    """Consecutive rows. Every field has one entry for each."""

    values: Floats  # rows x the names asked for; NaN for a blank, and for a column that the file lacks
    rows: Ints  # their numbers in the input, from 1
    time: Times | None
    time_texts: Texts | None  # as written
    sequences: Ints  # a code that changes where a sequence starts
    starts: Bools  # a sequence starts here
    labels: Texts | None
    is_fault: Bools
    has_label: Bools

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        if len(blocks) == 1:
            return blocks[0]
        parts = {name: [getattr(block, name) for block in blocks] for name in blocks[0]._arrays()}
        return replace(blocks[0], **{name: np.concatenate(part) for name, part in parts.items()})

    def take(self, rows: slice | np.ndarray) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in self._arrays()})

    def _arrays(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) is not None]


class Rows:
    """Read once, through `blocks` or `whole`. Its `notes` grow as rows are read."""

    def __init__(
        self, source: Path | None, spec: DatasetSpec, follow: bool, layouts: Layouts, conventions: Conventions
    ) -> None:
        self.source, self.spec, self.conventions = source_name(source), spec, conventions
        self.notes: list[str] = []
        self.disorder = ""  # what is wrong with the file's own order, once the first block is read
        self._follow, self._layouts = follow, () if spec.column_names else layouts
        self._tables = self._read_tables(source)
        self._times, self._sequences = TimeReader(spec, conventions.day_first), Coder()
        self._noted_damage: set[str] = set()
        self._rows_read = 0

    @cached_property
    def _first(self) -> Table:
        return next(self._tables)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """When following, this waits for the first row of data, which tells a header from a title."""
        table, spec = self._first, self.spec
        if table.guesses["header"] or not self._layouts:
            return table.names
        added = table.names[len(self._layouts[0]) :]  # such as a label that only the new rows have
        named = {spec.label, spec.target, spec.time, spec.sequence}
        for names in (*self._layouts, self._layouts[0] + tuple(takewhile(named.__contains__, added))):
            if len(names) == len(table.names):
                return names
        raise InputError(
            f"{table.source} has no header and {counted(len(table.names), 'column')}, where the training "
            f"file had {len(self._layouts[0])}. Give it the same columns, or name them with "
            "--set column_names=[a,b,...]."
        )

    def column(self, name: str | None) -> str | None:
        """The file's own spelling of a name, if it has that column."""
        return match_columns([name], self.columns).get(name) if name else None

    @property
    def time_column(self) -> str | None:
        return self.column(self.spec.time)

    @cached_property
    def label_columns(self) -> list[str]:
        """Empty unless the file has all that the spec names."""
        wanted = self.spec.label_columns or ([self.spec.label] if self.spec.label else [])
        found = match_columns(wanted, self.columns)
        return list(found.values()) if len(found) == len(wanted) else []

    @property
    def tells_faults(self) -> bool:
        return bool(self.spec.faults_from_row or (self.label_columns and self.spec.normal))

    def blocks(self, names: Sequence[str], levels: Levels | None = None) -> Iterator[Block]:
        """One row for each row of data, in time order. Only a file in another order is held whole.

        A name that has `levels` is a text column, whose values are positions among them.
        """
        blocks = self.in_file_order(names, levels)
        if (first := next(blocks, None)) is None:
            return
        blocks, backward = chain([first], blocks), self._share_of_steps_back(first)
        if backward >= _SHUFFLED:
            newest_first = backward > 1 - _SHUFFLED
            self.disorder = "has its newest row first" if newest_first else "is not in time order"
            if self._follow:
                raise InputError(
                    f"{self.source} {self.disorder}, so it cannot be followed. Leave out --follow."
                )
            blocks = iter([_sorted(Block.joined(list(blocks)), newest_first)])
        last = -1 if self.column(self.spec.sequence) else 0
        for block in blocks:
            yield replace(block, starts=np.diff(block.sequences, prepend=last) != 0)
            last = block.sequences[-1]

    def whole(self, names: Sequence[str], levels: Levels | None = None) -> Block:
        """All rows that have a time, in the order and with the times that training would give them."""
        [name] = require_columns([self.spec.time or ""], self.columns, self.source, "time")
        self._times.where = f"{self.source}, column '{name}'"
        if not (blocks := list(self.in_file_order(names, levels))):
            raise InputError(f"{self.source} has no rows of data.")
        block = Block.joined(blocks)
        assert block.time is not None and block.time_texts is not None
        untimed = untimed_rows(block.time, block.time_texts, np.ones(len(block), bool), self.source, name)
        if untimed.all():
            raise InputError(f"{self.source} has no row with a time. Check dataset.time.")
        if untimed.any():
            self.notes.append(left_out(self.source, block.rows[untimed], "no readable time"))
        order = put_in_order(block.time[~untimed], block.sequences[~untimed], self.spec.newest_first)
        self.notes += [f"{self.source}: {note}." for note in order.notes]
        return replace(block.take(~untimed).take(order.rows), time=order.time, starts=order.starts)

    def _share_of_steps_back(self, block: Block) -> float:
        if self.spec.newest_first is not None or block.time is None:
            return float(bool(self.spec.newest_first))
        time = block.time[:_ORDER_SAMPLE]
        forward, back = (time[1:] > time[:-1]).sum(), (time[1:] < time[:-1]).sum()
        return float(back / (back + forward)) if back > 1 else 0.0

    def in_file_order(self, names: Sequence[str], levels: Levels | None = None) -> Iterator[Block]:
        """As `blocks`, for a model without memory: nothing is held, and `starts` is not set."""
        for table in chain([self._first], self._tables):
            parts = self._parts(table, names, levels or {})
            yield from (block for block, _ in parts) if self._follow else self._without_totals(parts)

    def _parts(self, table: Table, names: Sequence[str], levels: Levels) -> Iterator[tuple[Block, Column]]:
        """Each batch as a block, with the cells of the table's first column."""
        spec, own = self.spec, table.names
        if not table.guesses["header"] and len(own) == len(self.columns):
            own = self.columns  # a logger that starts its file afresh may not repeat the header
        found = match_columns(names, self.columns)
        numbers = {at: found[name] for at, name in enumerate(names) if name in found and not levels.get(name)}
        states = {at: found[name] for at, name in enumerate(names) if name in found and levels.get(name)}
        time, sequence = self.time_column, self.column(spec.sequence)
        texts = [*states.values(), *self.label_columns, *filter(None, (time, sequence))]
        used = [*numbers.values(), *texts]
        renamed = dict(zip(require_columns(used, own, table.source), used, strict=True))
        own = tuple(renamed.get(name, name) for name in own)
        plain = set(numbers.values()) - set(texts)
        table.numerals.plain_columns = {at for at, name in enumerate(own) if name in plain}
        halves: list[str] = []
        for batch in table.batches:
            cells = dict(zip(own, batch.columns, strict=True))
            rows = self._rows_read + 1 + np.arange(len(batch))
            self._rows_read += len(batch)
            for row, reason in batch.damaged.items():
                self._note_damage(rows[row], reason)
            values = np.full((len(names), len(batch)), np.nan)
            for at, column in zip(
                numbers, table.numerals.read([cells[n] for n in numbers.values()]), strict=True
            ):
                values[at] = column
            for at, name in states.items():
                values[at] = level_codes(texts_of(cells[name]), levels[names[at]])
            halves = halves or (time_columns(cells, time) if time else [])
            normal = spec.normal or ([NORMAL] if spec.faults_from_row else None)
            label_cells = {name: cells[name] for name in self.label_columns}
            labels = row_labels(label_cells, rows, spec, normal, table.numerals)
            nothing = np.zeros(len(batch), bool)
            block = Block(
                np.ascontiguousarray(values.T),
                rows,
                self._times.read(time_cells(cells, halves)) if time else None,
                texts_of(cells[time]) if time else None,
                self._sequences.continued(texts_of(cells[sequence])) if sequence else np.zeros_like(rows),
                nothing,
                labels,
                *((nothing, nothing) if labels is None else fault_flags(labels, normal)),
            )
            yield block, batch.columns[0]

    def _without_totals(self, parts: Iterator[tuple[Block, Column]]) -> Iterator[Block]:
        """A block waits until enough rows have followed it that it cannot hold the table's last."""
        waiting: list[tuple[Block, Column]] = []
        earlier: Floats | float = 0.0
        for part in parts:
            waiting.append(part)
            while sum(len(block) for block, _ in waiting[1:]) > 2 * totals.MOST_ROWS:
                block, _ = waiting.pop(0)
                earlier = earlier + totals.sums_of(block.values)
                yield block
        if not waiting:
            return
        block = Block.joined([block for block, _ in waiting])
        first_cells = pa.concat_arrays([cells.cast(pa.string()) for _, cells in waiting])
        if count := totals.count_totals(first_cells, block.values, earlier, beyond_doubt=True):
            self._note_damage(block.rows[-count], totals.REASON)
            block.values[-count:] = np.nan
            block.is_fault[-count:] = block.has_label[-count:] = False
            if block.time_texts is not None:
                block.time_texts[-count:] = ""
        yield block

    def _read_tables(self, source: Path | None) -> Iterator[Table]:
        while True:
            with opened(source) as file:
                is_file = source is not None and source.is_file()
                table = read_table(file, source, self.spec, self.notes, follow=self._follow, limited=False)
                table.numerals.usual_decimal = self.conventions.decimal
                yield table
            if not (self._follow and source and is_file):
                return
            self.notes.append(f"{source} was emptied or replaced; reading it from its start.")
            wait_for(source)

    def _note_damage(self, row: int, reason: str) -> None:
        if reason not in self._noted_damage:
            self._noted_damage.add(reason)
            self.notes.append(f"{self.source}: row {row:,} has {reason}; such rows are read as blank.")


def open_rows(
    source: Path | None,
    spec: DatasetSpec,
    *,
    follow: bool = False,
    layouts: Layouts = (),
    conventions: Conventions | None = None,
) -> Rows:
    """The rows of a file, or for None of standard input, read as a training file with those conventions."""
    rows = Rows(source, spec, follow, layouts, conventions or Conventions())
    if not follow or (source and not source.exists()):
        _ = rows.columns  # fail here rather than at the first block
    return rows


def _sorted(block: Block, newest_first: bool) -> Block:
    if newest_first or block.time is None:
        return block.take(slice(None, None, -1))
    timed = ~np.isnan(block.time)
    order = put_in_order(block.time[timed], np.zeros(timed.sum(), np.int64), False)
    return block.take(np.concatenate([np.flatnonzero(timed)[order.rows], np.flatnonzero(~timed)]))
