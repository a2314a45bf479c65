"""Fit the forecasters on the series that is given, and on nothing after it."""

import time
from dataclasses import dataclass

import numpy as np

from faultbench import progress
from faultbench.arrays import Floats, Ints
from faultbench.config.forecast import ForecastConfig, Forecaster
from faultbench.evaluation.sampling import even_sample
from faultbench.forecast.calibration import lead_intervals, peak_factor
from faultbench.forecast.features import Windows, windows_at
from faultbench.forecast.model import Committee, Forecasts, Narx, bounds
from faultbench.forecast.series import Series
from faultbench.regression.blending import least_absolute_weights
from faultbench.regression.fitting import Recipe, fit
from faultbench.regression.inputs import Target, Variable, scaler_for

LEARNERS = ("trees", "mlp", "linear")
_TRAINING_ROWS = 60_000  # origins x leads
_ROWS_FOR_CURVES = 20_000  # which have few parameters
_FEWEST_ORIGINS = 30
_MOST_CALIBRATION_WEEKS = 8
_LINEAR_ROUNDS = 2


@dataclass(frozen=True)
class Trained:
    committee: Committee
    seconds: float


def train(series: Series, known: tuple[Variable, ...], config: ForecastConfig) -> Trained:
    """A fit without the last weeks gives the errors there, and is then repeated on everything."""
    began, lags, horizon = time.perf_counter(), config.model.lags, config.horizon
    earliest = series.clock.week + lags
    split = calibration_start(series, config)
    trial = _fit_members(series.before(split), known, config, earliest)
    progress.report(0.5)
    origins = _origins(series, split, horizon, _TRAINING_ROWS // 2)
    windows = windows_at(series, known, origins, horizon, lags)
    actual, outputs = series.demand[windows.places], np.array([member.run(windows) for member in trial])
    weights = least_absolute_weights((outputs - actual)[:, ~np.isnan(actual)])
    value = np.tensordot(weights, outputs, axes=1)
    intervals = lead_intervals(value, actual, config.interval)
    factor = peak_factor(bounds(intervals, value)[1], actual, windows.places, series.clock.week)
    members = _fit_members(series, known, config, earliest)
    committee = Committee(known, lags, members, tuple(weights.tolist()), intervals, factor)
    return Trained(committee, time.perf_counter() - began)


def hold_out(series: Series, known: tuple[Variable, ...], config: ForecastConfig, origins: Ints) -> Forecasts:
    committee = train(series.before(origins[0]), known, config).committee
    return committee.forecast(series, origins, config.horizon)


def readings_needed(series: Series, config: ForecastConfig) -> int:
    """A week to look back on, and as much again or more to learn from and to size the intervals."""
    return series.clock.week + config.model.lags + max(series.clock.week, 4 * config.horizon, 28)


def calibration_start(series: Series, config: ForecastConfig) -> int:
    """Counted in readings, so that a long gap cannot leave either side empty."""
    usable = series.places[series.places >= series.clock.week + config.model.lags]
    count = max(min(len(usable) // 4, _MOST_CALIBRATION_WEEKS * series.clock.week), 2 * config.horizon)
    return int(usable[-min(count, len(usable) // 2)])


def _origins(series: Series, earliest: int, horizon: int, rows: int) -> Ints:
    """At any time of day, as a forecast may be asked for at any time."""
    possible = np.unique(series.places[series.places >= earliest].clip(max=len(series) - horizon))
    return possible[even_sample(len(possible), max(rows // horizon, _FEWEST_ORIGINS))]


def _fit_members(
    series: Series, known: tuple[Variable, ...], config: ForecastConfig, earliest: int
) -> tuple[Narx, ...]:
    origins = _origins(series, earliest, config.horizon, _TRAINING_ROWS)
    windows = windows_at(series, known, origins, config.horizon, config.model.lags)
    learners = LEARNERS if config.model.name == "auto" else (config.model.name,)
    return tuple(_fit_narx(learner, series, windows, config) for learner in learners)


def _fit_narx(learner: str, series: Series, windows: Windows, config: ForecastConfig) -> Narx:
    """Fed true readings, a model learns to copy the last one, and then drifts once it is fed its own.

    So lags after the origin hold a forecast in training too. The linear model starts in open loop, is
    refitted on its own output, and keeps whichever fit does better in closed loop. The others would overfit
    their own output, and get the usual demand for the time.
    """
    if learner != "linear":
        return _fit_once(learner, series, windows, windows.usual, config)
    fed_back, rounds = series.filled[windows.places], []
    for _ in range(_LINEAR_ROUNDS if config.horizon > 1 else 1):
        narx = _fit_once(learner, series, windows, fed_back, config)
        fed_back = narx.run(windows)
        rounds.append((np.nanmean((fed_back - series.demand[windows.places]) ** 2), narx))
    return min(rounds, key=lambda scored: scored[0])[1]


def _fit_once(
    learner: str, series: Series, windows: Windows, fed_back: Floats, config: ForecastConfig
) -> Narx:
    actual = series.demand[windows.places].ravel()
    usable = np.flatnonzero(~np.isnan(actual))
    most = _TRAINING_ROWS if learner == "trees" else _ROWS_FOR_CURVES
    scored = usable[even_sample(len(usable), most)]
    rows, actual = windows.rows(learner, fed_back, scored), actual[scored]
    # Windows overlap, so each reading is there several times, and counts for that much less.
    copies = len(actual) / np.count_nonzero(np.bincount(windows.places.ravel()[scored]))
    scaler = scaler_for(rows[:: len(rows) // 2000 | 1])
    target = Target.fit(Variable(config.target), actual)
    recipe = Recipe(learner, _settings(learner, config.model, copies, len(actual)))
    # Readings that tie with the median all get one slope of the absolute error, which hides splits.
    untied = target.scaled(actual) + np.random.default_rng(0).normal(0, 1e-6, len(actual))
    predictor = fit(recipe, scaler.apply(rows), untied, config.seed)
    low, high = series.readings.min(), series.readings.max()
    room = 2 * (high - low)
    return Narx(learner, predictor, scaler, target, float(0 if low >= 0 else low - room), float(high + room))


def _settings(learner: str, model: Forecaster, copies: float, rows: int) -> dict[str, object]:
    if learner == "trees":
        leaf_rows = int(np.clip(rows / 400, 5 * copies, 40 * copies))
        return {
            "trees": model.trees,
            "leaves": model.leaves,
            "leaf_rows": leaf_rows,
            "loss": "absolute_error",
        }
    if learner == "mlp":
        return {"hidden": model.hidden, "ridge": 10.0, "iterations": 100}
    return {"ridge": 0.03 * copies}
