"""Fit the forecasters on the series that is given, and on nothing after it."""

import time
from dataclasses import dataclass, replace
from itertools import pairwise
from math import ceil

import numpy as np

from faultbench import progress
from faultbench.arrays import Floats, Ints, even_sample
from faultbench.config.forecast import ForecastConfig, Forecaster
from faultbench.features.encoding import Target, Variable
from faultbench.features.scaling import Scaler
from faultbench.kinds.forecast.direct import NAME as DIRECT
from faultbench.kinds.forecast.direct import Direct, drawn_cells
from faultbench.kinds.forecast.model import (
    Ensemble,
    Forecasts,
    blended,
    bounds,
    conformal_intervals,
    lead_bands,
    peak_factor,
)
from faultbench.kinds.forecast.narx import DESIGNS, Narx, Windows, windows_at
from faultbench.kinds.forecast.series import Series
from faultbench.models.blending import least_absolute_weights
from faultbench.models.exported.trees import Trees
from faultbench.models.regressors import Recipe, fit

_CELLS = 45_000  # pairs of origin and lead that a member learns from
_MOST_COPIES = 10  # of one reading among them; more would only take longer
_FREE_INPUTS = 5  # with more known columns there are fewer cells, down to half, which bounds time and memory
_FEWEST_ORIGINS = 30
_BOOSTING = {"loss": "absolute_error", "bins": 100}  # a bin for each quarter of an hour
_MLP_RIDGE, _MLP_STEPS, _LINEAR_RIDGE = 10.0, 100, 0.03
_PRIOR_SHARE = 0.4  # 0.3 to 0.5 did alike on the series that direct.py names
_LEAST_CALIBRATION_WEEKS, _MOST_CALIBRATION_WEEKS = 2, 8


@dataclass(frozen=True)
class Trained:
    ensemble: Ensemble
    seconds: float


def train(series: Series, known: tuple[Variable, ...], config: ForecastConfig) -> Trained:
    """Stacking (Breiman, Machine Learning 24, 1996): w = argmin |sum_m w_m f_m - y|, w >= 0, sum w = 1.

    Fits that each lack one stretch give the errors there, which set the weights and the conformal intervals.
    The members are then fitted on everything.
    """
    began, horizon = time.perf_counter(), config.horizon
    stretches, trials = _calibration_stretches(series, config), []
    for done, stretch in enumerate(stretches, 1):
        members = _fit_members(series, known, config, stretch)
        origins = _origins(series, stretch, horizon, _cells(series, known))
        windows = windows_at(series, known, origins, horizon, config.model.lags)
        trials.append((windows.places, [member.run(windows) for member in members]))
        progress.report(done / (len(stretches) + 1))
    places, outputs = np.vstack([p for p, _ in trials]), np.concatenate([o for _, o in trials], axis=1)
    actual = series.demand[places]
    band_of, scored = lead_bands(horizon), ~np.isnan(actual)
    bands = (scored & (band_of == band) for band in range(band_of[-1] + 1))
    weights = np.array([_weights((outputs - actual)[:, cells if cells.any() else scored]) for cells in bands])
    value = blended(weights, outputs)
    # A history too short to calibrate on has shown only some of its errors.
    shortfall = _LEAST_CALIBRATION_WEEKS * series.clock.week / sum(map(len, stretches))
    widening = max(shortfall, 1) ** 0.5
    intervals = tuple(
        replace(band, below=widening * band.below, above=widening * band.above)
        for band in conformal_intervals(value, actual, config.interval)
    )
    factor = peak_factor(bounds(intervals, value)[1], actual, places, series.clock.week)
    members = _fit_members(series, known, config, range(0))
    ensemble = Ensemble(known, config.model.lags, members, weights, intervals, factor)
    return Trained(ensemble, time.perf_counter() - began)


def hold_out(series: Series, known: tuple[Variable, ...], config: ForecastConfig, origins: Ints) -> Forecasts:
    """One fold of rolling-origin validation: fit before the first origin, and forecast from each."""
    ensemble = train(series.before(origins[0]), known, config).ensemble
    return ensemble.forecast(series, origins, config.horizon)


def readings_needed(series: Series, config: ForecastConfig) -> int:
    """A week to look back on, and as much again or more to learn from and to size the intervals."""
    return series.clock.week + config.model.lags + max(series.clock.week, 4 * config.horizon, 28)


def _weights(errors: Floats) -> Floats:
    """For members x cells. A few weeks give noisy weights, so they are shrunk toward the first member.

    That is the one that does best on most series. Its share fades where the weeks speak against it.
    """
    weights = least_absolute_weights(errors)
    share = _PRIOR_SHARE * min(np.abs(weights @ errors).sum() / (np.abs(errors[0]).sum() + 1e-300), 1) ** 2
    return (1 - share) * weights + share * (np.arange(len(weights)) == 0)


def _calibration_stretches(series: Series, config: ForecastConfig) -> list[range]:
    """The last weeks. A few days would miss most kinds of day, so earlier stretches are then added.

    They are counted in readings, so that a long gap cannot leave a stretch, or the rest, empty.
    """
    week = series.clock.week
    usable = series.places[series.places >= week + config.model.lags]
    count = max(min(len(usable) // 4, _MOST_CALIBRATION_WEEKS * week), 2 * config.horizon)
    count = min(count, len(usable) // 2)
    stretches = min(ceil(_LEAST_CALIBRATION_WEEKS * week / count), len(usable) // count)
    edges = [*usable[-count * np.arange(stretches, 0, -1)].tolist(), len(series)]
    return [range(start, stop) for start, stop in pairwise(edges)]


def _cells(series: Series, known: tuple[Variable, ...]) -> int:
    share = _FREE_INPUTS / np.clip(sum(variable.width for variable in known), _FREE_INPUTS, 2 * _FREE_INPUTS)
    return int(share * min(_CELLS, _MOST_COPIES * (len(series) - series.clock.week)))


def _origins(series: Series, stretch: range, horizon: int, rows: int) -> Ints:
    """At any time of day, as a forecast may be asked for at any time."""
    inside = series.places[(series.places >= stretch.start) & (series.places < stretch.stop)]
    possible = np.unique(inside.clip(max=stretch.stop - horizon))
    return possible[even_sample(len(possible), max(rows // horizon, _FEWEST_ORIGINS))]


def _fit_members(
    series: Series, known: tuple[Variable, ...], config: ForecastConfig, hidden: range
) -> tuple[Narx | Direct, ...]:
    """Readings in the `hidden` stretch serve as the past of later ones, and are not learnt."""
    end, series = len(series), series.before(hidden.start) if hidden.stop == len(series) else series
    usable = range(series.clock.week + config.model.lags, len(series))
    cells = _cells(series, known)
    origins = _origins(series, usable, config.horizon, cells)
    windows = windows_at(series, known, origins, config.horizon, config.model.lags)
    is_hidden = (windows.places >= hidden.start) & (windows.places < hidden.stop)
    actual = np.where(is_hidden, np.nan, series.demand[windows.places])
    return tuple(
        _fit_narx(name, series, windows, actual, config)
        if name in DESIGNS
        else _fit_direct(windows, hidden, cells, end, config)
        for name in ((DIRECT, *DESIGNS) if config.model.name == "auto" else (config.model.name,))
    )


def _fit_direct(windows: Windows, hidden: range, cells: int, end: int, config: ForecastConfig) -> Direct:
    def boost(rows: Floats, target: Floats, copies: float) -> Trees:
        sizes = {
            "trees": ceil(config.model.trees * 2 / 3),
            "leaves": 2 * config.model.leaves,
            "leaf_rows": int(20 * copies),
        }
        trees = fit(Recipe("trees", sizes | _BOOSTING), rows, target, config.seed)
        assert isinstance(trees, Trees)
        return trees

    places = windows.series.places
    learnt = (places >= windows.series.clock.week + 1) & ((places < hidden.start) | (places >= hidden.stop))
    cells = min(cells, int(learnt.sum()) * min(config.horizon, _MOST_COPIES))
    drawn = drawn_cells(places[learnt], cells, config.horizon, end, windows.series.clock)
    return Direct.fit(windows.series, windows.inputs, *drawn, boost)


def _fit_narx(learner: str, series: Series, windows: Windows, actual: Floats, config: ForecastConfig) -> Narx:
    """Fed true readings, a model learns to copy the last one, and then drifts once it is fed its own.

    So lags after the origin hold a forecast in training too. The linear model starts in open loop, is
    refitted on its own output, and keeps whichever fit does better in closed loop. The others would overfit
    their own output, and get the usual demand for the time.
    """
    if not (most_rounds := DESIGNS[learner].closed_loop_rounds):
        return _fit_once(learner, series, windows, windows.usual, actual, config)
    fed_back, rounds = series.filled[windows.places], []
    for _ in range(most_rounds if config.horizon > 1 else 1):
        narx = _fit_once(learner, series, windows, fed_back, actual, config)
        fed_back = narx.run(windows)
        rounds.append((np.nanmean((fed_back - actual) ** 2), narx))
    return min(rounds, key=lambda scored: scored[0])[1]


def _fit_once(
    learner: str, series: Series, windows: Windows, fed_back: Floats, actual: Floats, config: ForecastConfig
) -> Narx:
    actual = actual.ravel()
    usable = np.flatnonzero(~np.isnan(actual))
    scored = usable[even_sample(len(usable), DESIGNS[learner].most_rows)]
    rows, actual = windows.rows(learner, fed_back, scored), actual[scored]
    # Windows overlap, so each reading is there several times, and counts for that much less.
    copies = len(actual) / np.count_nonzero(np.bincount(windows.places.ravel()[scored]))
    scaler = Scaler.fit(rows[:: len(rows) // 2000 | 1])
    target = Target.fit(Variable(config.target), actual)
    recipe = Recipe(learner, _settings(learner, config.model, copies, len(actual)))
    # Readings that tie with the median all get one slope of the absolute error, which hides splits.
    untied = target.scaled(actual) + np.random.default_rng(0).normal(0, 1e-6, len(actual))
    predictor = fit(recipe, scaler.transform(rows), untied, config.seed)
    return Narx(learner, predictor, scaler, target, *series.bounds)


def _settings(learner: str, model: Forecaster, copies: float, rows: int) -> dict[str, object]:
    """The config's sizes, and penalties that allow for the copies of each reading."""
    leaf_rows = int(np.clip(rows / 400, 5 * copies, 40 * copies))
    settings: dict[str, dict[str, object]] = {
        "trees": {
            "trees": model.trees,
            "leaves": model.leaves,
            "leaf_rows": leaf_rows,
            **_BOOSTING,
        },
        "mlp": {"hidden": model.hidden, "ridge": _MLP_RIDGE * copies, "iterations": _MLP_STEPS},
        "linear": {"ridge": _LINEAR_RIDGE * copies},
    }
    return settings[learner]
