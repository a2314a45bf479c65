"""The whole procedure on one set of training rows. The held-out estimate repeats all of it."""

import time
from dataclasses import dataclass

import numpy as np

from faultbench.alarms.envelopes import OperatingRange
from faultbench.arrays import Bools
from faultbench.config.isolation import IsolationConfig
from faultbench.features.cleaning import optional_columns
from faultbench.features.conditions import state_codes
from faultbench.features.corrections import Compass
from faultbench.kinds.held_out import Fold, Trained
from faultbench.kinds.isolation.blend import Blend
from faultbench.kinds.isolation.examples import Examples
from faultbench.kinds.isolation.model import IsolationModel
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.selection import choose, classifier_for, fit_members
from faultbench.kinds.isolation.tuning import filters, out_of_fold, with_alarm_tuned


@dataclass(frozen=True, kw_only=True)
class FullRun(Trained):
    model: IsolationModel
    learnt_from: int  # rows


@dataclass(frozen=True, kw_only=True)
class FoldRun(Fold):
    named: np.ndarray
    alarm: Bools
    judged: Bools


def train(problem: Problem, config: IsolationConfig, brief: bool = False) -> FullRun:
    """`config` must have its defaults filled in."""
    alarm, marks = config.alarm, [time.perf_counter()]
    optional, data = optional_columns(problem.data.values), problem.data
    compass = Compass.fit(data)
    problem = problem.cleaned(compass)
    examples = Examples(problem, config)
    marks.append(time.perf_counter())
    choice = choose(examples, config)
    marks.append(time.perf_counter())
    (weights, held_out), used = out_of_fold(examples, choice, config), examples.features_of(choice.variables)
    blend = Blend(fit_members(examples, choice, config, weights)).weighted(weights)
    marks.append(time.perf_counter())
    (rules, votes), codes = filters(config), state_codes(data.values, data.names)
    model = IsolationModel(
        names=problem.data.names,
        labels=problem.labels,
        has_normal=problem.has_normal,
        features=examples.steps,
        scaler=examples.scaler,
        used=used,
        classifier=blend,
        margins=np.full(len(problem.labels) - problem.has_normal, alarm.lead),
        envelopes=examples.envelopes(codes) if alarm.unknown else None,
        rule=rules[0],
        steady=votes[0],
        optional=tuple(at for at in optional if at not in problem.conditions),  # all else rests on them
        codes=codes,
        operating=OperatingRange.fit(problem.data.values, problem.classes, problem.conditions),
        compass=compass,
    )
    if held_out:
        model = with_alarm_tuned(model, held_out, config)
    spent = np.diff([*marks, time.perf_counter()]).tolist()
    seconds = dict(zip(("features_s", "search_s", "fit_s", "limits_s"), spent, strict=True))
    return FullRun(
        model=model,
        learnt_from=len(examples.rows),
        selected=np.array(choice.variables),
        hyperparameters=classifier_for(config, choice.setting, len(used))[1],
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
