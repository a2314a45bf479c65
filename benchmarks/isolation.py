"""How well faults are named: on the simulated wind turbine, on published sets, and with hull reduction."""

import time

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification, make_moons
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import PROJECT, data_folder, load, show
from benchmarks.heuristics import halve_and_double
from faultbench.arrays import stretches
from faultbench.config.isolation import Hull, IsolationConfig
from faultbench.config.loader import load_config
from faultbench.data.dataset import Dataset
from faultbench.data.load import load_dataset
from faultbench.data.simulate.turbine_faults import BENCHMARK
from faultbench.data.simulate.wind_turbine import Scenario, simulate
from faultbench.evaluation.alarms import NamingScorer
from faultbench.features.kernels import Kernel
from faultbench.kinds.isolation.checks import checked
from faultbench.kinds.isolation.experiment import IsolationExperiment
from faultbench.kinds.isolation.training import train
from faultbench.models import registry
from faultbench.models.svm import Svm, load_compiled

LIMITS = dict(zip("123456789", (10, 10, 10, 10, 10, 8, 600, 5, None), strict=True))  # samples
OTHER_WINDS = (None, None, (20, 8, 23, 16, 5, 17, 21), (16, 18, 20, 17, 10, 7))


def model_for(config, data):
    config, problem = checked(config, data)
    return train(problem, config).model


def held_out_accuracy(data, seed, folds, classifier):
    validation = {"shuffle": True, "outer_folds": folds}
    config = IsolationConfig(dataset={}, seed=seed, validation=validation, classifier=classifier)
    experiment = IsolationExperiment(config, data, brief=True)
    return (
        1
        - experiment.trial(
            {task.name: task.function(*task.arguments) for task in experiment.tasks()}
        ).held_out
    )


def wind_turbine(runs=12):
    config = load_config(PROJECT / "configs/wind_turbine.yaml")
    model, tally = model_for(config, load_dataset(config.dataset)), NamingScorer(["normal"])
    late = {fault.label: [] for fault in BENCHMARK[:5]}
    for seed in range(1, runs + 1):
        run = simulate(Scenario(wind=OTHER_WINDS[seed % 4], random_times=seed % 4 > 0), seed)
        verdicts, labels = (
            model.score(run.table[list(model.names)].to_numpy()),
            run.table["fault"].to_numpy(str),
        )
        tally.add(labels, verdicts.fault, verdicts.alarm, np.arange(len(labels)) == 0)
        for label, delays in late.items():
            if (plain := (labels == label) & (run.misreading >= 6)).any():
                named = (labels == label) & (verdicts.fault == label)
                delays.append(max(int(named.argmax() - plain.argmax()), 0) if named.any() else np.inf)
    naming = tally.summary()
    lines = [
        {
            "fault": line["fault"],
            "missed": f"{line['missed']} of {line['episodes']}",
            "rows named": line["named"],
            "mean delay": line["delay_rows"],
            "longest": line["longest_delay_rows"],
            "longest after 6 deviations": max(late.get(line["fault"], []), default=None),
            "limit": LIMITS[line["fault"]],
            "false alarms": line["false_alarms"],
        }
        for line in naming["faults"]
        if line["rows"]
    ]
    counts = ("normal_rows", "false_alarms", "false_alarm_rows", "lingering_rows")
    show(
        f"Wind turbine, {runs} simulated runs", lines, ", ".join(f"{key}: {naming[key]:,}" for key in counts)
    )


def tennessee_files(folder, classes):
    files = [
        {"path": folder / f"tennessee_eastman/d{c:02}.dat.gz", "label": c, "transpose": c == 0}
        for c in classes
    ]
    return load(path=files, normal=0, ordered=True)


def tennessee_tests(folder, classes):
    return {c: load(path=folder / f"tennessee_eastman/d{c:02}_te.dat.gz").values for c in classes}


def tennessee(seeds=3):
    if not (folder := data_folder()):
        return
    data, tests = tennessee_files(folder, range(22)), tennessee_tests(folder, range(22))
    models = (model_for(IsolationConfig(dataset={}, seed=seed), data) for seed in range(seeds))
    right = np.array(
        [[(m.score(rows).fault[160:] == str(c)).mean() for c, rows in tests.items()] for m in models]
    )
    by_seed = ", ".join(f"{share:.1%}" for share in right.mean(axis=1))
    lines = [{str(c): round(100 * share) for c, share in enumerate(right.mean(axis=0))}]
    show("Tennessee Eastman: test rows from 161 on that are named correctly, %", lines, f"By seed: {by_seed}")


def rig_problems(folder):
    """Each as a table of readings, its labels and the normal one. The hydraulic rig has four components."""
    hydraulic = pd.read_csv(folder / "hydraulic/cycle_means.csv.gz")
    for component, normal in {"cooler": 100, "valve": 100, "pump_leak": 0, "accumulator": 130}.items():
        yield (
            f"hydraulic, {component}",
            hydraulic.iloc[:, :17],
            hydraulic[component].to_numpy(str),
            str(normal),
        )
    pronto = pd.concat([pd.read_csv(folder / f"pronto/day{day}.csv.gz") for day in (2, 4)])
    yield "pronto", pronto.drop(columns="Fault"), pronto["Fault"].to_numpy(str), "Normal"


def rig_accuracies(table, labels, normal, peers):
    """Trained on the first 60% of each unbroken run of a label, and scored on the rest."""
    early, values = np.zeros(len(labels), bool), table.to_numpy(float)
    for run in stretches(labels, len(labels)):
        early[run.start : run.start + int(0.6 * (run.stop - run.start))] = True
    named = {}
    for title, ordered in (("auto", False), ("auto, ordered", True)):
        data = Dataset(values[early], tuple(table), labels[early] != normal, labels[early], ordered)
        named[title] = model_for(IsolationConfig(dataset={}), data).score(values[~early]).fault
    for title, peer in peers.items():
        named[title] = peer.fit(values[early], labels[early]).predict(values[~early])
    return {title: float((names == labels[~early]).mean()) for title, names in named.items()}


def rigs():
    if not (folder := data_folder()):
        return
    peers = {"LDA": LinearDiscriminantAnalysis(), "random forest": RandomForestClassifier(random_state=0)}
    shares = pd.DataFrame({name: rig_accuracies(*rest, peers) for name, *rest in rig_problems(folder)}).T
    shares.loc["mean"] = shares.mean()
    lines = shares.map("{:.1%}".format).reset_index(names="rig").to_dict("records")
    show("Real rigs: the last 40% of each run, named correctly", lines, "unknown counts as wrong.")


def road_lenses(folder):
    return load(path=folder / "road_lenses/data.csv", label="quality", normal=3)


def steel_plates(folder):
    names = folder / "steel_plates/Faults27x7_var"
    kinds = names.read_text().split()[-7:]
    return load(path=folder / "steel_plates/Faults.NNA", column_names=names, label_columns=kinds)


def classifiers(seeds=5):
    if not (folder := data_folder()):
        return
    lenses, plates = road_lenses(folder), steel_plates(folder)
    lines = []
    for name in ("auto", *(name for name in registry.classifiers() if name not in ("mddm", "logistic"))):
        lines.append({"classifier": name})
        for title, data, folds in (("road lenses", lenses, 5), ("steel plates", plates, 10)):
            shares = [
                held_out_accuracy(data, seed, folds, name)
                for seed in range(seeds if name in ("auto", "trees") else 1)
            ]
            spread = f" ({min(shares):.1%} to {max(shares):.1%})" if len(shares) > 1 else ""
            lines[-1][title] = f"{np.mean(shares):.1%}{spread}"
    show(
        "Accuracy on shuffled folds",
        lines,
        f"auto and trees show the mean and range of {seeds} seeds; the others use one.",
    )


def hull(rows=20_000):
    def clouds(variables, classes, apart):
        rng = np.random.default_rng(1)
        labels, points = rng.integers(classes, size=2 * rows), rng.normal(size=(2 * rows, variables))
        return points + apart * np.outer(labels, np.arange(variables) == 0), labels

    sets = {
        "2 moons, 2 variables": ("rbf", *make_moons(2 * rows, noise=0.25, random_state=1)),
        "2 clouds, 2 variables, linear": ("linear", *clouds(2, 2, 3)),
        "3 clouds, 5 variables": ("rbf", *clouds(5, 3, 3)),
        "2 clouds, 10 variables": ("rbf", *clouds(10, 2, 3)),
        "4 clusters, 20 variables": (
            "rbf",
            *make_classification(2 * rows, 20, n_informative=12, random_state=1),
        ),
        "2 clouds far apart, 3 variables, linear": ("linear", *clouds(3, 2, 10)),
    }
    load_compiled()
    lines = []
    for name, (kernel, points, labels) in sets.items():
        points = (points - points[:rows].mean(axis=0)) / points[:rows].std(axis=0)
        svm, training = Svm(Kernel(kernel, points.shape[1] ** 0.5), 10.0), (points[:rows], labels[:rows])
        began = time.process_time()
        whole = svm.fit(*training)
        middle = time.process_time()
        reduced, kept, exact = svm.fit_on_hulls(*training, Hull())
        seconds = middle - began, time.process_time() - middle
        accuracy = [
            (vote.predict(points[rows:]).argmax(axis=1) == labels[rows:]).mean() for vote in (whole, reduced)
        ]
        lines.append(
            {
                "simulated set": name,
                "rows kept": len(kept),
                "exact": exact,
                "margin": f"{whole.margin:.4f}, {reduced.margin:.4f}",
                "accuracy": "{:.2%}, {:.2%}".format(*accuracy),
                "CPU seconds": "{:.3f}, {:.3f}".format(*seconds),
                "times faster": round(seconds[0] / seconds[1], 1),
            }
        )
    show(
        f"Hull reduction of {rows:,} rows",
        lines,
        "Each pair is on all rows, then with the reduction counted in.",
    )


HEURISTICS = {
    "kinds.isolation.blend": "_PREFERENCE _NEGLIGIBLE_BRIER _LEAST_WEIGHT _TAIL",
    "kinds.isolation.examples": "_LONGEST_SPREAD _BLUR _MOST_BLUR",
    "kinds.isolation.tuning": "_BEYOND _FEW_TREES _NORMAL_SHARE _MARGIN_GAIN _RULE_GAIN _STEADY_GAIN",
    "kinds.isolation.model": "_DOUBT",
    "models.discriminants": "_OWN_SHARE _FREEDOM _LEAST_SHRINKAGE",
    "models.forest": "_FEW_TRIED",
    "alarms.envelopes": "_LEAST_ROOM _ROOM_FOR_FEW _SEVERITY _UNEXPLAINED",
}


def isolation_measure(folder):
    """Percent named correctly, on parts of the published sets that take a few seconds in all."""
    *hydraulic, (_, flows, states, normal) = rig_problems(folder)
    known, new = (0, 3, 5, 10, 11, 13, 15, 20), (2, 4, 14, 19)
    plant, tests = tennessee_files(folder, known), tennessee_tests(folder, known + new)
    plates = steel_plates(folder)
    held = np.arange(len(plates)) % 3 == 0

    def measure():
        shares = {
            "hydraulic": np.mean([[*rig_accuracies(*rest, {}).values()] for _, *rest in hydraulic]),
            "PRONTO": np.mean([*rig_accuracies(flows[::5], states[::5], normal, {}).values()]),
        }
        named = model_for(IsolationConfig(dataset={}), plates.take(~held)).score(plates.values[held]).fault
        shares["steel plates"] = np.mean(named == plates.labels[held])
        model = model_for(IsolationConfig(dataset={}), plant)
        names = {c: model.score(rows).fault[160:] for c, rows in tests.items()}
        shares["Tennessee"] = np.mean([names[c] == str(c) for c in known])
        shares["its normal rows"] = np.mean(names[0] == "0")
        shares["its new faults"] = np.mean([names[c] == "unknown" for c in new])
        return {title: round(100 * float(share), 1) for title, share in shares.items()}

    return measure


def heuristics_isolation():
    if folder := data_folder():
        constants = [f"{home}.{name}" for home, names in HEURISTICS.items() for name in names.split()]
        halve_and_double("Rows named correctly, %", isolation_measure(folder), constants)


TABLES = (wind_turbine, tennessee, rigs, classifiers, hull, heuristics_isolation)
