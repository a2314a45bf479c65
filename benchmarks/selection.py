"""How good the chosen variables are: against other optimizers, scikit-learn, and the truth."""

import numpy as np
from joblib import Parallel, delayed
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from benchmarks.common import PROJECT, config, real_sets, show, simulated, simulated_sets
from faultbench.config.loader import load_config
from faultbench.evaluation.alarms import estimate
from faultbench.evaluation.splits import outer_folds
from faultbench.kinds.detection.experiment import DetectionExperiment, checked
from faultbench.kinds.detection.selection import selection_for
from faultbench.kinds.detection.training import score_fold, train


def each(function, items):
    return Parallel(n_jobs=-1)(delayed(function)(*item) for item in items)


def balanced_error(alarm, is_fault):
    return estimate(alarm, np.ones(len(alarm), bool), is_fault).balanced.value


def _planted_run(case, seed):
    experiment = DetectionExperiment(
        load_config(PROJECT / f"configs/injection_case{case}.yaml"), simulated(218, 36, seed), True
    )
    return experiment.trial({task.name: task.function(*task.arguments) for task in experiment.tasks()})


def planted():
    lines = []
    for case, constant in ((1, 0.05), (2, 0.05), (3, 0.5)):
        trials = each(_planted_run, [(case, seed) for seed in range(10)])
        errors = np.array([trial.held_out for trial in trials])
        lines.append(
            {
                "case": case,
                "dosing_rate selected": sum("dosing_rate" in trial.selected for trial in trials),
                "alone": sum(trial.selected == ("dosing_rate",) for trial in trials),
                "held-out error": errors.mean(),
                "constant answer": constant,
                "seeds that beat it": int((errors < constant).sum()),
            }
        )
    show("The injection configs on 10 simulated data seeds", lines)


def _optimizer_line(name, data):
    settings, data = checked(config(), data)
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


def _against_forward_selection(data, held):
    ours = score_fold(data.take(~held), data.take(held), checked(config(), data)[0], brief=True)
    svc, steps = (
        SVC(class_weight="balanced"),
        [SimpleImputer(strategy="median", keep_empty_features=True), StandardScaler()],
    )
    if len(ours.selected) < len(data.names):
        steps.append(
            SequentialFeatureSelector(
                svc, n_features_to_select=len(ours.selected), scoring="balanced_accuracy"
            )
        )
    peer = make_pipeline(*steps, svc).fit(data.values[~held], data.is_fault[~held])
    return ours.alarm, ours.alarm & ~ours.novel, peer.predict(data.values[held]), len(ours.selected)


def forward_selection():
    lines = []
    for name, data in real_sets().items():
        data = checked(config(), data)[1]
        fold_of = outer_folds(data, 5)
        folds = each(_against_forward_selection, [(data, fold_of == fold) for fold in np.unique(fold_of)])
        *alarms, sizes = zip(*folds, strict=True)
        is_fault = data.is_fault[np.argsort(fold_of, kind="stable")]
        errors = [balanced_error(np.concatenate(parts), is_fault) for parts in alarms]
        methods = ("faultbench", "without the guard", "forward SVC")
        lines.append({"data": name, "variables": np.mean(sizes), **dict(zip(methods, errors, strict=True))})
    mean = {key: np.mean([line[key] for line in lines]) for key in ("variables", *methods)}
    show(
        "Held-out balanced error, on the same folds and with as many variables",
        [*lines, {"data": "mean", **mean}],
    )


def _with_cap(seed, most):
    data, fresh = simulated(8000, 36, seed), simulated(30_000, 36, seed + 100)
    trained = train(data, config(optimizer={"max_rows": most, "iterations": 10}))
    return balanced_error(trained.model.score(fresh.values).alarm, fresh.is_fault), sum(
        trained.seconds.values()
    )


def sampling():
    lines = []
    for most in (500, 2000, 8000):
        error, seconds = np.mean(each(_with_cap, [(seed, most) for seed in range(2)]), axis=0)
        lines.append({"optimizer.max_rows": most, "error on fresh rows": error, "training, s": seconds})
    show("What a sample costs, at 8,000 x 36 simulated rows and 500 evaluations", lines)


TABLES = (planted, optimizers, forward_selection, sampling)
