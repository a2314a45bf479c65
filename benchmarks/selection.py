"""How good the chosen variables are: against other optimizers, and the truth."""

import numpy as np
from joblib import Parallel, delayed

from benchmarks.common import PROJECT, config, real_sets, show, simulated, simulated_sets
from faultbench.config.loader import load_config
from faultbench.kinds.detection.experiment import DetectionExperiment, checked
from faultbench.kinds.detection.selection import selection_for
from faultbench.kinds.detection.training import train


def each(function, items):
    return Parallel(n_jobs=-1)(delayed(function)(*item) for item in items)


def cost(alarm, data, a1=0.5):
    return a1 * alarm[~data.is_fault].mean() + (1 - a1) * (~alarm)[data.is_fault].mean()


def trial_of(settings, data):
    experiment = DetectionExperiment(settings, data, brief=True)
    return experiment.trial({task.name: task.function(*task.arguments) for task in experiment.tasks()})


def _planted_run(case, seed):
    settings, data = checked(
        load_config(PROJECT / f"configs/injection_case{case}.yaml"), simulated(218, 36, seed)
    )
    model, fresh = train(data, settings).model, simulated(5000, 36, 1000 + seed)
    chosen = [data.names[column] for column in model.pipeline.selected]
    return cost(model.score(fresh.values).raised, fresh, settings.weights.a1), chosen


def planted():
    lines = []
    for case, constant in ((1, 0.05), (2, 0.05), (3, 0.5)):
        costs, choices = zip(*each(_planted_run, [(case, seed) for seed in range(10)]), strict=True)
        lines.append(
            {
                "case": case,
                "dosing_rate selected": sum("dosing_rate" in chosen for chosen in choices),
                "alone": choices.count(["dosing_rate"]),
                "cost on fresh rows": np.mean(costs),
                "constant answer": constant,
                "seeds that beat it": int((np.array(costs) < constant).sum()),
            }
        )
    show("The injection configs on 10 seeds of the simulated hard case", lines)


def _optimizer_line(name, data):
    settings, data = checked(config(classifier="svdd"), data)
    selection = selection_for(data, settings)
    objective = selection.objective()
    record = selection.search(objective)
    line = {
        "data": name,
        "auto": record.objective,
        "proven": record.certified,
        "evaluations": record.evaluations,
    }
    for rival in ("gbpso", "bpso", "ga"):
        found = []
        for seed in range(10):
            objective = objective.restarted()  # the memo is shared, which changes no result
            found.append(selection.search(objective, rival, seed).objective)
        line[rival] = np.median(found)
    return line


def optimizers():
    lines = each(_optimizer_line, (simulated_sets() | real_sets()).items())
    show("Best f in 4,000 evaluations: auto, and the median of 10 runs of each rival", lines)


def _with_cap(seed, most):
    data, fresh = simulated(8000, 36, seed), simulated(30_000, 36, seed + 100)
    trained = train(data, config(optimizer={"max_rows": most, "iterations": 10}))
    return cost(trained.model.score(fresh.values).alarm, fresh), sum(trained.seconds.values())


def sampling():
    lines = []
    for most in (500, 2000, 8000):
        error, seconds = np.mean(each(_with_cap, [(seed, most) for seed in range(2)]), axis=0)
        lines.append({"optimizer.max_rows": most, "error on fresh rows": error, "training, s": seconds})
    show("What a sample costs, at 8,000 x 36 simulated rows and 500 evaluations", lines)


TABLES = (planted, optimizers, sampling)
