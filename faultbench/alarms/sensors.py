"""Checks on single sensors, which no residual can make: one that sticks, and a frozen one that moves."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, starts_of
from faultbench.compiled import compiled
from faultbench.features.timing import Ticks
from faultbench.features.windows import repeats

_MARGIN, _LEAST_STUCK, _MOST_STUCK = 4, 10, 1000
_ROUNDED_WORTH = 1 / 30  # of a repeat, in an export that is rounded more coarsely than training was
_MOST_ROUNDING = 0.05  # of a frozen value


def stuck_after(values: Floats, sequences: Ints | None) -> Ints:
    """For each column, the equal readings in a row from which it is stuck; 0 for never.

    That is four times its longest run in these rows, and at least 10. A column that rests for long in normal
    rows says nothing by resting.
    """
    after = np.maximum(_MARGIN * repeats(values, sequences).max(axis=0), _LEAST_STUCK)
    after[after > min(max(len(values) // 10, _LEAST_STUCK), _MOST_STUCK)] = 0
    return after.astype(np.int64)


def stuck_cells(values: Floats, sequences: Ints | None, after: Ints) -> Bools:
    """Rows x columns, for a model that keeps no state: every repeat counts in full."""
    runs, fires = np.full((2, values.shape[1]), np.inf), np.zeros(values.shape, bool)
    starts, exact = starts_of(sequences, len(values)), np.zeros(values.shape, bool)
    _count_repeats(np.ascontiguousarray(values), starts, np.ones(len(values)), exact, after, runs, fires)
    return fires


@dataclass(frozen=True)
class SensorChecks:
    stuck_after: Ints
    frozen: Ints  # the columns that never moved
    levels: Floats  # spellings x frozen columns: the one value, as exports may round it

    @classmethod
    def fit(
        cls, values: Floats, sequences: Ints | None, ordered: bool, frozen: Bools, checked: Bools
    ) -> Self:
        level = np.nanmax(values[:, frozen & checked], axis=0)
        with np.errstate(over="ignore"):
            levels = np.array(
                [level, level.astype(np.float32), *(level.round(digits) for digits in range(10))]
            )
        levels = np.where(np.abs(levels - level) <= _MOST_ROUNDING * np.abs(level), levels, level)
        after = stuck_after(values, sequences) * (checked & ~frozen & ordered)
        return cls(after, np.flatnonzero(frozen & checked), levels)

    def advance(
        self, runs: Floats | None, values: Floats, ticks: Ticks, rounded: Bools
    ) -> tuple[Bools, Bools, Floats]:
        """The cells where a check fires, the rows with a stuck sensor, and `runs` for the next rows."""
        runs = np.full((2, values.shape[1]), np.inf) if runs is None else runs.copy()
        fires = np.zeros(values.shape, bool)
        _count_repeats(values, ticks.starts, ticks.elapsed, rounded, self.stuck_after, runs, fires)
        stuck, readings = np.asarray(fires.any(axis=1)), values[:, self.frozen]
        rows, columns = np.nonzero((readings != self.levels[0]) & ~np.isnan(readings))
        same = np.isclose(readings[rows, columns], self.levels[:, columns], rtol=1e-12, atol=0).any(axis=0)
        fires[rows[~same], self.frozen[columns[~same]]] = True
        return fires, stuck, runs


def _count_repeats(
    values: Floats, starts: Bools, elapsed: Floats, rounded: Bools, after: Ints, runs: Floats, fires: Bools
) -> None:
    """`runs` holds each column's last reading and how long it has stood. Rows at a finer step count less."""
    for i in range(len(values)):
        worth = 1.0 if elapsed[i] > 0.5 else elapsed[i]
        for j in range(len(after)):
            if values[i, j] == runs[0, j] and not starts[i]:
                runs[1, j] += worth * _ROUNDED_WORTH if rounded[i, j] else worth
                fires[i, j] = 0 < after[j] <= runs[1, j]
            else:
                runs[0, j], runs[1, j] = values[i, j], 1.0


_count_repeats = compiled(_count_repeats, fastmath=False)  # a blank must equal nothing
