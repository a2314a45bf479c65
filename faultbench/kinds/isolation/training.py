"""The whole procedure on one set of training rows. The held-out estimate repeats all of it."""

import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faultbench import progress
from faultbench.alarms.envelopes import Envelopes
from faultbench.alarms.result import AlarmRule
from faultbench.arrays import Bools, Floats, columns_of
from faultbench.config.isolation import IsolationConfig
from faultbench.features.cleaning import optional_columns, without_outliers
from faultbench.kinds.held_out import Fold, Trained
from faultbench.kinds.isolation.examples import Examples
from faultbench.kinds.isolation.model import IsolationModel
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.selection import Choice, choose, fit_choice, with_trees

# Neighbouring rows are alike, so new normal rows go further than a quantile of the held-out ones.
_BEYOND = 0.5  # of the way from their median to that quantile
_STRETCH = 100  # of many normal rows, a sample is taken in runs of this length
_FEW_TREES = 15


@dataclass(frozen=True, kw_only=True)
class FullRun(Trained):
    model: IsolationModel


@dataclass(frozen=True, kw_only=True)
class FoldRun(Fold):
    named: np.ndarray
    alarm: Bools
    judged: Bools


def train(problem: Problem, config: IsolationConfig, brief: bool = False) -> FullRun:
    """`config` must have its defaults filled in."""
    alarm, marks = config.alarm, [time.perf_counter()]
    assert alarm.k and alarm.n and alarm.steady
    optional, data = optional_columns(problem.data.values), problem.data
    if problem.has_normal:
        problem = replace(problem, data=replace(data, values=without_outliers(data.values, data.is_fault)))
    examples = Examples(problem, config)
    marks.append(time.perf_counter())
    choice = choose(examples, config)
    marks.append(time.perf_counter())
    used, classifier, hyperparameters = fit_choice(examples, choice, config)
    marks.append(time.perf_counter())
    model = IsolationModel(
        names=problem.data.names,
        labels=problem.labels,
        has_normal=problem.has_normal,
        features=examples.steps,
        scaler=examples.scaler,
        used=used,
        classifier=classifier,
        margins=np.maximum(_needed_margins(problem, choice, config), alarm.lead),
        envelopes=Envelopes.around(examples.ranges, problem.has_normal) if alarm.unknown else None,
        rule=AlarmRule(alarm.k, alarm.n),
        steady=alarm.steady,
        optional=optional,
    )
    spent = np.diff([*marks, time.perf_counter()]).tolist()
    seconds = dict(zip(("features_s", "search_s", "fit_s", "limits_s"), spent, strict=True))
    return FullRun(
        model=model,
        selected=np.array(choice.variables),
        hyperparameters=hyperparameters,
        seconds=seconds,
        record=choice.record,
    )


def score_fold(training: Problem, test: Problem, config: IsolationConfig, brief: bool) -> FoldRun:
    """As `monitor` would score those rows."""
    trained = train(training, config)
    result = trained.model.score(test.data.values, test.data.sequences)
    assert result.fault is not None
    named = np.where(result.answered, result.fault, "")
    return FoldRun(selected=trained.selected, named=named, alarm=result.raised, judged=result.answered)


def _needed_margins(problem: Problem, choice: Choice, config: IsolationConfig) -> Floats:
    """For each fault, a high quantile of P(fault) - P(normal) over out-of-fold normal rows.

    A fault that looks like normal needs a large margin, and the others none. Each fold learns its own
    residuals too, as a new normal row differs from an old one mostly by fitting those a little worse.
    """
    faults = len(problem.labels) - problem.has_normal
    if not problem.has_normal or config.alarm.false_alarm in (None, 1):
        return np.zeros(faults)
    fold_of, seen = problem.folds(config.validation.folds, config.shuffle_seed), []
    normal = problem.classes == 0
    folds = [fold for fold in np.unique(fold_of[normal]) if normal[fold_of != fold].any()]
    for done, fold in enumerate(folds, 1):
        progress.report(done / (len(folds) + 1))
        seen.append(
            _margins_seen(problem.take(fold_of != fold), problem.take(fold_of == fold), choice, config)
        )
    return _quantiles(np.vstack(seen), config) if seen else np.zeros(faults)


def _margins_seen(training: Problem, held: Problem, choice: Choice, config: IsolationConfig) -> Floats:
    examples, classifier = Examples(training, config), config.classifier
    rows = np.flatnonzero(held.settled(examples.steps.memory))
    rows = rows[np.arange(len(rows)) // _STRETCH % (len(rows) // classifier.max_rows + 1) == 0]
    inputs = examples.inputs_of(held.data, rows)

    def margins_with(trees: int) -> Floats:
        used, model, _ = fit_choice(examples, choice, with_trees(config, trees))
        probabilities = model.probabilities(columns_of(inputs, used))
        # A margin that lasts for fewer than k rows raises no alarm.
        lasting = min(config.alarm.k or 1, len(rows))
        return sliding_window_view(probabilities[:, 1:] - probabilities[:, :1], lasting, axis=0).min(axis=2)

    # A few trees scatter more than many, so where they need no margin, the whole forest would need none.
    if classifier.learner.forest and classifier.trees > 2 * _FEW_TREES:
        margins = margins_with(_FEW_TREES)
        if (_quantiles(margins, config) <= config.alarm.lead).all():
            return margins
    return margins_with(classifier.trees)


def _quantiles(margins: Floats, config: IsolationConfig) -> Floats:
    rate = (config.alarm.false_alarm or 1) / margins.shape[1]
    middle, high = np.quantile(margins, [0.5, 1 - rate], axis=0)
    return np.minimum(high + _BEYOND * (high - middle), (1 + high) / 2)
