"""Running totals, such as a meter's register, to the use between readings.

The constants are heuristics, tried on real loads that were summed for good, by day and by month.
"""

import numpy as np

from faultbench.arrays import Floats

FEWEST_RISES = 12
MOST_STRAY_FALLS = 0.02  # for each rise: corrections, and meters that were exchanged
SLIGHT_FALL = 0.75  # a fall that leaves more of the total is no restart
_RISES_FOR_A_FALL = 4  # real loads at four readings a day often rise three times and fall once
_MODULI = np.sort([*10.0 ** np.arange(3, 13), 2.0**16, 2.0**31, 2.0**32])  # where dials and integers wrap
_NEARLY_FULL = 0.995
_STRIDE = 8  # noise that adds up is then sqrt(8) times as large, and other noise stays as it is


def is_counter(readings: Floats) -> bool:
    """Whether readings in time order only rise, but for falls to about one step above zero."""
    readings = readings[~np.isnan(readings)]
    readings = readings[np.diff(readings, prepend=np.nan) != 0]  # a machine may seldom run
    steps = np.diff(readings)
    rises, fallen_from, fallen_to = steps[steps > 0], readings[:-1][steps < 0], readings[1:][steps < 0]
    if len(rises) < max(FEWEST_RISES, _RISES_FOR_A_FALL * len(fallen_to)):
        return False
    strays = (fallen_to > 3 * np.quantile(rises, 0.9)) | (fallen_to > SLIGHT_FALL * fallen_from)
    return bool(np.median(readings) > 0 and strays.sum() <= MOST_STRAY_FALLS * len(rises))


def adds_up_a_flow(readings: Floats) -> bool:
    """Whether a counter rises in most rows, and as unevenly as a flow would make it.

    A temperature, a wear or a historian's line between two stored values may rise throughout as well. But
    it does so smoothly, or with noise and rounding that do not add up over several rows.
    """
    readings = readings[~np.isnan(readings)]
    steps = np.diff(readings)
    # A historian's lines give back their rise in falls that are no restart.
    given_back = -steps[(steps < 0) & (readings[1:] > readings[:-1] / 2)].sum()
    if len(readings) <= 2 * _STRIDE or given_back > 0.1 * steps[steps > 0].sum():
        return False
    strides = readings[_STRIDE:] - readings[:-_STRIDE]
    near, far = np.median(np.abs(np.diff(steps))), np.median(np.abs(strides[_STRIDE:] - strides[:-_STRIDE]))
    is_uneven = near > 1e-3 * np.median(steps) > 0 and len(np.unique(steps.round(9))) > 10
    return bool(is_uneven and far > 1.5 * near)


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
