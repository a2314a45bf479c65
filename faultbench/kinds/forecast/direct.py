"""The direct multi-step forecaster: each lead is predicted from the origin, and nothing is fed back.

    y(t) = usual(t) + b_lead . x(t) + s_lead trees(z(t))

usual(t) is the mean at that time on the last five days of its type (working day, Saturday, or Sunday and
holiday). x holds differences between now and such similar days, so it has no level and follows a changed one.
Source: the direct strategy of Ben Taieb et al., Expert Syst. Appl. 39 (2012), on similar-day regressors as in
Hong and Fan, Int. J. Forecast. 32 (2016). The constants are heuristics, tried on 16 series of power, water
and passengers at steps from 15 minutes to a day.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import gcd
from typing import NamedTuple, Self

import numpy as np

from faultbench.arrays import Floats, Ints
from faultbench.kinds.forecast.clock import SUNDAY, Clock, seconds_of_day
from faultbench.kinds.forecast.narx import Windows
from faultbench.kinds.forecast.series import Series, trailing_mean
from faultbench.models.exported.trees import Trees

NAME = "direct"

_LEAD_EXPONENT = -0.4  # short leads are drawn more often, as their coefficients change fastest
_ROUTINE_SHARE, _MOST_REPEATS = 0.7, 2  # see `drawn_cells`
_BANDS = 4 ** np.arange(12)  # of leads: 1, 2 to 4, 5 to 16, and so on
_RIDGE = 50.0  # in readings, times the share of the variance that is left unexplained
_REWEIGHTINGS = 2
_KNOTS = (0.25, 0.5, 0.75, 0.92)  # quantiles of an input; cooling load bends late
_LAGGED_INPUTS, _CURVED_INPUTS = 3, 2  # the others get one term each
_YEARLY_DAYS = 400  # with fewer, the day of the year would only number the rows
_BLOCK = 2**13  # cells


class _SimilarDays:
    """For cells at `places`, forecast `leads` ahead: means over earlier days, all before the origin."""

    def __init__(self, series: Series, places: Ints, leads: Ints) -> None:
        self._period = series.clock.day
        dates = series.starts(places).astype("datetime64[D]")
        day = np.timedelta64(1, "D")
        first = series.starts(np.array(0)).astype("datetime64[D]") - day
        calendar = np.arange(first, dates.max() + 2 * day, day)
        self.day, self.holidays = (dates - first).astype(int), series.clock.is_holiday(calendar)
        self.weekdays = series.clock.weekdays(calendar)
        self._nearest = leads // self._period + 1
        days = self._nearest + np.arange(7)[:, None]
        weekday, day_type = self._alike(self.weekdays, 4), self._alike(np.maximum(self.weekdays, 4), 5)
        self._days_back = {
            "usual": day_type,
            "yesterday": days[:1],
            "weekdays": weekday,
            "last week": weekday[:1],
            "last of its type": day_type[:1],
            "two days ago": days[1:2],
            "seven days": days,
        }

    def means(self, signals: Floats, places: Ints, count: int) -> Floats:
        """Of places x signals, over the first `count` sets of days: count x signals x cells."""
        found = np.zeros((count, len(places), signals.shape[1]))
        for total, days_back in zip(found, self._days_back.values(), strict=False):
            earlier = places - days_back * self._period
            # A short history may hold no such day, and then the nearest day stands in.
            earlier[0] = np.where(earlier[0] < 0, (places - self._nearest * self._period).clip(0), earlier[0])
            for one, weight in zip(earlier, (earlier >= 0) / (earlier >= 0).sum(axis=0), strict=True):
                total += weight[:, None] * signals.take(one, axis=0, mode="clip")
        return found.transpose(0, 2, 1)

    def _alike(self, classes: Ints, count: int) -> Ints:
        """How many days back the latest `count` days of the cell's class are; huge where there is none."""
        span = len(classes)
        keys = np.sort(classes * span + np.arange(span))
        own = classes[self.day] * span + self.day
        at = np.searchsorted(keys, own - self._nearest, side="right") - 1 - np.arange(count)[:, None]
        return np.where(
            (at >= 0) & (keys[at.clip(0)] // span == classes[self.day]), own - keys[at.clip(0)], span
        )


class _Cells(NamedTuple):
    """Features are columns x cells."""

    band: Ints
    profiles: Floats  # demand at the cell's time on each set of similar days; the usual one first
    differences: Floats
    daily: int  # so many of the first differences have coefficients that follow the time of day
    calendar: Floats
    angle: Floats  # of the time of day
    for_trees: Floats


@dataclass(frozen=True)
class Terms:
    """What training chose about the features."""

    fill: Floats  # for each encoded input, what stands for it before its first value
    lagged: Ints  # the inputs that tell most
    knots: Floats  # for the first of those: where the response may bend
    yearly: bool

    @classmethod
    def fit(cls, series: Series, inputs: Floats, places: Ints) -> Self:
        """Inputs are ranked by how well a parabola in them explains departures from the usual demand."""
        fill = np.nansum(inputs[places], axis=0) / np.maximum(np.sum(~np.isnan(inputs[places]), axis=0), 1)
        centred = np.nan_to_num(inputs[: len(series)] - fill)
        signals = np.column_stack([series.filled, centred, centred**2])
        [usual] = _SimilarDays(series, places, np.zeros_like(places)).means(signals, places, 1)
        changes = signals[places].T - usual
        changes /= np.linalg.norm(changes, axis=1, keepdims=True) + 1e-300
        lagged = np.argsort(-np.hypot(*(changes[1:] @ changes[0]).reshape(2, -1)))[:_LAGGED_INPUTS]
        curved = [at for at in lagged if len(np.unique(centred[places, at])) > 10][:_CURVED_INPUTS]
        lagged = np.array([*curved, *(at for at in lagged if at not in curved)], np.int64)
        knots = np.quantile(centred[places][:, curved], _KNOTS, axis=0).T if curved else np.empty((0, 0))
        return cls(fill, lagged, knots, len(series) > _YEARLY_DAYS * series.clock.day)

    def cells(self, series: Series, inputs: Floats) -> Callable[[Ints, Ints], _Cells]:
        """A function of places and their leads. `inputs` is places x encoded inputs, up to the last place."""
        day, demand = series.clock.day, series.filled[:, None]
        spans = (max(day // 8, 2), max(day, 3))  # three hours and a day
        levels = np.hstack(
            [demand, np.vstack([demand[:1], demand[:-1]]), *(trailing_mean(demand, span) for span in spans)]
        )
        smoothed = trailing_mean(demand, 3)
        inputs = np.nan_to_num(inputs - self.fill)
        hinges = [
            np.maximum(inputs[:, [at]] - knots, 0) for at, knots in zip(self.lagged, self.knots, strict=False)
        ]
        main = np.hstack([inputs[:, self.lagged], *hinges])
        rich = np.hstack([main, *(trailing_mean(main, span) for span in spans)])
        plain = np.delete(inputs, self.lagged, axis=1)
        # A gap's demand is another place's, and so must its inputs be.
        past_rich, past_plain = rich[series.sources], plain[series.sources]
        own = (np.arange(3)[:, None] * main.shape[1] + np.arange(len(self.lagged))).ravel()  # not hinges

        def at(places: Ints, leads: Ints) -> _Cells:
            similar, last = _SimilarDays(series, places, leads), places - leads - 1
            profiles = similar.means(demand, places, 7)[:, 0]
            # The mean of three readings around the cell's time, unless the third is not in yet.
            [[around]] = similar.means(smoothed, places + ((leads + 1) % day > 0), 1)
            unusual = levels[last].T - similar.means(levels, last, 4)
            latest = demand[last, 0] - similar.means(demand, last, 7)[4:, 0]
            now = rich[places].T
            planned = now - similar.means(past_rich, places, 3)
            [lately] = past_rich[last].T - similar.means(past_rich, last, 1)
            [others] = plain[places].T - similar.means(past_plain, places, 1)
            before = [inputs[places - lag][:, self.lagged].T for lag in (1, 2)]
            differences = [
                np.vstack([profiles[1:], around, levels[last][:, [0, 3]].T]) - profiles[0],
                *unusual,
                latest,
                planned[0],
            ]
            daily = sum(map(len, differences))
            differences += [
                planned[1],
                planned[2, own],
                lately,
                others,
                *(now[: len(self.lagged)] - earlier for earlier in before),
            ]
            starts, weekday = series.starts(places), similar.weekdays[similar.day]
            time_of_day = seconds_of_day(starts) // series.clock.step
            holidays = similar.holidays[similar.day + np.array([[-1], [0], [1]])]
            of_year = (starts.astype("datetime64[D]") - starts.astype("datetime64[Y]")).astype(int)
            for_trees = [
                [leads, time_of_day, (time_of_day - leads) % day, weekday, of_year * self.yearly],
                holidays,
                levels[last][:, [0, 3]].T,
                *unusual[:3, [0, 3]],
                unusual[:2, 2],
                now[own],
                *planned[:2, own],
                *before,
            ]
            return _Cells(
                np.searchsorted(_BANDS, leads, side="right"),
                profiles,
                np.vstack(differences),
                daily,
                np.vstack([weekday == np.arange(SUNDAY + 1)[:, None], holidays]).astype(float),
                2 * np.pi * time_of_day / day,
                np.vstack(for_trees),
            )

        return at


@dataclass(frozen=True)
class Direct:
    terms: Terms
    scale: Floats  # of each difference
    coefficients: Floats  # bands of leads x columns
    spreads: Floats  # the linear part's mean absolute error in each band
    trees: Trees
    low: float  # predictions are held to this range
    high: float
    learner: str = NAME

    @classmethod
    def fit(
        cls,
        series: Series,
        inputs: Floats,
        places: Ints,
        leads: Ints,
        boost: Callable[[Floats, Floats, float], Trees],
    ) -> Self:
        """Learn these pairs of place and lead. `boost` takes rows, a target, and a reading's copies."""
        terms = Terms.fit(series, inputs, np.unique(places))
        cells = terms.cells(series, inputs)(places, leads)
        scale = np.sqrt(np.mean(cells.differences**2, axis=1))
        scale[scale <= 1e-9 * np.abs(cells.differences).max(axis=1, initial=1e-3)] = np.inf
        actual, linear = series.demand[places], cells.profiles[0].copy()
        coefficients, spreads = [], []
        for band in range(cells.band.max() + 1):
            rows = np.flatnonzero(cells.band == band)
            design = _design(cells, rows, scale, series.clock.day)
            copies = len(rows) / max(len(np.unique(places[rows])), 1)
            coefficients.append(_robust_ridge(design, actual[rows] - linear[rows], _RIDGE * max(copies, 1)))
            linear[rows] += coefficients[-1] @ design
            spreads.append(np.abs(actual - linear)[rows].sum() / max(len(rows), 1))
        left = (actual - linear) / (np.array(spreads)[cells.band] + 1e-300)
        trees = boost(_tree_rows(cells, linear), left, len(places) / len(np.unique(places)))
        return cls(terms, scale, np.array(coefficients), np.array(spreads), trees, *series.bounds)

    def run(self, windows: Windows) -> Floats:
        """Origins x leads."""
        cells_at = self.terms.cells(windows.series, windows.inputs)

        def predict(block: Ints) -> Floats:
            cells = cells_at(*block.T)
            bands, linear = cells.band.clip(max=len(self.spreads) - 1), cells.profiles[0].copy()
            for band in np.unique(bands):
                rows = np.flatnonzero(bands == band)
                linear[rows] += self.coefficients[band] @ _design(
                    cells, rows, self.scale, windows.series.clock.day
                )
            return linear + self.spreads[bands] * self.trees.predict(_tree_rows(cells, linear))[:, 0]

        places = windows.places
        pairs = np.column_stack([places.ravel(), (places - places[:, :1]).ravel()])
        found = np.concatenate([predict(pairs[at : at + _BLOCK]) for at in range(0, len(pairs), _BLOCK)])
        return found.reshape(places.shape).clip(self.low, self.high)


def drawn_cells(places: Ints, count: int, horizon: int, end: int, clock: Clock) -> tuple[Ints, Ints]:
    """Places, each about equally often, and for each a lead that leaves a week before its origin.

    Forecasts are mostly asked for at the time of day when the export ends, which is the place `end`, and
    every horizon after it. So most origins are at such times, and the others anywhere.
    """
    rng, stride = np.random.default_rng(0), gcd(horizon, clock.day)
    chances = np.arange(1, horizon + 1) ** _LEAD_EXPONENT
    places = np.sort(np.resize(rng.permutation(places), count))
    leads = rng.choice(horizon, count, p=chances / chances.sum())
    routine = leads // stride * stride + (places - end) % stride
    # A short series has too few such origins to fill its share without repeating them.
    most = len(np.unique(places)) * (horizon // stride) * _MOST_REPEATS / count
    leads = np.where(rng.random(count) < min(_ROUTINE_SHARE, most), routine, leads)
    return places, leads % (places - clock.week + 1)


def _design(cells: _Cells, rows: Ints, scale: Floats, day: int) -> Floats:
    """Columns x rows."""
    scaled, angle = cells.differences[:, rows] / scale[:, None], cells.angle[rows]
    waves = [scaled[: cells.daily] * (0.5 * wave(angle)) for wave in (np.sin, np.cos)] if day > 2 else []
    return np.vstack([scaled, 0.5 * cells.calendar[:, rows], *waves])


def _tree_rows(cells: _Cells, linear: Floats) -> Floats:
    return np.vstack([cells.for_trees, linear, cells.profiles - linear]).T


def _robust_ridge(design: Floats, target: Floats, ridge: float) -> Floats:
    """Huber's regression by reweighted least squares, with a penalty that fades as the fit gets exact."""
    gram, identity = design @ design.T, np.eye(len(design))
    errors = target - np.linalg.solve(gram + ridge * identity, design @ target) @ design
    if not errors.any():
        return np.zeros(len(design))
    penalty = ridge * max(np.sum(errors**2) / np.sum(target**2), 1e-6) * identity
    for _ in range(_REWEIGHTINGS):
        weights = 1 / np.maximum(np.abs(errors) / np.abs(errors).mean(), 0.5)
        roots = np.sqrt(weights / weights.mean())
        weighted = design * roots
        coefficients = np.linalg.solve(weighted @ weighted.T + penalty, weighted @ (roots * target))
        errors = target - coefficients @ design
    return coefficients
