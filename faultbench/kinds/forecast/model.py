"""A fitted forecast model, as model.zip holds it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.config.forecast import Unit
from faultbench.config.tariff import Tariff
from faultbench.evaluation.regression import Intervals
from faultbench.features.encoding import Target, Variable
from faultbench.features.scaling import Scaler
from faultbench.kinds.forecast.clock import Clock
from faultbench.kinds.forecast.features import Windows, windows_at
from faultbench.kinds.forecast.series import Series
from faultbench.kinds.regression.model import Predictor

_LEAD_BANDS = 4 * 8 ** np.arange(8)  # each has intervals of its own


@dataclass(frozen=True)
class Narx:
    """y(t) = f(calendar, known inputs, demand before the origin, y(t - 1), ..., y(t - lags))."""

    learner: str
    predictor: Predictor
    scaler: Scaler
    target: Target
    low: float  # predictions are held to this range, so that the loop cannot run away
    high: float

    def run(self, windows: Windows) -> Floats:
        """In closed loop: each prediction is fed back in place of the reading that is not there yet."""
        features, lags = windows.features(self.learner), windows.recent.shape[1]
        path = np.hstack([windows.recent, np.empty(windows.places.shape)])
        for lead in range(features.shape[1]):
            rows = self.scaler.apply(np.hstack([features[:, lead], path[:, lead : lead + lags]]))
            predicted = self.target.restored(self.predictor.predict(rows)[:, 0])
            path[:, lead + lags] = predicted.clip(self.low, self.high)
        return path[:, lags:]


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
class Committee:
    known: tuple[Variable, ...]
    lags: int
    members: tuple[Narx, ...]
    weights: tuple[float, ...]
    intervals: tuple[Intervals, ...]  # for each band of leads
    peak_factor: float

    def forecast(self, series: Series, origins: Ints, leads: int) -> Forecasts:
        windows = windows_at(series, self.known, origins, leads, self.lags)
        members = {member.learner: member.run(windows) for member in self.members}
        value = np.tensordot(self.weights, list(members.values()), axes=1)
        floor = min(member.low for member in self.members)
        lower, upper, expected = np.maximum(bounds(self.intervals, value), floor)
        return Forecasts(value, lower, upper, expected, upper * self.peak_factor, windows.last_week, members)


@dataclass(frozen=True)
class ForecastModel:
    clock: Clock
    horizon: int
    coverage: float
    committee: Committee
    unplanned: Committee | None  # does without the known inputs, for when no plan is given
    unit: Unit | None
    tariff: dict[str, Any] | None

    def history_for(self, committee: Committee) -> int:
        return self.clock.week + committee.lags

    def check(self) -> None:
        if not 1 <= self.horizon <= 10**7 or (self.committee.known and not self.unplanned):
            raise ValueError("the horizon or a part is missing")
        if self.tariff is not None and not (Tariff.model_validate(self.tariff) and self.unit):
            raise ValueError("the tariff has no unit")
        self.clock.following(0, 1, repeated=False)
        for committee in filter(None, (self.committee, self.unplanned)):
            if not 1 <= committee.lags <= 200:
                raise ValueError("the lags are out of range")
            length = self.history_for(committee)
            series = Series(
                self.clock, 0, np.arange(length), np.ones(length), np.ones((1, len(committee.known)))
            )
            if not np.isfinite(committee.forecast(series, np.array([length]), 2).upper).all():
                raise ValueError("the model gives no forecast")


def lead_bands(leads: int) -> Ints:
    return np.searchsorted(_LEAD_BANDS, np.arange(leads), side="right")


def bounds(intervals: tuple[Intervals, ...], value: Floats) -> Floats:
    """As `Intervals.around`, for origins x leads."""
    found = np.empty((3, *value.shape))
    band_of = np.minimum(lead_bands(value.shape[1]), len(intervals) - 1)
    for band, of_band in enumerate(intervals):
        found[:, :, band_of == band] = of_band.around(value[:, band_of == band])
    return found
