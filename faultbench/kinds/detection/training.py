"""The whole procedure on one set of training rows. The held-out estimate repeats all of it."""

import time
from dataclasses import dataclass, replace

import numpy as np

from faultbench.alarms.guard import Guard
from faultbench.alarms.result import AlarmRule
from faultbench.config.detection import DetectionConfig
from faultbench.data.dataset import Dataset
from faultbench.features.autoregression import Autoregression
from faultbench.features.cleaning import without_outliers
from faultbench.features.step import Stream
from faultbench.kinds.detection.model import DetectionModel, Pipeline
from faultbench.kinds.detection.selection import Fitted, Selection
from faultbench.kinds.detection.unlabelled import fit_unlabelled
from faultbench.selection.fold_loop import load_solver
from faultbench.selection.objective import Objective
from faultbench.selection.optimizers import SearchRecord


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
    load_solver()  # a fresh worker would otherwise count that as search time
    started = time.perf_counter()
    data = replace(data, values=without_outliers(data.values, data.is_fault))
    if not data.is_fault.any():
        fitted, inputs = fit_unlabelled(data, config)
        model = _with_guard(fitted, data, config, inputs if fitted.pipeline.is_dynamic else None)
        return Training(
            model, fitted.hyperparameters, {"search_s": 0.0, "fit_s": time.perf_counter() - started}
        )
    selection = Selection(data, config)
    objective = selection.objective()
    prepared = time.perf_counter()
    record = selection.search(objective)
    found = time.perf_counter()
    fitted = selection.fit(objective.best.candidate)
    model = _with_guard(fitted, data, config)
    seconds = {
        "prepare_s": prepared - started,
        "search_s": found - prepared,
        "fit_s": time.perf_counter() - found,
    }
    return Training(model, fitted.hyperparameters, seconds, Searched(selection, objective, record))


def _with_guard(
    fitted: Fitted, data: Dataset, config: DetectionConfig, residuals: np.ndarray | None = None
) -> DetectionModel:
    pipeline = fitted.pipeline
    scaled, normal = pipeline.scaler.transform(data.values), ~data.is_fault
    if not config.alarm.guard:
        guard = None
    elif residuals is not None:
        guard = Guard.for_residuals(residuals, data.values, data.sequences)
    elif config.classifier.learner.baseline and not data.is_fault.any():
        # T^2 and SPE already watch every column that moves, and this baseline must stay the one users know.
        guard = Guard.for_frozen_columns()
    else:
        guard = Guard.for_rows(scaled[np.ix_(normal, pipeline.scaler.informative)])
    explainer = _explainer(pipeline, scaled, data) if config.classifier.learner.weighs_correlations else None
    return DetectionModel(data.names, pipeline, guard, AlarmRule(config.alarm.k, config.alarm.n), explainer)


def _explainer(pipeline: Pipeline, scaled: np.ndarray, data: Dataset) -> Autoregression | None:
    if pipeline.is_dynamic:
        return None
    inputs = pipeline.steps.transform(scaled, Stream(data.sequences))[~data.is_fault]
    return Autoregression.fit(inputs, np.zeros(len(inputs), np.int64), range(1))[0]
