"""A monitor's test of itself: the smallest lasting shift that it catches in each variable."""

import numpy as np

from faultbench.alarms.monitor import NormalMonitor
from faultbench.arrays import Bools, Floats
from faultbench.features.timing import Ticks

HELD_ROWS = 32
CAUGHT = 0.75  # of the trials
MOST_RANGES = 10  # a shift of this many times a variable's training range is the largest that is tried
_LEAST_RANGES, _HALVINGS = 0.01, 6  # which find the size to within 11%


def smallest_shifts(monitor: NormalMonitor, values: Floats, usual: Bools, trials: int) -> Floats:
    """For each column, in its units; infinite if none is caught, and NaN for a condition.

    A trial adds a shift, up or down in turn, to a quiet stretch of these training rows. It is caught if the
    monitor is in alarm on the stretch's last row. The size is found by bisection on a log scale.
    """
    rows, columns = min(HELD_ROWS, len(values) // 4) if monitor.ordered else 1, values.shape[1]
    tried = np.flatnonzero(~monitor.is_condition[:columns])

    def in_alarm(stretches: Floats) -> tuple[Bools, Floats]:
        starts = np.arange(stretches.size // columns) % rows == 0
        ticks = Ticks(starts, ~starts, np.zeros(len(starts)))
        verdicts = monitor.advance({}, stretches.reshape(-1, columns), ticks)[0]
        return verdicts.alarm.reshape(stretches.shape[:-1])[..., -1], verdicts.expected.reshape(
            stretches.shape
        )

    places = np.linspace(0, len(values) - rows, 4 * trials).astype(int)[:, None] + np.arange(rows)
    alarmed, expected = in_alarm(values[places])
    quiet = np.flatnonzero(~alarmed & usual[places].all(axis=1))
    chosen = quiet[np.linspace(0, len(quiet) - 1, trials).astype(int)] if len(quiet) else np.arange(trials)
    stretches = np.where(np.isnan(values[places]), expected, values[places])[chosen]
    pattern = np.eye(columns)[tried][:, None, None] * (-1.0) ** np.arange(trials)[:, None, None]

    extent = np.nanmax(values[usual], axis=0, initial=-np.inf) - np.nanmin(
        values[usual], axis=0, initial=np.inf
    )
    extent = np.maximum(extent, 4 * monitor.readings.scale[:columns])
    low, high = _LEAST_RANGES * extent, MOST_RANGES * extent
    low[monitor.readings.angles], high[monitor.readings.angles] = 1.0, 180.0
    low, high, smallest = low[tried], high[tried], np.full(len(tried), np.inf)
    for _ in range(_HALVINGS):
        size = np.sqrt(low) * np.sqrt(high)
        caught = in_alarm(stretches + pattern * size[:, None, None, None])[0].mean(axis=1) >= CAUGHT
        low[~caught], high[caught], smallest[caught] = size[~caught], size[caught], size[caught]
    shifts = np.full(columns, np.nan)
    shifts[tried] = smallest
    return shifts
