"""What a model says about rows, and what `monitor` asks of a model."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, by_sequence
from faultbench.features.windows import trailing_sum

MAX_MEMORY = 200_000  # rows
State = dict[str, np.ndarray]  # all that a model keeps of a stream's earlier rows; {} before the first
UNKNOWN = "unknown"  # the name of a fault unlike any in training


@dataclass(frozen=True)
class AlarmRule:
    """Alarm when at least k of the last n rows are flagged."""

    k: int = 1
    n: int = 1

    def apply(self, flagged: Bools, sequences: Ints | None) -> Bools:
        if self.n == 1:
            return flagged
        return (
            by_sequence(lambda part: trailing_sum(part, self.n), flagged.astype(float), sequences) >= self.k
        )


@dataclass(frozen=True)
class AlarmResult:
    score: Floats
    limit: float
    judged: Bools  # False where a value that the model needs is missing
    alarm: Bools  # on a row that is not judged, this is the verdict with medians filled in
    novel: Bools  # only the guard fired
    contributions: Floats  # alarmed rows x columns; each row sums to 1
    fault: np.ndarray | None = None  # the name of the fault on each row, for isolation
    stuck: Bools | None = None  # a sensor is stuck; if nothing else did, the row is `novel` too
    # Rows x columns, from a model that knows them:
    expected: Floats | None = None  # in the column's units
    dead: Bools | None = None  # blank or an error code; the row is judged by its other cells
    drift: Floats | None = None  # how far it has wandered out of its training range, in its units; else 0

    @property
    def raised(self) -> Bools:
        """The alarms that rest on no filled-in value, which are those that `monitor` gives."""
        return self.alarm & (self.judged | self.novel)

    @property
    def answered(self) -> Bools:
        """The rows that `monitor` gives a verdict: the guard may raise an alarm in spite of a blank."""
        return self.judged | self.raised


class Monitor(Protocol):
    """A model that judges rows. A verdict depends only on its row and the `memory` rows before it.

    Or it has `advance(state, values, starts, times) -> (AlarmResult, State)`, with times in seconds or None.
    """

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def required(self) -> tuple[str, ...]:
        """The names without which no row can be judged; the others serve only the guard."""

    @property
    def optional(self) -> tuple[int, ...]:
        """Columns whose blanks do not stop a row from being judged, though they are required."""

    @property
    def rule(self) -> AlarmRule:
        """A field, which --rule replaces."""

    @property
    def labels(self) -> tuple[str, ...]:
        """The names that it gives to rows; none if it only detects."""

    @property
    def has_normal(self) -> bool: ...

    @property
    def memory(self) -> int: ...

    def score(self, values: Floats, sequences: Ints | None = None) -> AlarmResult: ...
