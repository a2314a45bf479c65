"""Rows in input order, in bounded memory, from a finished file or one that is still being written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa

from faultbench.arrays import Floats
from faultbench.data.names import require_columns
from faultbench.data.read import totals
from faultbench.data.read.cells import Column, Texts, texts_of
from faultbench.data.read.sources import opened, source_name, wait_for
from faultbench.data.read.table import Table, read_table
from faultbench.data.spec import DatasetSpec
from faultbench.errors import InputError
from faultbench.wording import counted

Layouts = Sequence[tuple[str, ...]]  # names for the columns of a file without a header, one for each width


@dataclass(frozen=True)
class Block:
    numbers: Floats  # rows x the columns asked for; NaN where a cell holds no number
    texts: dict[str, Texts]  # the cells as written

    def __len__(self) -> int:
        return len(self.numbers)

    @classmethod
    def joined(cls, blocks: Sequence["Block"]) -> "Block":
        texts = {name: np.concatenate([block.texts[name] for block in blocks]) for name in blocks[0].texts}
        return cls(np.vstack([block.numbers for block in blocks]), texts)

    def take(self, rows: slice | np.ndarray) -> "Block":
        return Block(self.numbers[rows], {name: cells[rows] for name, cells in self.texts.items()})


class RowStream:
    """Read once, through `blocks`. Its `notes` grow as rows are read."""

    def __init__(self, source: Path | None, spec: DatasetSpec, follow: bool, layouts: Layouts) -> None:
        self.source = source_name(source)
        self.notes: list[str] = []
        self._follow, self._layouts = follow, () if spec.column_names else layouts
        self._named = {spec.label, spec.target, spec.time, spec.sequence}
        self._tables = self._read_tables(source, spec)
        self._noted_damage: set[str] = set()
        self._rows_read = 0

    @cached_property
    def _first(self) -> Table:
        return next(self._tables)

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """When following, this waits for the first row of data, which tells a header from a title."""
        table = self._first
        if table.guesses["header"] or not self._layouts:
            return table.names
        added = table.names[len(self._layouts[0]) :]  # such as a label that only the new rows have
        for names in (*self._layouts, self._layouts[0] + tuple(takewhile(self._named.__contains__, added))):
            if len(names) == len(table.names):
                return names
        raise InputError(
            f"{table.source} has no header and {counted(len(table.names), 'column')}, where the training "
            f"file had {len(self._layouts[0])}. Give it the same columns, or name them with "
            "--set column_names=[a,b,...]."
        )

    def blocks(self, numbers: Sequence[str], texts: Sequence[str] = ()) -> Iterator[Block]:
        """One output row for each row of data."""
        for table in chain([self._first], self._tables):
            parts = self._parts(table, numbers, texts)
            yield from (block for block, _ in parts) if self._follow else self._without_totals(table, parts)

    def _parts(
        self, table: Table, numbers: Sequence[str], texts: Sequence[str]
    ) -> Iterator[tuple[Block, Column]]:
        """Each block, with the cells of the table's first column."""
        names = table.names
        if not table.guesses["header"] and len(names) == len(self.columns):
            names = self.columns  # a logger that starts its file afresh may not repeat the header
        position = {name: i for i, name in enumerate(names)}
        number_at = [position[name] for name in require_columns(numbers, names, table.source)]
        text_at = [position[name] for name in require_columns(texts, names, table.source)]
        table.numerals.plain_columns = set(number_at) - set(text_at)
        for batch in table.batches:
            for row, reason in batch.damaged.items():
                self._note_damage(table.source, self._rows_read + row + 1, reason)
            self._rows_read += len(batch)
            values = np.array(table.numerals.read([batch.columns[i] for i in number_at]))
            block = Block(
                np.ascontiguousarray(values.reshape(len(number_at), len(batch)).T),
                {name: texts_of(batch.columns[i]) for name, i in zip(texts, text_at, strict=True)},
            )
            yield block, batch.columns[0]

    def _without_totals(self, table: Table, parts: Iterator[tuple[Block, Column]]) -> Iterator[Block]:
        """A block waits until enough rows have followed it that it cannot hold the table's last."""
        waiting: list[tuple[Block, Column]] = []
        earlier: Floats | float = 0.0
        for part in parts:
            waiting.append(part)
            while sum(len(block) for block, _ in waiting[1:]) > 2 * totals.MOST_ROWS:
                block, _ = waiting.pop(0)
                earlier = earlier + totals.sums_of(block.numbers)
                yield block
        if not waiting:
            return
        block = Block.joined([block for block, _ in waiting])
        first_cells = pa.concat_arrays([cells.cast(pa.string()) for _, cells in waiting])
        if count := totals.count_totals(first_cells, block.numbers, earlier, beyond_doubt=True):
            self._note_damage(table.source, self._rows_read - count + 1, totals.REASON)
            block.numbers[-count:] = np.nan
            for cells in block.texts.values():
                cells[-count:] = ""
        yield block

    def _read_tables(self, source: Path | None, spec: DatasetSpec) -> Iterator[Table]:
        while True:
            with opened(source) as file:
                is_file = source is not None and source.is_file()
                yield read_table(file, source, spec, self.notes, follow=self._follow, limited=False)
            if not (self._follow and source and is_file):
                return
            self.notes.append(f"{source} was emptied or replaced; reading it from its start.")
            wait_for(source)

    def _note_damage(self, source: str, row: int, reason: str) -> None:
        if reason not in self._noted_damage:
            self._noted_damage.add(reason)
            self.notes.append(f"{source}: row {row:,} has {reason}; such rows are read as blank.")


def open_rows(
    source: Path | None, spec: DatasetSpec, *, follow: bool = False, layouts: Layouts = ()
) -> RowStream:
    """The rows of a file, or for None of standard input. The spec supplies only the format."""
    stream = RowStream(source, spec, follow, layouts)
    if not follow or (source and not source.exists()):
        _ = stream.columns  # fail here rather than at the first block
    return stream
