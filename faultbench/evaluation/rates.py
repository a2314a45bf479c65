"""Error rates of alarms on held-out rows, with intervals that allow for neighbours being alike."""

from dataclasses import dataclass
from math import hypot, sqrt

import numpy as np

from faultbench.arrays import Bools, Ints
from faultbench.features.windows import effective_rows

_Z = 1.959964  # 95%
# The folds' models share training rows, so their errors are not independent. At full worth, 95% intervals
# covered the error on new simulated rows only 88% of the time.
POOLED_WORTH = 0.7


@dataclass(frozen=True)
class Rate:
    value: float
    low: float
    high: float

    @property
    def percent(self) -> str:
        return f"{self.value:.1%} ({self.low:.1%} to {self.high:.1%})"


def rate(wrong: Bools, groups: Ints | None = None, worth: float = 1.0) -> Rate:
    """The share of errors, with Wilson's interval on `worth` times the effective number of rows."""
    share, n = float(wrong.mean()), effective_rows(wrong.astype(float))
    if groups is not None:
        excess = np.bincount(np.unique(groups, return_inverse=True)[1], wrong - share)
        if excess.any():
            n = min(n, share * (1 - share) * len(wrong) ** 2 / float(excess @ excess))
    n *= worth
    middle = (share + _Z**2 / (2 * n)) / (1 + _Z**2 / n)
    half = _Z * sqrt(share * (1 - share) / n + _Z**2 / (4 * n**2)) / (1 + _Z**2 / n)
    return Rate(share, min(max(middle - half, 0.0), share), max(min(middle + half, 1.0), share))


def weighted_error(alarm: Bools, is_fault: Bools, a1: float = 0.5, a2: float = 0.5) -> float:
    """a1 * the false-alarm rate + a2 * the miss rate; by default the balanced error."""
    return float(a1 * alarm[~is_fault].mean() + a2 * (~alarm)[is_fault].mean())


def weighted(false_alarms: Rate, misses: Rate, a1: float, a2: float) -> Rate:
    """a1 * false alarms + a2 * misses. Intervals combine by recovered variances (Zou and Donner, 2008)."""
    value = a1 * false_alarms.value + a2 * misses.value
    down = hypot(a1 * (false_alarms.value - false_alarms.low), a2 * (misses.value - misses.low))
    up = hypot(a1 * (false_alarms.high - false_alarms.value), a2 * (misses.high - misses.value))
    return Rate(value, max(value - down, 0.0), min(value + up, 1.0))
