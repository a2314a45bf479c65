"""NARX: a regressor on the calendar, known inputs and lagged demand, run in closed loop.

Demand is read only before the origin, the first place that is predicted. Source: Billings, Nonlinear System
Identification (2013); it is the recursive strategy of Ben Taieb et al., Expert Syst. Appl. 39 (2012).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.features.encoding import Target, Variable, encoded
from faultbench.features.scaling import Scaler
from faultbench.kinds.forecast.clock import seconds_of_day
from faultbench.kinds.forecast.series import Series, trailing_mean
from faultbench.kinds.regression.model import Predictor

_WEEKS, _DAYS = 4, 21  # that tell what is usual for a time
_INPUT_LAGS = 2
_HARMONICS = 3


class Design(NamedTuple):
    """How a learner serves as a NARX member. The sizes are heuristics, tried on a steel plant's meter."""

    smooth: bool  # it fits curves, so it needs the calendar as Fourier terms, and differences spelt out
    most_rows: int
    closed_loop_rounds: int = 0  # fits on its own output, which a flexible learner would overfit


DESIGNS = {"trees": Design(False, 45_000), "mlp": Design(True, 20_000), "linear": Design(True, 20_000, 2)}


@dataclass(frozen=True)
class Windows:
    """Forecasts to make. From `places` on, arrays are origins x leads, with a last axis for features."""

    series: Series
    inputs: Floats  # places x encoded known inputs
    places: Ints
    last_week: Floats  # the latest reading for the same time of the week
    usual: Floats
    recent: Floats  # origins x lags, oldest first
    for_trees: Floats
    for_curves: Floats

    def features(self, learner: str) -> Floats:
        return self.for_curves if DESIGNS[learner].smooth else self.for_trees

    def rows(self, learner: str, fed_back: Floats, cells: Ints) -> Floats:
        """To train on. `cells` count along origins x leads, and `fed_back` stands for the predictions."""
        leads, lags = self.places.shape[1], self.recent.shape[1]
        path = np.hstack([self.recent, fed_back]).ravel()
        lagged = path[cells + cells // leads * lags + np.arange(lags)[:, None]]
        features = np.moveaxis(self.features(learner), -1, 0).reshape(-1, self.places.size)
        return np.vstack([features if len(cells) == self.places.size else features[:, cells], lagged]).T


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
        """Origins x leads. Each prediction is fed back in place of the reading that is not there yet."""
        features, lags = windows.features(self.learner), windows.recent.shape[1]
        path = np.hstack([windows.recent, np.empty(windows.places.shape)])
        for lead in range(features.shape[1]):
            rows = self.scaler.transform(np.hstack([features[:, lead], path[:, lead : lead + lags]]))
            predicted = self.target.restored(self.predictor.predict(rows)[:, 0])
            path[:, lead + lags] = predicted.clip(self.low, self.high)
        return path[:, lags:]


def windows_at(series: Series, known: Sequence[Variable], origins: Ints, leads: int, lags: int) -> Windows:
    """The inputs of `leads` steps from each origin.

    Every origin must have a week and `lags` places before it, and none may lie past the series' end.
    """
    clock, past = series.clock, series.filled
    origin, lead = origins[:, None], np.arange(leads)
    places = origin + lead
    same_weekday = _same_time_before(places, lead, clock.week, _WEEKS)
    weeks, days = _at(past, same_weekday), _at(past, _same_time_before(places, lead, clock.day, _DAYS))
    usual, usual_mean = _median(weeks), _mean(weeks)
    hour = max(round(1 / clock.hours), 1)
    last_hour, last_day = (trailing_mean(past, span)[origin - 1] for span in (hour, clock.day))
    shared = [usual, _median(days), last_hour, last_day]

    starts = series.starts(places)
    seconds, weekday = seconds_of_day(starts), clock.weekdays(starts)
    trees = [*shared, seconds, weekday, seconds % 3600, lead, past[origin - 1]]
    angles = 2 * np.pi * seconds_of_day(series.starts(np.arange(clock.day))) / (clock.day * clock.step)
    of_day = places % clock.day
    orders = range(1, min(_HARMONICS, clock.day // 2) + 1)
    waves = [wave(order * angles).round(12)[of_day] for order in orders for wave in (np.sin, np.cos)]
    curves = [*shared, usual_mean, weeks[0], days[0], np.log1p(lead), *waves]
    curves += [weekday == day for day in range(7)] + [wave * (weekday >= 5) for wave in waves[:2]]
    # Fed-back demand says how unusual the moment is only beside what is usual for it.
    curves += [_mean(_at(past, _same_time_before(places - 1, np.maximum(lead - 1, 0), clock.week, _WEEKS)))]

    inputs = encoded(known, series.held_inputs(max(int(places.max()) + 1, len(series))))
    for at, column in enumerate(inputs.T):
        planned = [column[np.maximum(places - lag, 0)] for lag in range(_INPUT_LAGS + 1)]
        earlier = inputs[series.sources, at]  # what went with the readings that fill the gaps
        before = [
            _mean(_at(earlier, same_weekday)),
            trailing_mean(np.nan_to_num(earlier), clock.day)[origin - 1],
        ]
        trees += [*planned, planned[0] - before[0]]
        curves += [*planned, *before]
    recent = past[origin - np.arange(lags, 0, -1)]
    return Windows(series, inputs, places, weeks[0], usual, recent, _stacked(trees), _stacked(curves))


def _same_time_before(places: Ints, lead: Ints, period: int, count: int) -> Ints:
    """The latest `count` places that are whole periods back, and before the origin."""
    return places - period * (lead // period + 1 + np.arange(count)[:, None, None])


def _at(values: Floats, places: Ints) -> Floats:
    """NaN before the first place."""
    return np.append(np.nan, values).take(places + 1, mode="clip")


def _mean(values: Floats) -> Floats:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / np.sum(~np.isnan(values), axis=0)


def _median(values: Floats) -> Floats:
    """Over the first axis; several times faster than np.nanmedian."""
    ordered, count = np.sort(values, axis=0), np.sum(~np.isnan(values), axis=0)
    return np.take_along_axis(ordered, np.stack([(count - 1) // 2, count // 2]), axis=0).mean(axis=0)


def _stacked(columns: list[np.ndarray]) -> Floats:
    # Each feature stays in one piece of memory, which is several times faster to write.
    return np.moveaxis(np.array(np.broadcast_arrays(*columns), float), 0, -1)
