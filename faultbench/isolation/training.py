"""The whole procedure on one set of training rows. The held-out estimate repeats all of it."""

import time
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faultbench import progress
from faultbench.arrays import Floats, Ints
from faultbench.config.isolation import IsolationConfig
from faultbench.isolation.beliefs import Believer
from faultbench.isolation.blanks import optional_columns
from faultbench.isolation.classifiers import Setting, fit_classifier
from faultbench.isolation.envelopes import Envelopes
from faultbench.isolation.examples import Examples
from faultbench.isolation.model import IsolationModel
from faultbench.isolation.problem import Problem
from faultbench.isolation.selection import Choice, choose
from faultbench.preprocess.wild_cells import without_wild_cells
from faultbench.verdicts import AlarmRule

# Neighbouring rows are alike, so new normal rows go further than a quantile of the held-out ones.
_BEYOND = 0.5  # of the way from their median to that quantile
_STRETCH = 100  # of many normal rows, a sample is taken in runs of this length


@dataclass(frozen=True)
class Trained:
    model: IsolationModel
    choice: Choice
    hyperparameters: dict[str, int | float]
    seconds: dict[str, float]


def train(problem: Problem, config: IsolationConfig) -> Trained:
    """`config` must have its defaults filled in."""
    alarm, marks = config.alarm, [time.perf_counter()]
    assert alarm.k and alarm.n and alarm.steady
    optional, data = optional_columns(problem.data.values), problem.data
    if problem.has_normal:
        problem = replace(problem, data=replace(data, values=without_wild_cells(data.values, data.is_fault)))
    examples = Examples(problem, config)
    marks.append(time.perf_counter())
    choice = choose(examples, config)
    marks.append(time.perf_counter())
    used, classifier, hyperparameters = _fit(examples, choice, config)
    marks.append(time.perf_counter())
    model = IsolationModel(
        names=problem.data.names,
        labels=problem.labels,
        has_normal=problem.has_normal,
        features=examples.map,
        gauge=examples.gauge,
        used=used,
        classifier=classifier,
        leads=np.maximum(_leads(problem, choice, config), alarm.lead),
        envelopes=Envelopes.around(examples.ranges, problem.has_normal) if alarm.unknown else None,
        rule=AlarmRule(alarm.k, alarm.n),
        steady=alarm.steady,
        optional=optional,
    )
    spent = np.diff([*marks, time.perf_counter()]).tolist()
    seconds = dict(zip(("features_s", "search_s", "fit_s", "limits_s"), spent, strict=True))
    return Trained(model, choice, hyperparameters, seconds)


def _fit(examples: Examples, choice: Choice, config: IsolationConfig) -> tuple[Ints, Believer, Setting]:
    used, count = examples.features_of(choice.variables), len(examples.problem.labels)
    return used, *fit_classifier(
        examples.inputs[:, used], examples.classes, count, config.classifier, choice.setting, config.seed
    )


def _leads(problem: Problem, choice: Choice, config: IsolationConfig) -> Floats:
    """For each fault, the lead over normal that its belief seldom reaches on normal rows it never saw.

    A fault that looks like normal gets a high bar, and the others keep a bar of 0. Each fold learns its own
    residuals too, as a new normal row differs from an old one mostly by fitting those a little worse.
    """
    faults, rate = len(problem.labels) - problem.has_normal, config.alarm.false_alarm
    if not problem.has_normal or rate is None or rate == 1:
        return np.zeros(faults)
    fold_of, seen = problem.folds(config.validation.folds, config.shuffle_seed), []
    folds = [
        fold
        for fold in np.unique(fold_of[problem.classes == 0])
        if (problem.classes[fold_of != fold] == 0).any()
    ]
    for done, fold in enumerate(folds, 1):
        progress.report(done / (len(folds) + 1))
        examples, held = Examples(problem.take(fold_of != fold), config), problem.take(fold_of == fold)
        used, classifier, _ = _fit(examples, choice, config)
        rows = np.flatnonzero(held.settled(examples.map.memory))
        rows = rows[np.arange(len(rows)) // _STRETCH % (len(rows) // config.classifier.max_rows + 1) == 0]
        beliefs = classifier.beliefs(examples.inputs_of(held.data, rows)[:, used])
        # A lead that lasts for fewer than k rows raises no alarm.
        lasting = sliding_window_view(
            beliefs[:, 1:] - beliefs[:, :1], min(config.alarm.k or 1, len(rows)), axis=0
        )
        seen.append(lasting.min(axis=2))
    if not seen:
        return np.zeros(faults)
    middle, high = np.quantile(np.vstack(seen), [0.5, 1 - rate / faults], axis=0)
    return np.minimum(high + _BEYOND * (high - middle), (1 + high) / 2)
