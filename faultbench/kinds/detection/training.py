"""The whole procedure on one set of training rows. The held-out estimate repeats all of it."""

import time
from dataclasses import dataclass, replace

import numpy as np

from faultbench.alarms.guard import Guard
from faultbench.alarms.result import AlarmRule
from faultbench.alarms.sensors import stuck_after
from faultbench.arrays import Floats, Ints, starts_of
from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.evaluation.rates import weighted_error
from faultbench.evaluation.splits import fault_episodes
from faultbench.features.autoregression import Autoregression
from faultbench.features.cleaning import look_like_codes, without_outliers
from faultbench.features.corrections import Corrections
from faultbench.features.step import Stream
from faultbench.features.timing import Timing
from faultbench.kinds.detection.model import DetectionModel, Pipeline
from faultbench.kinds.detection.selection import Selection, selection_for
from faultbench.kinds.detection.unlabelled import fit_unlabelled
from faultbench.selection.brier import load_loops
from faultbench.selection.objective import Objective
from faultbench.selection.optimizers import SearchRecord
from faultbench.selection.weighted_error import load_solver

# Heuristics, tried on labelled series of servers, waterworks, a pump rig and Tennessee Eastman.
_MAJORITIES = (AlarmRule(2, 3), AlarmRule(3, 5), AlarmRule(5, 9))
_LASTS = 10  # times n rows, for the usual fault; at 2, a third of a server's later faults were missed
_RULE_GAIN = 0.005  # in balanced error, which a slower rule must save


@dataclass(frozen=True)
class Searched:
    selection: Selection
    objective: Objective
    record: SearchRecord


@dataclass(frozen=True)
class Training:
    model: DetectionModel
    hyperparameters: dict[str, float]
    seconds: dict[str, float]
    searched: Searched | None = None  # None when there are no faults to search by


def train(data: Dataset, config: DetectionConfig) -> Training:
    # A fresh worker would otherwise count the loading as search time.
    (load_loops if config.classifier.is_calibrated and data.is_fault.any() else load_solver)()
    started = time.perf_counter()
    corrections = Corrections.fit(data)
    corrected = corrections.applied_to(data)
    if not data.is_fault.any():
        cleaned = replace(data, values=without_outliers(corrected.values, data.is_fault))
        fitted, inputs = fit_unlabelled(cleaned, config)
        model = _model(fitted.pipeline, data, corrections, config, inputs)
        seconds = {"search_s": 0.0, "fit_s": time.perf_counter() - started}
        return Training(model, fitted.hyperparameters, seconds)
    selection = selection_for(corrected, config)
    objective = selection.objective()
    prepared = time.perf_counter()
    record = selection.search(objective)
    found = time.perf_counter()
    fitted = selection.fit(objective.best.candidate)
    model = _model(fitted.pipeline, data, corrections, config)
    if fitted.out_of_fold and data.ordered and not (config.alarm.n or config.validation.shuffle):
        model = replace(model, rule=_steadier_rule(model, data, *fitted.out_of_fold))
    seconds = {
        "prepare_s": prepared - started,
        "search_s": found - prepared,
        "fit_s": time.perf_counter() - found,
    }
    return Training(model, fitted.hyperparameters, seconds, Searched(selection, objective, record))


def _model(
    pipeline: Pipeline,
    data: Dataset,
    corrections: Corrections,
    config: DetectionConfig,
    inputs: Floats | None = None,
) -> DetectionModel:
    """`inputs` are those that a detector of normal rows was fitted on."""
    rule = AlarmRule(config.alarm.k, config.alarm.n or 1)
    model = DetectionModel(data.names, pipeline, None, rule, levels=data.levels, corrections=corrections)
    scaled = pipeline.scaler.transform(without_outliers(corrections.apply(data.values), data.is_fault))
    if config.alarm.guard and len(model.guarded):
        guard = _guard(model, data, scaled, config, inputs)
        if data.ordered:
            may_rest = data.is_text | np.isin(data.names, data.conditions)
            guard = replace(
                guard, stuck_after=np.where(may_rest, 0, stuck_after(data.values, data.sequences))
            )
        model = replace(model, guard=guard)
    if pipeline.is_dynamic:
        return replace(model, timing=Timing.fit(data.time, starts_of(data.sequences, len(data))))
    if config.classifier.learner.weighs_correlations:
        normal = pipeline.steps.transform(scaled, Stream(data.sequences))[~data.is_fault]
        whitener, _ = Autoregression.fit(normal, np.zeros(len(normal), np.int64), range(1))
        return replace(model, explainer=whitener)
    return model


def _guard(
    model: DetectionModel, data: Dataset, scaled: Floats, config: DetectionConfig, inputs: Floats | None
) -> Guard:
    normal, has_faults = ~data.is_fault, data.is_fault.any()
    if model.pipeline.is_dynamic:
        assert inputs is not None
        return Guard.for_residuals(inputs)
    if config.classifier.learner.baseline and not has_faults:
        # T^2 and SPE already watch every column that moves, and this baseline must stay the one users know.
        return Guard.for_frozen_columns()
    guard = Guard.for_rows(scaled[np.ix_(normal, model.guarded)])
    if not (config.classifier.is_calibrated and has_faults):
        return guard
    # Outliers that an inspection passed are normal, unless they are error codes.
    shown = np.where(look_like_codes(data.values[normal]), np.nan, data.values[normal])
    shown = model.pipeline.scaler.transform(model.corrections.apply(shown))
    a1, a2 = config.weights.normalised
    return guard.tolerating(shown[:, model.guarded], caution=max(a1 / max(a2, 0.01), 1) ** 0.5)


def _steadier_rule(model: DetectionModel, data: Dataset, learnt: Ints, out_of_fold: Floats) -> AlarmRule:
    """k of n, where faults last far longer than n rows and that has the lower balanced error out of fold.

    A score that hovers at its limit would otherwise start an alarm every few rows.
    """
    length = np.median([run.stop - run.start for run in fault_episodes(data)])
    if not (rules := [rule for rule in _MAJORITIES if _LASTS * rule.n <= length]):
        return model.rule
    log_odds = model.score(data.values, data.sequences).score
    log_odds[learnt], rules = out_of_fold, [model.rule, *rules]
    alarms = (rule.apply(log_odds > 0, data.sequences) for rule in rules)
    errors = np.array([weighted_error(alarm, data.is_fault) for alarm in alarms])
    return rules[int(np.argmax(errors <= errors.min() + _RULE_GAIN))]
