"""The default monitor's statistics, and their limits.

Each is the root of an exponentially weighted moving average (EWMA) of one view's squared residuals, put on a
scale from 0 at its median to 1 at its limit. The constants are heuristics: see docs/heuristics.md.
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from faultbench.arrays import Bools, Floats, squared_norms
from faultbench.compiled import compiled
from faultbench.features.readings import typical_quantile
from faultbench.features.windows import effective_rows
from faultbench.models.vectorised import from_key, sort_key
from faultbench.models.views import DYNAMICS, LEVELS, RELATIONS

_LEVEL_SPAN, _SHORT_SPAN, _LONG_SPAN = 10, 3, 48  # rows
_MARGIN, _LONG_MARGIN = 1.6, 2.5
_LEAST_LEVEL, _LEAST_LONG = 4.0, 1.9  # deviations
_QUICK_SPAN, _QUICK_TIMES = 3, 2.0
_NOISE_DEVIATIONS = 5.5
_SHORT_RECORD = 40  # rows
_FEW_ROWS = 1.2  # a limit on n independent values is further out by this over sqrt(n)
_QUIET_MARGIN = 1.25
_MOST_JUDGED = 5000  # rows, for a statistic's autocorrelation


class Tracked(NamedTuple):
    value: Floats  # for each row, the root of its largest EWMA
    by_column: Floats  # rows x columns: the EWMAs
    averages: Floats  # to pass with the next rows


@dataclass(frozen=True)
class Statistic:
    view: int
    pool: Literal["largest", "mean"]  # the largest EWMA of z^2, or the EWMA of their mean
    span: int
    margin: float  # its limit lies this many times further above its median than its 99th percentile does
    least: float = 0.0  # and is at least this
    rest: float = 0.0  # where its average starts, and what stands in for a blank
    median: float = 0.0
    limit: float = 1.0

    def track(self, white: Floats, held: Bools, starts: Bools, averages: Floats | None = None) -> Tracked:
        """`averages` are those after the rows before."""
        sizes = self._sizes(white)
        averages = np.full((2, sizes.shape[1]), self.rest) if averages is None else averages.copy()
        return Tracked(*_average(sizes, held, starts, 2 / (self.span + 1), self.rest, averages), averages)

    def calibrated(self, white: Floats, starts: Bools, quiet_rows: int = 0) -> Self:
        """On held-out residuals. The limit also clears the median peak of their stretches of `quiet_rows`."""
        started = replace(self, rest=float(np.median((self._sizes(white) ** 2).mean(axis=1))))
        values = started.track(white, np.zeros(len(white), bool), starts).value
        median = float(np.median(values))
        worth = effective_rows(values[:_MOST_JUDGED]) * max(len(values) / _MOST_JUDGED, 1)
        reach = float(typical_quantile(values - median, 0.99)) * self.margin * (1 + _FEW_ROWS / worth**0.5)
        if quiet_rows and (stretches := len(values) // quiet_rows) >= 2:
            peak = float(np.median([part.max() for part in np.array_split(values, stretches)]))
            reach = max(reach, _QUIET_MARGIN * (peak - median))
        least = self.least
        if self.span > 1:
            # The root of a mean of n squares of normal noise has a relative deviation of 1 / sqrt(2 n).
            noise = median / (2 * self.span * white.shape[1]) ** 0.5
            reach = max(reach, _NOISE_DEVIATIONS * noise * (self.pool == "mean"))
            # In a short record even held-out rows lie close to those that were learnt from.
            flattered = ((white.shape[1] + _SHORT_RECORD) / len(white)) ** 2 / 2
            reach, least = reach + flattered * median, least * (1 + flattered)
        return replace(started, median=median, limit=max(median + max(reach, 1e-3), least))

    def scaled(self, tracked: Tracked) -> Floats:
        return np.maximum(tracked.value - self.median, 0) / (self.limit - self.median)

    def _sizes(self, white: Floats) -> Floats:
        """What is squared and averaged: each column, or one for all."""
        return white if self.pool == "largest" else np.sqrt(squared_norms(white) / white.shape[1])[:, None]


def planned_statistics(ordered: bool) -> list[Statistic]:
    """Those of a monitor, before they are calibrated."""
    if not ordered:
        return [Statistic(view, pool, 1, 1.0) for view in (LEVELS, RELATIONS) for pool in ("largest", "mean")]
    return [
        Statistic(LEVELS, "largest", _LEVEL_SPAN, _MARGIN, _LEAST_LEVEL),
        Statistic(RELATIONS, "largest", _LEVEL_SPAN, _MARGIN, _LEAST_LEVEL),
        Statistic(DYNAMICS, "mean", _SHORT_SPAN, _MARGIN),  # short events, and changes in many variables
        Statistic(DYNAMICS, "largest", _LONG_SPAN, _LONG_MARGIN, _LEAST_LONG),  # a small change in one
    ]


@compiled
def _average(
    sizes: Floats, held: Bools, starts: Bools, weight: float, rest: float, averages: Floats
) -> tuple[Floats, Floats]:
    """EWMAs of the squares. Each is capped by a quicker one, lest it linger after a large event."""
    slow, quick, quick_weight = averages[0], averages[1], max(2 / (_QUICK_SPAN + 1), weight)
    largest, tracked = np.empty(len(sizes)), np.empty(sizes.shape)
    for i in range(len(sizes)):
        if starts[i]:
            averages[:] = rest
        for j in range(0 if held[i] else len(slow)):
            square = sizes[i, j] ** 2
            quick[j] += quick_weight * (square - quick[j])
            slow[j] = min(slow[j] + weight * (square - slow[j]), _QUICK_TIMES * quick[j] + rest)
        top = 0
        for j in range(len(slow)):
            tracked[i, j] = slow[j]
            top = max(top, sort_key(slow[j]))
        largest[i] = np.sqrt(from_key(top))
    return largest, tracked
