"""For each fault, the lead over normal that its belief seldom reaches on normal rows it never saw.

A fault that looks like normal gets a high bar, and the others keep a bar of 0. Each fold learns its own
residuals too, as a new normal row differs from an old one mostly by fitting those a little worse.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from faultbench import progress
from faultbench.arrays import Floats, columns_of
from faultbench.config.isolation import IsolationConfig
from faultbench.kinds.isolation.examples import Examples
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.selection import Choice, fit_choice

# Neighbouring rows are alike, so new normal rows go further than a quantile of the held-out ones.
_BEYOND = 0.5  # of the way from their median to that quantile
_STRETCH = 100  # of many normal rows, a sample is taken in runs of this length
_FEW_TREES = 15


def needed_margins(problem: Problem, choice: Choice, config: IsolationConfig) -> Floats:
    faults = len(problem.labels) - problem.has_normal
    if not problem.has_normal or config.alarm.false_alarm in (None, 1):
        return np.zeros(faults)
    fold_of, seen = problem.folds(config.validation.folds, config.shuffle_seed), []
    normal = problem.classes == 0
    folds = [fold for fold in np.unique(fold_of[normal]) if normal[fold_of != fold].any()]
    for done, fold in enumerate(folds, 1):
        progress.report(done / (len(folds) + 1))
        seen.append(_leads_seen(problem.take(fold_of != fold), problem.take(fold_of == fold), choice, config))
    return _bars(np.vstack(seen), config) if seen else np.zeros(faults)


def _leads_seen(training: Problem, held: Problem, choice: Choice, config: IsolationConfig) -> Floats:
    examples, classifier = Examples(training, config), config.classifier
    rows = np.flatnonzero(held.settled(examples.map.memory))
    rows = rows[np.arange(len(rows)) // _STRETCH % (len(rows) // classifier.max_rows + 1) == 0]
    inputs = examples.inputs_of(held.data, rows)

    def leads_with(trees: int) -> Floats:
        smaller = config.model_copy(update={"classifier": classifier.model_copy(update={"trees": trees})})
        used, believer, _ = fit_choice(examples, choice, smaller)
        probabilities = believer.probabilities(columns_of(inputs, used))
        # A lead that lasts for fewer than k rows raises no alarm.
        lasting = min(config.alarm.k or 1, len(rows))
        return sliding_window_view(probabilities[:, 1:] - probabilities[:, :1], lasting, axis=0).min(axis=2)

    # A few trees scatter more than many, so where they need no bar, the whole forest would need none.
    if classifier.name == "trees" and classifier.trees > 2 * _FEW_TREES:
        leads = leads_with(_FEW_TREES)
        if (_bars(leads, config) <= config.alarm.lead).all():
            return leads
    return leads_with(classifier.trees)


def _bars(leads: Floats, config: IsolationConfig) -> Floats:
    rate = (config.alarm.false_alarm or 1) / leads.shape[1]
    middle, high = np.quantile(leads, [0.5, 1 - rate], axis=0)
    return np.minimum(high + _BEYOND * (high - middle), (1 + high) / 2)
