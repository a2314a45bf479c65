"""Every command and estimator, on a small and a large table, each beside the least that a peer would do."""

from functools import partial

import numpy as np
import pandas as pd
import pywt
from scipy.signal import lfilter
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.svm import SVC, OneClassSVM

from benchmarks.commands import reading_with_pandas, scratch, timed
from benchmarks.common import COMMAND, show
from benchmarks.search_speed import seconds
from faultbench import MDDM, SVDD, WaveletDenoiser, WrapperSelector

SIZES = {"small": (1000, 15), "large": (30_000, 40)}
NEW_ROWS = {"small": 1000, "large": 300_000}
INIT = {
    "detection": "--label state --normal ok --set ignore=yield",
    "normal rows": "--set ignore=[yield,state]",
    "isolation": "--kind isolation --label state --normal ok --set ignore=yield",
    "regression": "--target yield --set ignore=state",
    "forecast": "--target yield --horizon 24",
}


def reactor(rows, variables, seed=0):
    """Simulated hourly rows: slow shared causes, heavy tails, three faults in episodes, and a yield."""
    design, rng = np.random.default_rng(variables), np.random.default_rng(seed)
    causes = lfilter([0.3], [1, -0.95], rng.normal(size=(rows, 4)), axis=0)
    values = causes @ design.normal(0, 0.5, (4, variables)) + rng.standard_t(6, (rows, variables))
    length = max(rows // 600, 8)
    state = np.resize(np.repeat([0, 0, 0, 1, 0, 0, 2, 0, 0, 0, 3], length), rows)
    for fault in (1, 2, 3):
        values[state == fault, 3 * fault] += (-1) ** fault * (3 + fault)
    table = pd.DataFrame(values.round(3) + 50).add_prefix("sensor_")
    table.insert(0, "time", pd.date_range("2020-01-13", periods=rows, freq="h"))
    daily = 3 * np.sin(np.arange(rows) * np.pi / 12)
    output = 80 + daily + 2 * np.tanh(values[:, 0]) + values[:, 1] * values[:, 2] / 4 + rng.normal(size=rows)
    return table.assign(
        **{"yield": output.round(2), "state": np.array(["ok", "leak", "fouling", "surge"])[state]}
    )


def config_for(kind, table):
    """As a user would make it, with `init`."""
    rows = table[table["state"] == "ok"] if kind == "normal rows" else table
    rows.to_csv(f"{kind}.csv", index=False, float_format="%.3f")
    timed(*COMMAND, "init", f"{kind}.csv", *INIT[kind].split())
    return f"{kind}.yaml"


def with_classes(table, count):
    """Each class lasts ten rows at a time, and shifts the sensors in a direction of its own."""
    sensors, state = table.filter(like="sensor"), np.arange(len(table)) // 10 % count
    shifts = (
        np.random.default_rng(0).normal(0, 2, (count, sensors.shape[1])) * (np.arange(count) > 0)[:, None]
    )
    return table.assign(
        **sensors + shifts[state], state=np.where(state, np.char.mod("fault %d", state), "ok")
    )


def growth():
    def run(kind, table):
        with scratch():
            return timed(*COMMAND, "run", config_for(kind, table))

    cases = [(kind, "3,000 x 15", "3,000 x 150", reactor(3000, 15), reactor(3000, 150)) for kind in INIT]
    rows = reactor(9000, 15)
    cases.append(("isolation", "15 classes", "150 classes", with_classes(rows, 15), with_classes(rows, 150)))
    cases.append(("normal rows", "1,000 x 150", "1,000 x 1,500", reactor(1375, 150), reactor(1375, 1500)))
    lines = []
    for kind, before, after, *tables in cases:
        (first, _), (second, memory) = (run(kind, table) for table in tables)
        line = {"run": kind, "from": before, "to": after, "s": first, "then, s": second}
        lines.append(line | {"times": second / first, "MB": memory})
    show("Ten times the columns or the classes", lines)


def every_command():
    lines = {}
    for size, (rows, variables) in SIZES.items():
        with scratch():
            table = reactor(rows, variables)
            reactor(NEW_ROWS[size], variables, 1).to_csv("new.csv", index=False, float_format="%.3f")
            peers = {"new.csv": reading_with_pandas("new.csv")}

            def measure(name, *arguments, reads=None, size=size, peers=peers):
                wall, memory = timed(*COMMAND, *arguments)
                line = {f"{size}, s": wall, f"{size}, MB": memory}
                line[f"{size}, times pandas"] = wall / peers[reads] if reads else None
                lines.setdefault(name, {"command": name}).update(line)

            measure("inspect", "inspect", "new.csv", reads="new.csv")
            measure("init", "init", "new.csv", *INIT["detection"].split(), reads="new.csv")
            for name, options in INIT.items():
                measure(f"run, {name}", "run", config_for(name, table))
                apply = "predict" if "--target" in options else "monitor"
                measure(f"{apply}, {name}", apply, f"results/{name}", "new.csv", reads="new.csv")
            measure("simulate", "simulate", "injection", "--rows", NEW_ROWS[size], "--out", "simulated.csv")
    show("Every command with default settings: wall time on simulated rows", list(lines.values()))


def wavelet_by_column(X):
    """Not causal, and so a lighter job."""
    smooth, *details = pywt.wavedec(X, "db5", level=2, axis=0)
    return pywt.waverec([smooth, *(pywt.threshold(band, 3.0) for band in details)], "db5", axis=0)


def every_estimator():
    lines = {}
    for size, (rows, variables) in {"small": SIZES["small"], "large": (8000, 40)}.items():
        table = reactor(rows, variables)
        X = table.filter(like="sensor").to_numpy() - 50
        y = (table["state"] != "ok").to_numpy()
        svm, normal = OneClassSVM(nu=0.1), X[~y]
        forward = SequentialFeatureSelector(SVC(class_weight="balanced"), n_features_to_select=3)
        svdd, mddm = SVDD().fit(normal), MDDM().fit(normal[:200])
        pairs = {
            "SVDD.fit": (partial(svdd.fit, normal), partial(svm.fit, normal)),
            "SVDD.predict": (partial(svdd.predict, X), partial(svm.predict, X)),
            "SVDD.fit with faults": (partial(SVDD().fit, X, y), partial(SVC().fit, X, y)),
            "MDDM.fit": (partial(mddm.fit, normal), partial(svm.fit, normal)),
            "MDDM.predict": (partial(mddm.predict, X), partial(svm.predict, X)),
            "WaveletDenoiser": (partial(WaveletDenoiser().fit_transform, X), partial(wavelet_by_column, X)),
            # The selector searches on 2,000 rows, so its peer gets no more.
            "WrapperSelector.fit": (
                partial(WrapperSelector().fit, X, y),
                partial(forward.fit, X[:2000], y[:2000]),
            ),
        }
        for name, pair in pairs.items():
            ours, peer = (seconds(work, repeats=3 if size == "small" else 1) for work in pair)
            lines.setdefault(name, {"estimator": name}).update(
                {f"{size}, s": ours, f"{size}, times faster": peer / ours}
            )
    show("Every estimator with default settings, against scikit-learn or PyWavelets", list(lines.values()))


TABLES = (every_command, growth, every_estimator)
