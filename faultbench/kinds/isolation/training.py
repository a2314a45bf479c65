"""The whole procedure on one set of training rows. The held-out estimate repeats all of it."""

import time
from dataclasses import dataclass, replace

import numpy as np

from faultbench.alarms.envelopes import Envelopes
from faultbench.alarms.result import AlarmRule
from faultbench.config.isolation import IsolationConfig
from faultbench.features.cleaning import optional_columns, without_outliers
from faultbench.kinds.isolation.examples import Examples
from faultbench.kinds.isolation.margins import needed_margins
from faultbench.kinds.isolation.model import IsolationModel
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.selection import Choice, choose, fit_choice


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
        features=examples.map,
        gauge=examples.gauge,
        used=used,
        classifier=classifier,
        leads=np.maximum(needed_margins(problem, choice, config), alarm.lead),
        envelopes=Envelopes.around(examples.ranges, problem.has_normal) if alarm.unknown else None,
        rule=AlarmRule(alarm.k, alarm.n),
        steady=alarm.steady,
        optional=optional,
    )
    spent = np.diff([*marks, time.perf_counter()]).tolist()
    seconds = dict(zip(("features_s", "search_s", "fit_s", "limits_s"), spent, strict=True))
    return Trained(model, choice, hyperparameters, seconds)
