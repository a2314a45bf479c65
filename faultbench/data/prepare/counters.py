"""Running totals, such as a meter's register, to the use between readings.

The constants are heuristics, tried on real loads that were summed for good, by day and by month.
"""

import numpy as np

from faultbench.arrays import Floats

_LEAST_RISING = 0.05  # of the steps: a setpoint that is raised now and then is no total
_RISES_FOR_A_FALL = 2.9  # four readings a day, and a restart at midnight
_MOST_STRAY_FALLS = 0.02  # for each rise: corrections, and meters that were exchanged
_MODULI = np.sort([*10.0 ** np.arange(3, 13), 2.0**16, 2.0**31, 2.0**32])  # where dials and integers wrap
_NEARLY_FULL = 0.995


def is_counter(readings: Floats, least_rises: int = 20) -> bool:
    """Whether readings in time order only rise, but for falls to about one step above zero."""
    readings = readings[~np.isnan(readings)]
    steps = np.diff(readings)
    rises, fallen_to = steps[steps > 0], readings[1:][steps < 0]
    if len(rises) < max(least_rises, _LEAST_RISING * len(steps), _RISES_FOR_A_FALL * len(fallen_to)):
        return False
    fallen_from = readings[:-1][steps < 0]
    strays = (fallen_to > 3 * np.quantile(rises, 0.9)) | (fallen_to > 0.75 * fallen_from)
    return bool(np.median(readings) > 0 and strays.sum() <= _MOST_STRAY_FALLS * len(rises))


def increments(readings: Floats) -> Floats:
    """use[i] = r[i] - r[j], where j is the last reading before i; NaN where that is unknown.

    After a fall to under half, the register has restarted and the use is r[i], plus what was left to the
    modulus if it was nearly full. A smaller fall, a restart that reads 0, and a return from 0 to the old
    total tell nothing. A result depends on the two readings before it, and on none after it.
    """
    present = np.flatnonzero(~np.isnan(readings))
    now = readings[present]
    padded = np.concatenate([[np.nan, np.nan], now])
    last, before_last = padded[1:-1], padded[:-2]
    modulus = _MODULI[np.searchsorted(_MODULI, last).clip(max=len(_MODULI) - 1)]
    left = np.where(last >= _NEARLY_FULL * modulus, np.maximum(modulus - last, 0), 0)
    after_fall = np.where((now > 0) & (now < last / 2), now + left, np.nan)
    returned = (last <= 0) & (before_last > 0) & (now >= before_last)
    use = np.full(len(readings), np.nan)
    use[present] = np.where(returned, np.nan, np.where(now >= last, now - last, after_fall))
    return use
