"""The default monitor on real series, learnt from their normal rows, beside peers with the same smoothing."""

from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from benchmarks import plants
from benchmarks.common import data_folder, load, show
from benchmarks.heuristics import halve_and_double
from benchmarks.monitoring import model_for, tennessee_rates
from faultbench.alarms.monitor import RELEASE
from faultbench.alarms.statistics import Statistic
from faultbench.arrays import even_sample, stretches
from faultbench.data.dataset import Dataset
from faultbench.data.read.times import seconds_of
from faultbench.evaluation.alarms import score_alarms
from faultbench.features.scaling import Scaler

_PEER_ROWS = 1500


@dataclass
class Series:
    training: pd.DataFrame
    new: pd.DataFrame
    labels: pd.Series  # of the new rows; blank where there is none
    causes: list = field(default_factory=list)  # for each event: its rows, and the variables listed for it


def ordered(values):
    values = np.ascontiguousarray(values, float)
    return Dataset(values, tuple(map(str, range(values.shape[1]))), np.zeros(len(values), bool), ordered=True)


def split(table, labels, is_training, is_new=None):
    is_new = ~is_training if is_new is None else is_new
    return Series(table[is_training], table[is_new], labels[is_new])


def servers(folder):
    for path in sorted(folder.glob("*_train.csv.gz")):
        new, causes = pd.read_csv(str(path).replace("_train", "_test")), []
        for line in path.with_name(path.name.replace("train.csv.gz", "causes.txt")).read_text().split():
            rows, variables = line.split(":")
            first, last = map(int, rows.split("-"))
            causes.append((slice(first, last + 1), [int(number) - 1 for number in variables.split(",")]))
        yield Series(pd.read_csv(path), new.drop(columns="label"), new["label"], causes)


@cache
def read_families(folder):
    found = {"skab": [], "asd": list(servers(folder / "asd")), "smd": list(servers(folder / "smd")), "3w": []}
    for path in sorted(folder.glob("skab/*/[0-9]*.csv")):
        run = pd.read_csv(path, sep=";")
        found["skab"].append(split(run.iloc[:, 1:-2], run["anomaly"], run.index < 400))
    for path in sorted(folder.glob("3w/*.csv.gz")):
        well = pd.read_csv(path)
        event = well["class"].clip(upper=1)
        found["3w"].append(split(well.iloc[:, 1:-1], event, well.index < int(0.6 * event.idxmax())))
    water = pd.read_csv(folder / "gecco/water_2016.csv.gz").dropna(ignore_index=True)
    early, event = water.index < 20_000, water["EVENT"].astype(bool)
    found["gecco"] = [split(water.iloc[:, 1:-1], event, early & ~event, ~early)]
    before, after = (pd.read_csv(folder / f"batadal/dataset0{number}.csv.gz") for number in (3, 4))
    found["batadal"] = [Series(before.iloc[:, 1:-1], after.iloc[:, 1:-1], after["ATT_FLAG"] > 0)]
    unit = pd.read_csv(folder / "ahu/MZVAV-2-1.csv.gz")
    day, fault = unit["Datetime"].str.split().str[0], unit.iloc[:, -1]
    found["ahu"] = [split(unit.iloc[:, 1:-1], fault, day.isin(day[fault == 0].unique()[::2]))]
    return found


def default(training, new):
    result = model_for(ordered(training)).score(new)
    return np.nan_to_num(result.score), result.alarm


def smoothed(scores_of, training, new):
    """A peer, with the default's averages, margins and latch. Its limit comes from four held-out blocks."""
    block = np.arange(len(training)) * 4 // len(training)
    held_out = np.concatenate([scores_of(training[block != at], training[block == at]) for at in range(4)])
    held_out, scores = (np.sqrt(np.maximum(raw, 0))[:, None] for raw in (held_out, scores_of(training, new)))
    score, never = np.zeros(len(new)), np.zeros(len(new), bool)
    for plan in (Statistic(0, "largest", 3, 1.6), Statistic(0, "largest", 10, 1.6)):
        statistic = plan.calibrated(held_out, np.zeros(len(held_out), bool))
        score = np.maximum(score, statistic.scaled(statistic.track(scores, never, never)))
    return score, pd.Series(score).mask(pd.Series(score).between(RELEASE, 1)).ffill().to_numpy() > 1


def pca(training, new, dynamics=False):
    return (
        model_for(ordered(training), classifier="pca", dynamics=dynamics and {"smoothing": 1})
        .score(new)
        .score
    )


def pyod(name, training, new):
    from pyod.models import iforest, knn

    scaler = Scaler.fit(training)
    detector = iforest.IForest(random_state=0) if name == "forest" else knn.KNN(method="mean")
    detector.fit(scaler.transform(training[even_sample(len(training), _PEER_ROWS)]))
    scores = detector.decision_function(scaler.transform(new))
    return (scores + 0.5) ** 2 if name == "forest" else scores**2  # as squares of a distance


METHODS = {
    "default": default,
    "pca": partial(smoothed, pca),
    "pca, dynamics": partial(smoothed, partial(pca, dynamics=True)),
    "Isolation Forest": partial(smoothed, partial(pyod, "forest")),
    "nearest neighbours": partial(smoothed, partial(pyod, "knn")),
}


def figures(method, series):
    """Rows count singly, and those without a label not at all."""
    score, alarm = method(*(np.ascontiguousarray(part, float) for part in (series.training, series.new)))
    known = series.labels.notna().to_numpy()
    is_fault = series.labels.to_numpy(float)[known] > 0
    found = score_alarms(alarm[known], np.ones(len(is_fault), bool), is_fault)
    return {
        "average precision": average_precision_score(is_fault, score[known]),
        "F1": found["f1_score"],
        "normal rows in alarm": found["false_alarm_rate"],
        "events caught": found["episodes_detected"] / found["fault_episodes"],
        "false episodes in 1,000": 1000 * found["false_episodes"] / found["normal_rows"],
    }


def by_family(folder, method):
    table = pd.DataFrame(
        {
            name: pd.DataFrame([figures(method, one) for one in family]).mean()
            for name, family in read_families(folder).items()
        }
    )
    return table.assign(mean=table.mean(axis=1)).T.rename_axis("family")


def families():
    if folder := data_folder():
        show("Seven families: default", by_family(folder, default).reset_index())


def families_by_peers():
    """Needs PyOD."""
    if folder := data_folder():
        for name, method in list(METHODS.items())[1:]:
            show(f"Seven families: {name}", by_family(folder, method).reset_index())


def listed_first(series, **blocks):
    """For each event: 1 if the variable with the largest sum of contributions is listed; NaN if missed."""
    result = model_for(ordered(series.training), **blocks).score(np.ascontiguousarray(series.new, float))
    parts = np.zeros(series.new.shape)
    parts[result.alarm] = result.contributions
    sums = [(parts[rows].sum(axis=0), listed) for rows, listed in series.causes]
    return [float(total.argmax() in listed) if total.any() else np.nan for total, listed in sums]


def first_causes():
    if folder := data_folder():
        lines = []
        for name in ("asd", "smd"):
            family, models = read_families(folder)[name], {"default": {}, "pca": {"classifier": "pca"}}
            right = pd.DataFrame(
                {key: np.hstack([listed_first(one, **models[key]) for one in family]) for key in models}
            )
            both = right.dropna()
            lines += [
                {
                    "family": name,
                    "model": key,
                    "events": right[key].count(),
                    "right": right[key].mean(),
                    "events that both catch": len(both),
                    "right on those": both[key].mean(),
                }
                for key in models
            ]
        show("First causes", lines)


def machine_failure(folder):
    """The share of the failure's rows in alarm, and that of the later rows outside any labelled window."""
    data = load(path=folder / "machine_temperature/machine_temperature.csv.gz", time="timestamp")
    time = pd.Series(data.time)
    model, later = (
        model_for(data.take(time.between("2013-12-19", "2014-01-20", "left").to_numpy())),
        time >= "2014-01-20",
    )
    alarm = model.score(data.values[later], None, seconds_of(data.time[later])).alarm
    failure = time[later].between("2014-02-07 14:55", "2014-02-09 14:05")
    other = time[later].between("2014-01-27 14:20", "2014-01-29 13:30")
    return {"failure in alarm": alarm[failure].mean(), "other rows in alarm": alarm[~failure & ~other].mean()}


@cache
def read_turbines(folder):
    path, angles = folder / "la_haute_borne/two_turbines.csv.gz", ["Va_avg", "Ya_avg", "Wa_avg"]
    return load(path=path, time="Date_time", by="Wind_turbine_name", angles=angles)


def turbine_stops(folder, conditions=("Ws_avg", "Ot_avg")):
    """A stop is an hour or more at 5 kW or less in wind over 6 m/s. Stops under six hours apart are one."""
    fleet = replace(read_turbines(folder), conditions=conditions)
    caught, others = [], []
    for data in map(fleet.of_value, np.unique(fleet.by)):
        later = data.time >= np.datetime64("2015-01-01")
        values, time = data.values[later], seconds_of(data.time[later])
        alarm = model_for(replace(data.take(~later), ordered=True)).score(values, None, time).alarm
        stopped = (values[:, data.names.index("P_avg")] <= 5) & (values[:, data.names.index("Ws_avg")] > 6)
        end = -np.inf
        for run in (
            run for run in stretches(stopped, len(time)) if stopped[run.start] and run.stop - run.start >= 6
        ):
            if time[run.start] - end >= 6 * 3600:
                caught.append(False)
            caught[-1], end = caught[-1] or alarm[run].any(), time[run.stop - 1]
        others.append(
            score_alarms(alarm, ~np.isnan(values).all(axis=1), stopped)["false_episodes"]
            / np.ptp(time)
            * 7
            * 86400
        )
    return {"stops": len(caught), "caught": sum(caught), "other episodes a week": np.mean(others)}


def machines():
    if folder := data_folder():
        show("A machine's temperature", [machine_failure(folder)])
        given = (("Ws_avg", "Ot_avg"), ("Ws_avg",), ("Ws_avg", "Ot_avg", "Va_avg", "Ya_avg", "Wa_avg"), ())
        show(
            "La Haute Borne", [{"conditions": ", ".join(one), **turbine_stops(folder, one)} for one in given]
        )


def early_normal_rows(table, is_fault):
    """Train on the first 60% of each unbroken run of normal rows, and score all others."""
    runs = is_fault.groupby((is_fault != is_fault.shift()).cumsum())
    return split(table, is_fault, ~is_fault & (runs.cumcount() < 0.6 * runs.transform("size")))


@cache
def read_rigs(folder):
    found = {}
    for day in (2, 4):
        table = pd.read_csv(folder / f"pronto/day{day}.csv.gz")
        found[f"PRONTO day {day}"] = early_normal_rows(
            table.drop(columns="Fault"), table["Fault"] != "Normal"
        )
    cycles = pd.read_csv(folder / "hydraulic/cycle_means.csv.gz")
    for part, sound in {"cooler": 100, "valve": 100, "pump_leak": 0, "accumulator": 130}.items():
        found[f"hydraulic {part}"] = early_normal_rows(cycles.iloc[:, :-5], cycles[part] != sound)
    return found


def rigs():
    """Short records at several operating points. The hydraulic rig had no part in choosing any rule."""
    if folder := data_folder():
        lines = []
        for name, series in read_rigs(folder).items():
            for model in ("auto", "svdd"):
                trained = model_for(ordered(series.training), classifier=model)
                alarm = trained.score(np.ascontiguousarray(series.new, float)).alarm
                rates = {"caught": alarm[series.labels].mean(), "false alarms": alarm[~series.labels].mean()}
                lines.append({"rig": name, "model": model} | rates)
        show("Two rigs", lines)


def simulated_plants(seeds=20):
    lines = []
    for case in plants.CASES:
        false_alarms, caught = np.transpose([case(plants.noise_from(seed)).rates() for seed in range(seeds)])
        lines.append(
            {"plant": case.__name__, "false alarms": false_alarms.mean(), "caught": caught.mean()}
            | {"over 3% false": (false_alarms > 0.03).sum(), "under 85% caught": (caught < 0.85).sum()}
        )
    show(f"Simulated plants, {seeds} seeds each", lines)


_CONSTANTS = {
    "features.readings": "_BLOCKS",
    "models.neighbourhood": "REFERENCES _NEIGHBOURS",
    "models.views": """KNEE _APART _FLOORS _CONDITION_WEIGHT _ROOM_WEIGHT _OWN_RIDGE _CROSS_RIDGE _ODD_SPAN
        _ODD_TIMES _ODD_LEAST _ODD_NEIGHBOURS _NOISIER _QUIETEST""",
    "models.whitener": "_PIECES _CONDITION_FLOOR _TAIL_ROWS _KNEE _SPIKE_DEVIATIONS",
    "1-models.whitener": "_TAIL",
    "alarms.statistics": """_LEVEL_SPAN _SHORT_SPAN _LONG_SPAN _MARGIN _LONG_MARGIN _LEAST_LEVEL _LEAST_LONG
        _QUICK_SPAN _QUICK_TIMES _NOISE_DEVIATIONS _SHORT_RECORD _FEW_ROWS _QUIET_MARGIN""",
    "alarms.monitor": "_NORM _OUTSIDE _OUTSIDE_FROM _QUIET_WEEKS _ANGLE_ROOM",
    "1-alarms.monitor": "RELEASE",
    "alarms.drift": """_BLOCKS _FEW _BEYOND_NOISE _STEP _LEAST_COVERED _PACE _LEAD_RANGES _LEAD_DEVIATIONS
        _LEAP_RANGES _LEAP_STEPS _INTERPOLATED _INTERPOLATED_RANGES""",
    "alarms.sensors": "_MARGIN _LEAST_STUCK",
}


def heuristics_normal():
    if not (folder := data_folder()):
        return
    cases = [case(plants.noise_from(0)) for case in plants.CASES]

    def measure():
        false_alarms, caught = np.transpose([case.rates() for case in cases])
        turbines = turbine_stops(folder)
        return dict(by_family(folder, default).loc["mean"]) | {
            "Tennessee": tennessee_rates(folder)[0].mean(),
            "machine": machine_failure(folder)["failure in alarm"],
            "stops": turbines["caught"],
            "other episodes a week": turbines["other episodes a week"],
            "PRONTO F1": figures(default, read_rigs(folder)["PRONTO day 2"])["F1"],
            "plants wrong": int(((false_alarms > 0.03) | (caught < 0.85)).sum()),
        }

    names = [f"{module}.{name}" for module, some in _CONSTANTS.items() for name in some.split()]
    halve_and_double("The default monitor's constants", measure, names)


TABLES = (families, families_by_peers, first_causes, machines, rigs, simulated_plants, heuristics_normal)
