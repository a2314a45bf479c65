"""Rows in input order, in bounded memory, from a finished file or one that is still being written."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from pathlib import Path

import numpy as np

from faultbench.arrays import Floats
from faultbench.datasets.cells import Column, Texts, texts_of
from faultbench.datasets.names import require_columns
from faultbench.datasets.sources import opened, wait_for
from faultbench.datasets.spec import DatasetSpec
from faultbench.datasets.table import Table, read_table


@dataclass(frozen=True)
class Block:
    numbers: Floats  # rows x the columns asked for; NaN where a cell holds no number
    texts: dict[str, Texts]  # the cells as written

    def __len__(self) -> int:
        return len(self.numbers)


class RowStream:
    """Read once, through `blocks`. Its `notes` grow as rows are read."""

    def __init__(self, source: Path | None, spec: DatasetSpec, follow: bool) -> None:
        self.notes: list[str] = []
        self._tables = self._read_tables(source, spec, follow)
        self._noted_damage: set[str] = set()

    @cached_property
    def _first(self) -> Table:
        return next(self._tables)

    @property
    def columns(self) -> tuple[str, ...]:
        """When following, this waits for the first row of data, which tells a header from a title."""
        return self._first.names

    def blocks(self, numbers: Sequence[str], texts: Sequence[str] = ()) -> Iterator[Block]:
        """One output row for each row of data."""
        rows_before = 0
        for table in chain([self._first], self._tables):
            names = table.names
            if not table.guesses["header"] and len(names) == len(self.columns):
                names = self.columns  # a logger that starts its file afresh may not repeat the header
            position = {name: i for i, name in enumerate(names)}
            number_at = [position[name] for name in require_columns(numbers, names, table.source)]
            text_at = [position[name] for name in require_columns(texts, names, table.source)]
            table.numerals.plain_columns = set(number_at) - set(text_at)
            for batch in table.batches:
                for row, reason in batch.damaged.items():
                    self._note_damage(table.source, rows_before + row + 1, reason)
                rows_before += len(batch)
                yield Block(
                    _matrix(table, [batch.columns[i] for i in number_at], len(batch)),
                    {name: texts_of(batch.columns[i]) for name, i in zip(texts, text_at, strict=True)},
                )

    def _read_tables(self, source: Path | None, spec: DatasetSpec, follow: bool) -> Iterator[Table]:
        while True:
            with opened(source) as file:
                is_file = source is not None and source.is_file()
                yield read_table(file, source, spec, self.notes, follow=follow, limited=False)
            if not (follow and source and is_file):
                return
            self.notes.append(f"{source} was emptied or replaced; reading it from its start.")
            wait_for(source)

    def _note_damage(self, source: str, row: int, reason: str) -> None:
        if reason not in self._noted_damage:
            self._noted_damage.add(reason)
            self.notes.append(f"{source}: row {row:,} has {reason}; such rows are read as blank.")


def open_rows(source: Path | None, spec: DatasetSpec, *, follow: bool = False) -> RowStream:
    """The rows of a file, or for None of standard input. The spec supplies only the format."""
    stream = RowStream(source, spec, follow)
    if not follow or (source and not source.exists()):
        _ = stream.columns  # fail here rather than at the first block
    return stream


def _matrix(table: Table, columns: list[Column], rows: int) -> Floats:
    values = table.numerals.read(columns)
    return np.ascontiguousarray(np.array(values).reshape(len(columns), rows).T)
