"""New rows for a saved model, in bounded memory, from a finished file or one that is still being written.

Each batch of cells passes the steps of `prepare` that a training file passes whole: the wide shape, blocks,
periods, time order and streams. Nothing is guessed here that training has settled.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import pyarrow as pa

from faultbench.arrays import Floats
from faultbench.data.dataset import Block, Conventions
from faultbench.data.labels import level_codes
from faultbench.data.names import match_columns, require_columns
from faultbench.data.prepare.blocks import BlockMaker
from faultbench.data.prepare.files import left_out, read_files
from faultbench.data.prepare.joins import joined
from faultbench.data.prepare.long_form import long_by_names, pivoted, tag_table
from faultbench.data.prepare.periods import OUTSIDE, outside_rows, parted_at_exclusions
from faultbench.data.prepare.row_labels import label_columns, normal_values
from faultbench.data.prepare.streams import UNPLACED, Streams, batch_sources
from faultbench.data.prepare.time_order import SHUFFLED, UNTIMED, in_time_order, rises_and_falls, untimed_rows
from faultbench.data.read import totals
from faultbench.data.read.cells import Column, texts_of
from faultbench.data.read.delimited import Batch
from faultbench.data.read.sources import opened, source_name
from faultbench.data.read.table import Table, read_table
from faultbench.data.read.times import TimeReader, time_cells, time_columns
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import counted

Item = TypeVar("Item")
Layouts = Sequence[tuple[str, ...]]  # names for the columns of a file without a header, one for each width
Levels = Mapping[str, tuple[str, ...]]

_ORDER_SAMPLE = 2000  # rows


class Rows:
    """Read once, through `blocks` or `whole`. Its `notes` grow as rows are read."""

    def __init__(
        self,
        source: Path | None,
        spec: DatasetSpec,
        *,
        follow: bool = False,
        growing: bool = False,
        layouts: Layouts = (),
        conventions: Conventions | None = None,
    ) -> None:
        """The rows of a file, or for None of standard input, read as a training file with those conventions.

        A followed file that is emptied or replaced ends there. A file that is `growing` has no last line
        until that ends.
        """
        conventions = conventions or Conventions()
        self.growing = growing
        self.source, self.spec, self.conventions = source_name(source), spec, conventions
        self.notes: list[str] = []
        self.disorder = ""  # what is wrong with the file's own order, once the first block is read
        self.is_long = False  # it has one reading a line, whatever the training file had
        self._follow, self._layouts = follow, () if spec.column_names else layouts
        self._opened = self._open(source)
        self._times = TimeReader(spec, conventions)
        self._noted_damage: set[str] = set()
        self._rows_read = self._rows_outside = 0
        if not follow or (source and not source.exists()):
            _ = self.columns  # fail here rather than at the first block

    @cached_property
    def _table(self) -> Table:
        return next(self._opened)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """What may be asked for. When following, this waits for the first row of data."""
        parts = [name for name, source in self._batch_sources.items() if not source or self.column(source)]
        return tuple(dict.fromkeys([*self._table.names, *parts]))

    @cached_property
    def _batch_sources(self) -> dict[str, str]:
        usual = self.conventions
        return batch_sources(usual.variables, usual.curves, self.spec.batch_parts) if self.spec.batch else {}

    def _names_of(self, table: Table) -> tuple[str, ...]:
        """A file without a header has the names of the training file."""
        spec = self.spec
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

    def column(self, name: str | Literal[False] | None) -> str | None:
        """The file's own spelling of a name, if it has that column."""
        return match_columns([name], self._table.names).get(name) if name else None

    @property
    def time_column(self) -> str | None:
        """The column of `Block.time_texts`."""
        return self.column(self.spec.batch or self.spec.time)

    @cached_property
    def label_columns(self) -> list[str]:
        """Empty unless the file has all that the spec names."""
        return label_columns(self.spec, self._table.names)

    @property
    def tells_faults(self) -> bool:
        return bool(
            self.spec.faults_from_row or self.spec.events or (self.label_columns and self.spec.normal)
        )

    def blocks(self, names: Sequence[str], levels: Levels | None = None) -> Iterator[Block]:
        """One row for each row of data, in time order. Only a file in another order is held whole.

        A name that has `levels` is a text column, whose values are positions among them.
        """
        return self._then_closed(self._along_streams(names, levels or {}, self._in_time_order))

    def in_file_order(self, names: Sequence[str], levels: Levels | None = None) -> Iterator[Block]:
        """As `blocks`, for a model without memory: rows keep their order unless a step needs time's."""
        if self.spec.every or self.spec.batch or self.spec.counters:
            return self.blocks(names, levels)
        return self._then_closed(self._along_streams(names, levels or {}, lambda blocks: blocks))

    def close(self) -> None:
        """On Windows nobody can replace or delete a file that is still open. Reading to the end closes it."""
        self._opened.close()

    def _then_closed(self, items: Iterable[Item]) -> Iterator[Item]:
        with closing(self):
            yield from items

    def whole(self, names: Sequence[str], levels: Levels | None = None) -> Block:
        """All rows that have a time, in the order and with the times that training would give them."""
        [name] = require_columns([self.spec.time or ""], self.columns, self.source, "time")
        self._times.where = f"{self.source}, column '{name}'"

        def arranged(blocks: Iterator[Block]) -> Iterator[Block]:
            if not (parts := list(blocks)):
                raise InputError(f"{self.source} has no rows of data.")
            block = Block.joined(parts)
            assert block.time is not None and block.time_texts is not None
            untimed = untimed_rows(block.time, block.time_texts, np.ones(len(block), bool), self.source, name)
            if untimed.all():
                raise InputError(f"{self.source} has no row with a time. Check dataset.time.")
            if untimed.any():
                self.notes.append(left_out(self.source, block.rows[untimed], UNTIMED))
            order = in_time_order(block.take(~untimed), self.spec.newest_first)
            self.notes += [f"{self.source}: {note}." for note in order.notes]
            yield order.block

        return Block.joined(list(self._along_streams(names, levels or {}, arranged)))

    def _along_streams(
        self, names: Sequence[str], levels: Levels, arranged: Callable[[Iterator[Block]], Iterator[Block]]
    ) -> Iterator[Block]:
        spec = self.spec
        required = {"by": spec.by, "batch": spec.batch}
        if spec.needs_time or (spec.counters and spec.time):
            required["time"] = spec.time or "time"
        for key, name in required.items():
            if name:
                require_columns([name], self._table.names, self.source, key)
        if spec.from_ or spec.to or spec.exclude or spec.events:  # a guessed date would choose the wrong rows
            self._times.where = f"{self.source}, column '{self.column(spec.time)}'"
        inputs = list(dict.fromkeys(filter(None, (self._batch_sources.get(name, name) for name in names))))
        blocks = (block for block in self._read(inputs, levels) if len(block))
        streams = Streams(spec, self.conventions, inputs, [name for name in levels if levels[name]])
        asked = [streams.names.index(name) for name in names]
        is_as_asked = asked == list(range(len(streams.names)))
        for block in streams.run(parted_at_exclusions(one, self._times, spec) for one in arranged(blocks)):
            yield block if is_as_asked else replace(block, values=block.values[:, asked])
        for count, reason in ((self._rows_outside, OUTSIDE), (streams.unplaced, UNPLACED)):
            if count:
                self.notes.append(f"{self.source}: left out {counted(count, 'row')} ({reason}).")
        if self._rows_outside and self._rows_outside == self._rows_read and not self._follow:
            raise InputError(f"Every row of {self.source} is {OUTSIDE}.")

    def _in_time_order(self, blocks: Iterator[Block]) -> Iterator[Block]:
        if (first := next(blocks, None)) is None:
            return
        blocks, backward = chain([first], blocks), self._share_of_steps_back(first)
        if backward >= SHUFFLED:
            newest_first = backward > 1 - SHUFFLED
            self.disorder = "has its newest row first" if newest_first else "is not in time order"
            if self._follow:
                raise InputError(
                    f"{self.source} {self.disorder}, so it cannot be followed. Leave out --follow."
                )
            self.notes.append(f"{self.source} {self.disorder}; it is taken in time order.")
            blocks = iter([in_time_order(Block.joined(list(blocks)), newest_first).block])
        yield from blocks

    def _share_of_steps_back(self, block: Block) -> float:
        if self.spec.newest_first is not None or block.time is None:
            return float(bool(self.spec.newest_first))
        forward = back = 0
        for rows in block.take(slice(_ORDER_SAMPLE)).streams():
            rises, falls = rises_and_falls(block.time[rows])
            forward, back = forward + rises, back + falls
        return float(back / (back + forward)) if back > 1 else 0.0

    def _read(self, names: Sequence[str], levels: Levels) -> Iterator[Block]:
        """The rows of the chosen period, in the file's order."""
        spec = self.spec
        parts = self._parts(names, levels)
        for block in (block for block, _ in parts) if self._follow else self._without_totals(parts):
            if block.time is not None and (spec.from_ or spec.to or spec.exclude):
                outside = outside_rows(block.time, self._times, [spec], spec.exclude)
                self._rows_outside += int(outside.sum())
                block = block.take(~outside)
            yield block

    def _parts(self, names: Sequence[str], levels: Levels) -> Iterator[tuple[Block, Column]]:
        """Each batch as a block, with the cells of the table's first column."""
        spec, table = self.spec, self._table
        found = match_columns(names, self._table.names)
        numbers = {at: found[n] for at, n in enumerate(names) if n in found and not levels.get(n)}
        states = {at: found[n] for at, n in enumerate(names) if n in found and levels.get(n)}
        time, stamp = self.column(spec.time), self.time_column
        texts = match_columns([*spec.columns_named(), *spec.running], table.names).values()
        plain = set(numbers.values()) - (set(texts) - {self.column(spec.target)})
        if not table.is_reshaped:
            table.numerals.plain_columns = {at for at, name in enumerate(table.names) if name in plain}
        maker = BlockMaker(spec, normal_values(spec), self.conventions.by_values, self._times)
        halves: list[str] = []
        for batch in table.batches:
            cells = table.cells(batch)
            rows = self._rows_read + 1 + np.arange(len(batch))
            self._rows_read += len(batch)
            for row, reason in batch.damaged.items():
                self._note_damage(rows[row], reason)
            values = np.full((len(names), len(batch)), np.nan)
            read = table.numerals.read([cells[name] for name in numbers.values()])
            for at, column in zip(numbers, read, strict=True):
                values[at] = column
            for at, name in states.items():
                values[at] = level_codes(texts_of(cells[name]), levels[names[at]])
            halves = halves or (time_columns(cells, time) if time else [])
            times = self._times.read(time_cells(cells, halves)) if time else None
            block = maker.block(table, cells, rows, np.ascontiguousarray(values.T), times)
            stamps = texts_of(cells[stamp]) if stamp else None
            yield replace(block, time_texts=stamps, utc_offsets=self._times.offsets), batch.columns[0]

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

    def _wide(self, table: Table) -> Table:
        """New rows may be wide or long, whichever the training file was."""
        spec, usual = self.spec, self.conventions
        table.numerals.usual_decimal = usual.decimal
        table.names, long = self._names_of(table), spec.long or None
        if long and len(match_columns([long.name, long.value], table.names)) < 2:
            long = None
        lacks_variables = usual.variables and not match_columns(usual.variables, table.names)
        if not long and lacks_variables and spec.long is not False:
            long = long_by_names([name for name in table.names if name not in spec.columns_named()])
        if long:
            table, self.is_long = pivoted(table, spec, long, usual, self._follow), True
        return joined(table, spec, usual, self._follow)

    def _open(self, source: Path | None) -> Generator[Table, None, None]:
        spec, usual = self.spec, self.conventions
        if source and spec.tag_files and (source.is_dir() or not source.exists()):
            if self._follow:
                raise InputError("One file a tag cannot be followed. Leave out --follow.")
            files = read_files(spec.model_copy(update={"path": source}), self.notes)
            yield joined(tag_table(files, spec, usual), spec, usual)
            return
        with opened(source) as file:
            table = read_table(
                file, source, spec, self.notes, follow=self._follow, limited=False, fractions=usual.fractions
            )
            yield self._wide(
                replace(table, batches=self._whole_lines(table.batches)) if self.growing else table
            )

    def _whole_lines(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for batch in batches:
            if batch.unfinished:
                self.notes.append(
                    f"{self.source}: its last line is still being written, and is left for later."
                )
                batch = batch.but_last()
            if len(batch):
                yield batch

    def _note_damage(self, row: int, reason: str) -> None:
        if reason not in self._noted_damage:
            self._noted_damage.add(reason)
            self.notes.append(f"{self.source}: row {row:,} has {reason}; such rows are read as blank.")
