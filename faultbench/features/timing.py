"""How rows stand to each other in time: which follow at the usual step, and how much time has passed."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from faultbench.arrays import Bools, Floats
from faultbench.data.read.times import DAY, seconds_of

WEEK = 7 * DAY
_USUAL, _TOLERANCE = (0.05, 0.95), 1.5  # so one missing row is a gap, and jitter is not


class Ticks(NamedTuple):
    """For each row."""

    starts: Bools  # a sequence starts here
    follows: Bools  # it came one usual step after the row before: not late, not after a gap or a start
    elapsed: Floats  # steps since the latest time so far; 0 for a late row, and 1 without times

    def take(self, rows: np.ndarray | slice) -> "Ticks":
        return Ticks(self.starts[rows], self.follows[rows], self.elapsed[rows])


@dataclass(frozen=True)
class Timing:
    """In seconds, or the unit of a time column of numbers. A step of 0 means that training had no times."""

    step: float = 0.0
    shortest: float = 0.0
    longest: float = 0.0
    end: float = 0.0  # of training
    rows_a_week: float = 0.0  # 0 unless the times are dates

    @classmethod
    def fit(cls, time: np.ndarray | None, starts: Bools) -> Self:
        if time is None:
            return cls()
        steps = np.diff(seconds_of(time))[~starts[1:]]
        if not (steps > 0).any():
            return cls()
        low, high = np.quantile(steps[steps >= 0], _USUAL)
        step = float(np.median(steps[steps > 0]))
        return cls(
            step,
            low / _TOLERANCE,
            max(high, step) * _TOLERANCE,
            float(np.nanmax(seconds_of(time))),
            WEEK / step if time.dtype.kind == "M" else 0.0,
        )

    def ticks(self, times: Floats | None, starts: Bools, clock: Floats | None) -> tuple[Ticks, Floats]:
        """`clock` is the last row's time and the latest so far, as returned here; None at first."""
        last, latest = (np.nan, self.end) if clock is None else clock
        if times is None or not self.step:
            return Ticks(starts, ~starts, np.ones(len(starts))), np.array([np.nan, latest])
        steps, newest = np.diff(times, prepend=last), np.fmax.accumulate(np.append(latest, times))
        follows = ~(starts | (steps < self.shortest) | (steps > self.longest))
        # Rows from before the end of training, or after a clock was put back, still pass time in their order.
        elapsed = np.where(follows, np.maximum(steps, 0), np.diff(newest)) / self.step
        return Ticks(starts, follows, np.nan_to_num(elapsed, nan=1.0)), np.array([times[-1], newest[-1]])
