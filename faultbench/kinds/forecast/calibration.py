"""What is learnt from forecasts of weeks that the fit had not seen: intervals and peaks.

Arrays are origins x leads, with the origins in time order and NaN where there is no reading.
"""

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.evaluation.regression import Intervals
from faultbench.kinds.forecast.model import bounds, lead_bands

_BLOCKS = 4
_TAIL_SHARES = (1.0, 0.9, 0.8, 0.7, 0.6)


def lead_intervals(value: Floats, actual: Floats, coverage: float) -> tuple[Intervals, ...]:
    """Errors come in spells, so quantiles of a few weeks cover less than they claim in other weeks.

    The level is raised until each block of the weeks is covered, on average, by the quantiles of the rest.
    """
    block_of = np.arange(len(value)) * _BLOCKS // len(value)
    blocks = [block_of == block for block in np.unique(block_of)]
    for share in _TAIL_SHARES:
        level, inside = 1 - (1 - coverage) * share, 0
        for own in blocks if len(blocks) > 1 else ():
            lower, upper, _ = bounds(_fitted(value[~own], actual[~own], level), value[own])
            inside += np.sum((lower <= actual[own]) & (actual[own] <= upper))
        if inside >= coverage * np.sum(~np.isnan(actual)):
            break
    return _fitted(value, actual, level)


def peak_factor(upper: Floats, actual: Floats, places: Ints, week: int) -> float:
    """A month's peak over its highest upper bound. A forecast is smooth, so its own peak would be too low."""
    span = int(np.ptp(places)) + 1
    month = (places - places.min()) * max(span // (4 * week), 1) // span
    # The forecasts overlap; every so-manyth of them covers the weeks once, as in use.
    layers = max(places.size // span, 1)
    group = (month * layers + np.arange(len(places))[:, None] % layers)[~np.isnan(actual)]
    pairs = np.column_stack([actual.ravel(), upper.ravel()])[~np.isnan(actual).ravel()]
    reached, bound = np.sum([pairs[group == one].max(axis=0) for one in np.unique(group)], axis=0)
    return float(reached / bound) if min(reached, bound) > 0 else 1.0


def _fitted(value: Floats, actual: Floats, level: float) -> tuple[Intervals, ...]:
    scored, band_of = ~np.isnan(actual), lead_bands(value.shape[1])
    in_bands = (scored & (band_of == band) for band in range(band_of.max() + 1))
    usable = (rows if rows.any() else scored for rows in in_bands)
    return tuple(Intervals.fit(value[rows], actual[rows], level) for rows in usable)
