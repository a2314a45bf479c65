"""A fitted forecast model, as model.zip holds it: an ensemble, its conformal intervals and its peaks."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.config.forecast import Unit
from faultbench.config.tariff import Tariff
from faultbench.evaluation.regression import Intervals
from faultbench.features.encoding import Variable
from faultbench.kinds.forecast.clock import Clock
from faultbench.kinds.forecast.direct import Direct
from faultbench.kinds.forecast.meter import Expected
from faultbench.kinds.forecast.narx import Narx, windows_at
from faultbench.kinds.forecast.series import Series

_LEAD_BANDS = 4 * 8 ** np.arange(8)  # each has weights and intervals of its own
# Heuristics: on 15 series, they raise the coverage of 90% intervals from 86% to 90%.
_BLOCKS = 4
_TAIL_SHARES = (1.0, 0.9, 0.8, 0.7, 0.6)


@dataclass(frozen=True)
class Forecasts:
    """Origins x leads."""

    value: Floats
    lower: Floats
    upper: Floats
    expected: Floats  # `value` aims at the median, and medians do not add up to a total; these do
    peak: Floats  # its largest value over a month is the peak to expect
    last_week: Floats
    members: dict[str, Floats]


@dataclass(frozen=True)
class Ensemble:
    """A weighted mean of forecasters, with conformal intervals."""

    known: tuple[Variable, ...]
    lags: int
    members: tuple[Narx | Direct, ...]
    weights: Floats  # bands of leads x members
    intervals: tuple[Intervals, ...]  # for each band
    peak_factor: float

    def forecast(self, series: Series, origins: Ints, leads: int) -> Forecasts:
        windows = windows_at(series, self.known, origins, leads, self.lags)
        members = {member.learner: member.run(windows) for member in self.members}
        value = blended(self.weights, np.array(list(members.values())))
        floor = min(member.low for member in self.members)
        lower, upper, expected = np.maximum(bounds(self.intervals, value), floor)
        return Forecasts(value, lower, upper, expected, upper * self.peak_factor, windows.last_week, members)


@dataclass(frozen=True)
class ForecastModel:
    clock: Clock
    horizon: int
    coverage: float
    ensemble: Ensemble
    unplanned: Ensemble | None  # does without the known inputs, for when no plan is given
    unit: Unit | None
    tariff: dict[str, Any] | None
    meter: Expected
    learnt_until: int | None = None  # the first slot after the training readings

    def history_for(self, ensemble: Ensemble) -> int:
        return self.clock.week + ensemble.lags

    def check(self) -> None:
        if not 1 <= self.horizon <= 10**7 or (self.ensemble.known and not self.unplanned):
            raise ValueError("the horizon or a part is missing")
        if self.tariff is not None and not (Tariff.model_validate(self.tariff) and self.unit):
            raise ValueError("the tariff has no unit")
        self.clock.following(0, 1, repeated=False)
        for ensemble in filter(None, (self.ensemble, self.unplanned)):
            if not 1 <= ensemble.lags <= 200:
                raise ValueError("the lags are out of range")
            length = self.history_for(ensemble)
            series = Series(
                self.clock, 0, np.arange(length), np.ones(length), np.ones((1, len(ensemble.known)))
            )
            if not np.isfinite(ensemble.forecast(series, np.array([length]), 2).upper).all():
                raise ValueError("the model gives no forecast")


def lead_bands(leads: int) -> Ints:
    """The band of each lead: the first 4, up to 32, up to 256, and so on."""
    return np.searchsorted(_LEAD_BANDS, np.arange(leads), side="right")


def blended(weights: Floats, outputs: Floats) -> Floats:
    """Origins x leads, from bands x members and members x origins x leads."""
    return np.einsum("lm,mol->ol", weights.take(lead_bands(outputs.shape[2]), axis=0, mode="clip"), outputs)


def bounds(intervals: tuple[Intervals, ...], value: Floats) -> Floats:
    """The lower bound, upper bound and mean for `value`: 3 x origins x leads."""
    found = np.empty((3, *value.shape))
    band_of = np.minimum(lead_bands(value.shape[1]), len(intervals) - 1)
    for band, of_band in enumerate(intervals):
        found[:, :, band_of == band] = of_band.around(value[:, band_of == band])
    return found


def conformal_intervals(value: Floats, actual: Floats, coverage: float) -> tuple[Intervals, ...]:
    """Split conformal intervals for each band of leads (Lei et al., JASA 113, 2018), from unseen weeks.

    Arrays are origins x leads, in time order, with NaN where there is no reading. Errors come in spells, so
    quantiles of a few weeks cover less than they claim in other weeks. The level is raised until each block
    of the weeks is covered, on average, by the quantiles of the rest.
    """
    block_of = np.arange(len(value)) * _BLOCKS // len(value)
    blocks = [block_of == block for block in np.unique(block_of)]
    for share in _TAIL_SHARES:
        level, inside = 1 - (1 - coverage) * share, 0
        for own in blocks if len(blocks) > 1 else ():
            lower, upper, _ = bounds(_conformal(value[~own], actual[~own], level), value[own])
            inside += np.sum((lower <= actual[own]) & (actual[own] <= upper))
        if inside >= coverage * np.sum(~np.isnan(actual)):
            break
    return _conformal(value, actual, level)


def peak_factor(upper: Floats, actual: Floats, places: Ints, week: int) -> float:
    """sum(max actual) / sum(max upper) over spans of four weeks; arrays are origins x leads.

    A forecast is smooth, so its own peak would be too low.
    """
    span = int(np.ptp(places)) + 1
    month = (places - places.min()) * max(span // (4 * week), 1) // span
    # The forecasts overlap; every so-manyth of them covers the weeks once, as in use.
    layers = max(places.size // span, 1)
    group = (month * layers + np.arange(len(places))[:, None] % layers)[~np.isnan(actual)]
    pairs = np.column_stack([actual.ravel(), upper.ravel()])[~np.isnan(actual).ravel()]
    reached, bound = np.sum([pairs[group == one].max(axis=0) for one in np.unique(group)], axis=0)
    return float(reached / bound) if min(reached, bound) > 0 else 1.0


def _conformal(value: Floats, actual: Floats, level: float) -> tuple[Intervals, ...]:
    scored, band_of = ~np.isnan(actual), lead_bands(value.shape[1])
    in_bands = (scored & (band_of == band) for band in range(band_of.max() + 1))
    usable = (rows if rows.any() else scored for rows in in_bands)
    return tuple(Intervals.fit(value[rows], actual[rows], level) for rows in usable)
