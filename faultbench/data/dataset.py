"""A table after reading: numbers to learn from, and what is known about each row."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from faultbench.arrays import Bools, Floats, Ints, Texts
from faultbench.data.labels import places_of
from faultbench.data.names import expand_patterns, require_columns
from faultbench.data.spec import DatasetSpec

_ROW_FIELDS = ("values", "is_fault", "labels", "time", "groups", "sequences", "target", "by", "utc_offsets")


@dataclass(frozen=True)
class Conventions:
    """What a whole training file showed and a few new rows may not. Rows that plainly differ overrule it."""

    decimal: str | None = None  # None unless a text cell showed the mark
    day_first: bool | None = None
    step: float | None = None  # median time between rows: seconds, or the unit of a column of numbers
    year_first: bool = False
    dated: bool = False  # the times are dates, so numbers in their place count from some epoch
    zone: float | None = None  # seconds east of UTC of the clock that times with offsets are put on
    fractions: bool = False  # 45% in a workbook is 0.45, as for a model of format 1
    variables: tuple[str, ...] = ()  # before dataset.batch cuts them into parts
    by_values: tuple[str, ...] = ()
    # For dataset.every: each variable's usual seconds between readings, and for how long one is held.
    paces: dict[str, tuple[float, float]] = field(default_factory=dict)
    curves: tuple[str, ...] = ()  # the variables that change within a batch
    # For each of them and each of its parts: the 5th, 50th and 95th percentile of the normal batches.
    bands: dict[str, dict[str, tuple[float, ...]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Block:
    """Consecutive rows. Every field has one entry for each."""

    values: Floats  # rows x the names asked for; NaN for a blank, and for a column that the file lacks
    rows: Ints  # their numbers in the input, from 1
    time: NDArray[Any] | None
    time_texts: Texts | None  # as written; with dataset.batch, the batch's name
    sequences: Ints  # a code that changes where a sequence starts
    starts: Bools  # a sequence starts here
    labels: Texts | None
    is_fault: Bools
    has_label: Bools
    by: Texts | None = None  # in the training file's spelling, if it had that value
    idle: Bools | None = None  # outside dataset.running; such a row's values are NaN
    idle_marks: Floats | None = None  # rows x its tests: 1 where one fails, and NaN for a blank
    utc_offsets: Floats | None = None  # seconds east of UTC, as written; NaN where there is none
    groups: Ints | None = None

    def __len__(self) -> int:
        return len(self.rows)

    @classmethod
    def joined(cls, blocks: Sequence[Self]) -> Self:
        if len(blocks) == 1:
            return blocks[0]
        if any(block.utc_offsets is not None for block in blocks):  # which some batches may not write
            blocks = [
                b if b.utc_offsets is not None else replace(b, utc_offsets=np.full(len(b), np.nan))
                for b in blocks
            ]
        parts = {name: [getattr(block, name) for block in blocks] for name in blocks[0]._arrays()}
        return replace(blocks[0], **{name: np.concatenate(part) for name, part in parts.items()})

    def take(self, rows: slice | np.ndarray) -> Self:
        return replace(self, **{name: getattr(self, name)[rows] for name in self._arrays()})

    def rows_by_value(self) -> dict[str, Ints]:
        """The positions of the rows of each value of `by`; without it, of all rows, under ""."""
        return {"": np.arange(len(self))} if self.by is None else places_of(self.by)

    def streams(self) -> list[Ints]:
        return list(self.rows_by_value().values())

    def _arrays(self) -> list[str]:
        return [field.name for field in fields(self) if getattr(self, field.name) is not None]


@dataclass(frozen=True)
class Dataset:
    values: Floats  # rows x variables; NaN where a cell is missing, never infinite
    names: tuple[str, ...]
    is_fault: Bools  # all False when nothing says which rows are faults
    labels: NDArray[np.str_] | None = None  # one spelling for each label value
    ordered: bool = False
    time: NDArray[Any] | None = None  # datetime64, or numbers; ascending within a sequence
    groups: Ints | None = None  # rows with one code are never split by validation
    sequences: Ints | None = None  # windows and filters start afresh where the code changes
    target: Floats | None = None
    # A variable may be text: `values` then holds positions among its levels.
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    by: Texts | None = None  # each value's rows stand together, and get a model of their own
    utc_offsets: Floats | None = None  # as in Block
    conditions: tuple[str, ...] = ()  # variables that explain the others, and are never faults themselves
    angles: tuple[str, ...] = ()  # variables in degrees
    counters: tuple[str, ...] = ()  # variables that were running totals, and are now their rates
    spec: DatasetSpec | None = None  # with patterns expanded, and the keys that were found filled in
    found: dict[str, str] = field(default_factory=dict)  # those keys, each with the reason
    source: str = "the data"  # how messages name it
    sha256: str = ""
    # For a file without a header: the columns that new rows may have, which only their number tells apart.
    layouts: tuple[tuple[str, ...], ...] = ()
    conventions: Conventions = field(default_factory=Conventions)
    reading: dict[str, Any] = field(default_factory=dict)  # every guess of the reader, ready for JSON
    notes: tuple[str, ...] = ()  # what was left out or changed, in sentences for the user

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_text(self) -> Bools:
        return np.array([name in self.levels for name in self.names], bool)

    def with_columns(self, kept: Bools) -> Self:
        names = tuple(name for name, keep in zip(self.names, kept, strict=True) if keep)
        levels = {name: self.levels[name] for name in names if name in self.levels}
        return replace(self, values=self.values[:, kept], names=names, levels=levels)

    def with_numbered_levels_as_numbers(self) -> Self:
        """For a model that takes no text, to which cavity 5 is still the number 5."""
        values, levels = self.values.copy(), dict(self.levels)
        for name in (name for name, own in self.levels.items() if all(map(str.isdecimal, own))):
            codes = values[:, self.names.index(name)]
            codes[:] = np.array([*levels.pop(name), "nan"], float)[np.nan_to_num(codes, nan=-1).astype(int)]
        return replace(self, values=values, levels=levels)

    def variables_named(self, wanted: Sequence[str], key: str) -> list[str]:
        """The table's own spelling of the variables that a config names under a key."""
        wanted = expand_patterns(wanted, self.names)
        return list(
            dict.fromkeys(require_columns(wanted, self.names, f"{key}: {self.source}", noun="variable"))
        )

    def take(self, rows: Ints | Bools) -> Self:
        """The given rows, as one stream."""
        kept = {name: column[rows] for name in _ROW_FIELDS if (column := getattr(self, name)) is not None}
        return replace(self, **kept)

    def of_value(self, value: str) -> Self:
        """The rows of one value of dataset.by, without the variables that they never have."""
        own = self.take(np.asarray(self.by == value))
        read = np.asarray(~np.isnan(own.values).all(axis=0))
        names = tuple(name for name, is_read in zip(self.names, read, strict=True) if is_read)
        sequences = None if own.sequences is None else own.sequences - own.sequences[0]
        roles: dict[str, Any] = {
            key: tuple(name for name in getattr(self, key) if name in names)
            for key in ("conditions", "angles", "counters")
        }
        return replace(
            own,
            values=np.ascontiguousarray(own.values[:, read]),
            names=names,
            levels={name: levels for name, levels in self.levels.items() if name in names},
            sequences=sequences if sequences is not None and sequences.any() else None,
            by=None,
            source=f"{self.source} ({value})",
            notes=(),
            **roles,
        )
