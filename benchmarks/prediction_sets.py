"""The default regression and forecast beside simple peers, on tasks made from many published sets."""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.common import data_folder, show
from benchmarks.heuristics import halve_and_double
from faultbench.arrays import even_sample
from faultbench.config.forecast import ForecastConfig
from faultbench.config.regression import RegressionConfig
from faultbench.data.dataset import Dataset
from faultbench.evaluation.regression import covered, mae, rmse
from faultbench.features.encoding import Variable
from faultbench.kinds.forecast.clock import Clock
from faultbench.kinds.forecast.series import Series
from faultbench.kinds.forecast.training import hold_out
from faultbench.kinds.regression.training import train

TRAINING_SHARE, HELD_OUT_DAYS = 0.7, 21


def read(name, **options):
    return pd.read_csv(data_folder() / name, **options)


def interval_figures(actual, lower, upper):
    """The coverage, and the interval score at 90% (Gneiting and Raftery, 2007), of which less is better."""
    misses = np.maximum(lower - actual, 0) + np.maximum(actual - upper, 0)
    return covered(actual, lower, upper), np.mean(upper - lower + 20 * misses)


def peers(loss="squared_error"):
    return {
        "ridge": make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 4, 15))),
        "forest": RandomForestRegressor(100, max_features=0.5, min_samples_leaf=2, random_state=0),
        "boosting": HistGradientBoostingRegressor(loss=loss, random_state=0),
    }


@cache
def regression_tasks():
    """For each: a table, its target, and whether the rows are in time order."""
    plant = [read(f"tennessee_eastman/d{n:02}_te.dat.gz", sep=r"\s+", header=None) for n in (0, 8, 13, 1)]
    turbine = read("la_haute_borne/two_turbines.csv.gz").query("Wind_turbine_name == 'R80721'")
    network, steel = read("batadal/dataset03.csv.gz"), read("steel_energy/Steel_industry_data.csv")
    in_order = {
        "Tennessee Eastman": (pd.concat(plant)[[*range(22), *range(41, 52), 30]], 30),
        "turbine": (turbine.iloc[:, 2:], "P_avg"),
        "waterworks": (read("gecco/water_2016.csv.gz").iloc[:, 1:-1], "Cl_2"),
        "air handler": (read("ahu/MZVAV-2-1.csv.gz").iloc[:, 1:-1], "AHU: Supply Air Temperature"),
        "water network": (network.filter(regex="^[FL]_|P_J14"), "P_J14"),
        "flow rig": (read("pronto/day4.csv.gz").iloc[:, 12:-1], "Mixture.zone.P"),
        "pump rig": (read("skab/anomaly-free/anomaly-free.csv", sep=";").iloc[:, 1:], "Temperature"),
        "hydraulic rig": (read("hydraulic/cycle_means.csv.gz").iloc[:, :17], "vs_vib"),
        "steel plant": (steel.iloc[:, [1, 2, 3, 5, 6, 7]], "Usage_kWh"),
        "server": (read("asd/omi-1_train.csv.gz"), "x6"),
        "nylon": (read("nylon/nylon.csv.gz").iloc[:, 1:], "Tag05"),
    }
    shuffled = {
        "lenses": (read("road_lenses/data.csv", sep=";").iloc[:, :-1], "SVo - Shot volume"),
        "plates": (read("steel_plates/Faults.NNA", sep="\t", header=None).iloc[:, :27], 14),
        "abalone": (read("tables/abalone.csv.gz").iloc[:, :-1], "x7"),
        "glass": (read("tables/glass0.csv.gz").iloc[:, :-1], "x1"),
        "diabetes": (read("tables/pima.csv.gz").iloc[:, :-1], "x2"),
        "vehicles": (read("tables/vehicle0.csv.gz").iloc[:, :-1], "x1"),
        "creep": (read("creep/creep.csv").drop(columns="LMP"), "Stress"),
    }
    tasks = {name: (table.dropna(), target, True) for name, (table, target) in in_order.items()}
    return tasks | {
        name: (table.sample(frac=1, random_state=0), target, False)
        for name, (table, target) in shuffled.items()
    }


def regression_split(name, most_rows):
    table, target, ordered = regression_tasks()[name]
    table = table.iloc[even_sample(len(table), most_rows)]
    x, y = table.drop(columns=target).to_numpy(float), table[target].to_numpy(float)
    cut = int(TRAINING_SHARE * len(y))
    return x[:cut], y[:cut], x[cut:], y[cut:], ordered


def default_regression(name, most_rows):
    """The RMSE on the later rows, and their `interval_figures`."""
    x, y, new_x, new_y, ordered = regression_split(name, most_rows)
    data = Dataset(x, tuple(map(str, range(x.shape[1]))), np.zeros(len(y), bool), target=y)
    config = RegressionConfig(dataset={"path": name, "target": "y"}, validation={"shuffle": not ordered})
    found = train(data, config).model.predict(new_x)
    return rmse(found.value - new_y), *interval_figures(new_y, found.lower, found.upper)


def regression_peers(name, most_rows):
    x, y, new_x, new_y, _ = regression_split(name, most_rows)
    errors = {peer: rmse(model.fit(x, y).predict(new_x) - new_y) for peer, model in peers().items()}
    return {"the mean": rmse(y.mean() - new_y)} | errors


@cache
def forecast_tasks():
    """For each: a table on an even step, with the target first and then any known inputs."""

    def timed(table, time, step, **options):
        times = pd.to_datetime(table[time], utc=True, **options).dt.tz_localize(None)
        return table.drop(columns=time).set_index(times).resample(step).mean(numeric_only=True)

    def server(name, step):
        table = pd.concat([read(f"{name}_{part}.csv.gz") for part in ("train", "test")])
        return (
            table.set_index(pd.date_range("2020-01-06", periods=len(table), freq=step)).resample("h").mean()
        )

    turbines = timed(read("la_haute_borne/two_turbines.csv.gz"), "Date_time", "h")
    water = timed(read("gecco/water_2016.csv.gz"), "Time", "h")
    network = timed(read("batadal/dataset03.csv.gz"), "DATETIME", "h", format="%d/%m/%y %H")
    steel = timed(read("steel_energy/Steel_industry_data.csv"), "date", "h", dayfirst=True)
    grid = timed(read("victoria/vic_electricity.csv.gz").drop(columns="Holiday"), "Time", "30min")
    weeks = 12 * 7 * 24
    return {
        "wind power": turbines[["P_avg"]][:weeks],
        "wind power, wind known": turbines[["P_avg", "Ws_avg"]][-weeks:],
        "outdoor temperature": turbines[["Ot_avg"]][2 * weeks : 3 * weeks],
        "water flow": water[["Fm"]][:weeks],
        "water temperature": water[["Tp"]][:weeks],
        "pumped flow": network.filter(like="F_PU").sum(axis=1).to_frame()[:weeks],
        "tank level": network[["L_T1"]][:weeks],
        "machine temperature": timed(
            read("machine_temperature/machine_temperature.csv.gz"), "timestamp", "h"
        ),
        "server 1": server("asd/omi-1", "5min")[["x6"]],
        "server 2": server("asd/omi-3", "5min")[["x1"]],
        "reactive power": steel[["Lagging_Current_Reactive_Power_kVarh"]][weeks : 2 * weeks],
        "steel plant": steel[["Usage_kWh"]][-weeks - 500 : -500],
        "Victoria": grid[["Demand"]][4 * weeks : 5 * weeks + 1000],
        "Victoria, with temperature": grid[-weeks - 2000 : -1000],
        "Victoria, by day": grid.resample("D").mean()[1:-1],
    }


def forecast_split(name):
    """The table, its step in seconds, the horizon (a day, or a week of days), and the held-out origins."""
    table = forecast_tasks()[name]
    step = int((table.index[1] - table.index[0]).total_seconds())
    horizon = max(86_400 // step, 7)
    return table, step, horizon, len(table) - horizon * np.arange(HELD_OUT_DAYS, 0, -1)


def default_forecast(name, model="auto"):
    """The MAE over the held-out forecasts, and their `interval_figures`."""
    table, step, horizon, origins = forecast_split(name)
    values, first = table.to_numpy(float), int(table.index[0].timestamp()) // step
    places = np.flatnonzero(~np.isnan(values[:, 0]))
    series = Series(Clock(step), first, places, values[places, 0], values[:, 1:])
    config = ForecastConfig(
        dataset={"path": name, "target": "y", "time": "time"}, horizon=horizon, model=model
    )
    found = hold_out(series, tuple(map(Variable, table.columns[1:])), config, origins)
    actual = values[origins[0] :, 0].reshape(-1, horizon)
    seen = ~np.isnan(actual)
    return mae((found.value - actual)[seen]), *interval_figures(
        actual[seen], found.lower[seen], found.upper[seen]
    )


def forecast_peers(name):
    """Direct forecasts from the calendar, the known inputs, earlier days and the latest readings."""
    table, step, horizon, origins = forecast_split(name)
    actual, times, day = table.iloc[:, 0].to_numpy(), table.index, 86_400 // step
    past, lead = table.iloc[:, 0].ffill(), (np.arange(len(table)) - len(table)) % horizon

    def at_origin(values):
        return values.shift(1).where(lead == 0).ffill()

    last, angle = at_origin(past), 2 * np.pi * lead / horizon
    columns = [lead, np.sin(angle), np.cos(angle), *(times.day_of_week == weekday for weekday in range(7))]
    columns += [past.shift(rows) for rows in (horizon, 2 * horizon, 7 * day)]
    columns += [last, last * 0.9**lead, at_origin(past.rolling(day).mean()), at_origin(past.diff(horizon))]
    for _, known in table.iloc[:, 1:].ffill().items():
        columns += [known, known**2, known.shift(horizon)]
    rows, held = np.column_stack(columns), np.arange(origins[0], len(table))
    learnt = np.flatnonzero(~np.isnan(rows.sum(axis=1) + actual)[: origins[0]])
    found = {"last week": past.shift(7 * day).to_numpy()[held], "last reading": last.to_numpy()[held]}
    for peer, model in peers("absolute_error").items():
        found[peer] = model.fit(rows[learnt], actual[learnt]).predict(rows[held])
    return {peer: np.nanmean(np.abs(value - actual[held])) for peer, value in found.items()}


def beside_peers(title, names, default, peers_of):
    lines = {}
    for name in names:
        error, coverage, _ = default(name)
        ratios = {peer: theirs / error for peer, theirs in peers_of(name).items()}
        lines[name] = ratios | {"coverage": coverage}
    table = pd.DataFrame(lines).T
    table.loc["geometric mean"] = gmean(table)
    table.loc["geometric mean", "coverage"] = table["coverage"][:-1].mean()
    show(title, table.round(2).reset_index(names="task"), "Each peer's error over the default's.")


def regression_sets(most_rows=3000):
    if data_folder():
        beside_peers(
            "Regression on many sets",
            regression_tasks(),
            lambda name: default_regression(name, most_rows),
            lambda name: regression_peers(name, most_rows),
        )


def forecast_sets():
    if data_folder():
        beside_peers("Forecasts of many series", forecast_tasks(), default_forecast, forecast_peers)


def against_shipped(default, names):
    """A measure for the sweep: the errors over those with the constants as shipped."""
    shipped = np.array([default(name) for name in names])

    def measure():
        found = np.array([default(name) for name in names])
        errors, _, scores = (found / shipped).T
        ratios = {"error": gmean(errors), "best": errors.min(), "worst": errors.max()}
        figures = ratios | {"interval score": gmean(scores), "coverage": found[:, 1].mean()}
        return {key: f"{value:.3f}" for key, value in figures.items()}

    return measure


def named(module, names):
    return [f"{module}.{name}" for name in names.split()]


def heuristics_regression():
    if data_folder():
        constants = [
            *named("kinds.regression.training", "_PRIOR_VARIANCE _HIDDEN _TREES _FEW_TREES _NOISY"),
            *named("models.boosting", "_RATE _TRIED_SHARE"),
            "models.regressors._ROUGH_ROWS",
            "models.blending._LEAST_WEIGHT",
            "evaluation.regression._ROWS_IN_A_TAIL",
        ]
        measure = against_shipped(partial(default_regression, most_rows=600), regression_tasks())
        halve_and_double("Regression", measure, constants)


def heuristics_forecast():
    """What bears on `direct` or on the intervals is tried on `direct` alone, which is far quicker."""
    if data_folder():
        of_direct = "_LEAD_EXPONENT _ROUTINE_SHARE _MOST_REPEATS _RIDGE _REWEIGHTINGS _CURVED_INPUTS"
        constants = [
            *named("kinds.forecast.direct", of_direct),
            *named("kinds.forecast.training", "_MOST_COPIES _LEAST_CALIBRATION_WEEKS"),
            "kinds.forecast.model._BLOCKS",
        ]
        measure = against_shipped(partial(default_forecast, model="direct"), forecast_tasks())
        halve_and_double("Forecasts by direct", measure, constants)
        constants = [
            *named("kinds.forecast.training", "_PRIOR_SHARE _MLP_RIDGE _MLP_STEPS _LINEAR_RIDGE"),
            *named("kinds.forecast.narx", "_WEEKS _DAYS _HARMONICS"),
        ]
        halve_and_double("Forecasts by auto", against_shipped(default_forecast, forecast_tasks()), constants)


TABLES = (regression_sets, forecast_sets, heuristics_regression, heuristics_forecast)
