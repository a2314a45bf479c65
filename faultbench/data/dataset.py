"""A table after reading: numbers to learn from, and what is known about each row."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from faultbench.arrays import Bools, Floats, Ints
from faultbench.data.names import require_columns

_ROW_FIELDS = ("values", "is_fault", "labels", "time", "groups", "sequences", "target")


@dataclass(frozen=True)
class Conventions:
    """What a whole training file showed and a few new rows may not. Rows that plainly differ overrule it."""

    decimal: str | None = None  # None unless a text cell showed the mark
    day_first: bool | None = None
    step: float | None = None  # median time between rows: seconds, or the unit of a column of numbers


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
    # With a target, a variable may be text: `values` then holds positions among its levels.
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    source: str = "the data"  # how messages name it
    sha256: str = ""
    # For a file without a header: the columns that new rows may have, which only their number tells apart.
    layouts: tuple[tuple[str, ...], ...] = ()
    conventions: Conventions = field(default_factory=Conventions)
    reading: dict[str, Any] = field(default_factory=dict)  # every guess of the reader, ready for JSON
    notes: tuple[str, ...] = ()  # what was left out or changed, in sentences for the user

    def __len__(self) -> int:
        return len(self.values)

    def variables_named(self, wanted: Sequence[str], key: str) -> list[str]:
        """The table's own spelling of the variables that a config names under a key."""
        return list(
            dict.fromkeys(require_columns(wanted, self.names, f"{key}: {self.source}", noun="variable"))
        )

    def take(self, rows: Ints | Bools) -> Self:
        """The given rows, as one stream."""
        kept = {name: column[rows] for name in _ROW_FIELDS if (column := getattr(self, name)) is not None}
        return replace(self, **kept)
