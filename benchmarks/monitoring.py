"""How well models learnt from normal rows alone detect faults, and how often they alarm falsely."""

import numpy as np

from benchmarks.common import config, data_folder, load, show
from faultbench.data.dataset import Dataset
from faultbench.evaluation.alarms import AlarmScorer
from faultbench.kinds.detection.experiment import checked
from faultbench.kinds.detection.normal.model import NormalModel
from faultbench.kinds.detection.training import train


def model_for(data, **blocks):
    settings, data = checked(config(**blocks), data)
    if settings.learns_normal(data.is_fault.any()):
        return NormalModel.fit(data, settings)[0]
    return train(data, settings).model


def tennessee_rates(folder, variables=None, **blocks):
    """Detection of each fault from row 161 on, and the alarms on the normal test file."""
    folder = folder / "tennessee_eastman"
    model = model_for(
        load(path=folder / "d00.dat.gz", transpose=True, ordered=True, variables=variables), **blocks
    )
    alarms = [
        model.score(load(path=folder / f"d{fault:02}_te.dat.gz", variables=list(model.names)).values).alarm
        for fault in range(22)
    ]
    return np.array([alarm[160:].mean() for alarm in alarms[1:]]), alarms[0]


def skab_counts(folder, **blocks):
    """Train on each run's first 400 rows without labels, score the rest as a new file, and pool."""
    scorer, paths = AlarmScorer(), sorted(folder.glob("skab/*/[0-9]*.csv"))
    for path in paths:
        run = load(path=path, time="datetime", label="anomaly", normal=0, ignore="changepoint")
        model = model_for(Dataset(run.values[:400], run.names, np.zeros(400, bool), ordered=True), **blocks)
        result = model.score(run.values[400:])
        scorer.add(result.raised, result.answered, run.is_fault[400:], stream=str(path))
    found = scorer.summary()
    return {
        "runs": len(paths),
        "F1": found["f1_score"],
        "false alarms": found["false_alarm_rate"],
        "misses": found["miss_rate"],
    }


def normal_rows(rows, variables, rng, memory=0.0):
    """Simulated: a few shared causes, and rows that each keep `memory` of the last."""
    values = rng.normal(size=(rows, variables)) + rng.normal(size=(rows, 3)) @ rng.normal(size=(3, variables))
    for row in range(1, rows if memory else 0):
        values[row] = memory * values[row - 1] + np.sqrt(1 - memory**2) * values[row]
    return values


def false_alarm_rate(rows, variables, seeds, ordered=False, **blocks):
    rates = []
    for seed in range(seeds):
        values = normal_rows(rows + 2000, variables, np.random.default_rng(seed), 0.6 * ordered)
        data = Dataset(
            values[:rows], tuple(map(str, range(variables))), np.zeros(rows, bool), ordered=ordered
        )
        rates.append(model_for(data, **blocks).score(values[rows:]).alarm.mean())
    return float(np.mean(rates))


def tennessee():
    if folder := data_folder():
        lines = []
        for name, blocks in (
            ("default", {}),
            ("default, no sensor checks", {"alarm": {"guard": False}}),
            ("pca, dynamics", {"classifier": "pca", "dynamics": True}),
            ("svdd", {"classifier": "svdd"}),
            ("pca", {"classifier": "pca"}),
        ):
            detection, normal = tennessee_rates(folder, **blocks)
            by_fault = " ".join(f"{100 * rate:.0f}" for rate in detection)
            lines.append(
                {
                    "model": name,
                    "detection": detection.mean(),
                    "false alarms": normal.mean(),
                    "faults 1-21, %": by_fault,
                }
            )
        show("Tennessee Eastman, trained on d00", lines)


def skab():
    if folder := data_folder():
        models = {"default": {}, "pca": {"classifier": "pca"}}
        show("SKAB", [{"model": name, **skab_counts(folder, **blocks)} for name, blocks in models.items()])


def false_alarms():
    detectors = [
        {"name": "pca"},
        *({"name": n, "kernel": k} for n in ("svdd", "mddm") for k in ("rbf", "linear", "poly")),
    ]
    cases = {" ".join(d.values()): {"classifier": d} for d in detectors}
    cases |= {"default": {}, "default, ordered": {"ordered": True}}
    cases |= {
        f"{n}, dynamics": {"classifier": n, "ordered": True, "dynamics": True}
        for n in ("pca", "svdd", "mddm")
    }
    sizes = ((100, 36, 30), (300, 8, 10), (1000, 36, 4))
    lines = [
        {"detector": name} | {f"{n} x {p}": false_alarm_rate(n, p, seeds, **case) for n, p, seeds in sizes}
        for name, case in cases.items()
    ]
    show("False alarms on fresh simulated rows at a 1% limit, guard included", lines)


TABLES = (tennessee, skab, false_alarms)
