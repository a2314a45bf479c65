"""Whether a config and its data make an isolation problem, found out before any work is done."""

from dataclasses import replace

import numpy as np

from faultbench.config.isolation import Features, IsolationConfig, Residual
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.features.cleaning import outlier_notes
from faultbench.features.corrections import Compass
from faultbench.kinds.constraints import with_constraints_settled
from faultbench.kinds.isolation.problem import Problem
from faultbench.kinds.isolation.signals import LEAST_NORMAL
from faultbench.wording import counted

_MOST_CLASSES = 200
_WINDOWS = (4, 16, 64, 256, 1024)
_LAGS = 8


def checked(config: IsolationConfig, data: Dataset) -> tuple[IsolationConfig, Problem]:
    """The config with the defaults that depend on the data, and the problem that the data poses."""
    _require_classes(data)
    if config.dataset.normal and not data.is_fault.any():
        raise InputError(
            f"{data.source}: every label is in dataset.normal, so there is nothing to tell apart."
        )
    spec = config.dataset
    entries = spec.path if isinstance(spec.path, list) else []
    timed = spec.faults_from_row or any(getattr(entry, "faults_from_row", None) for entry in entries)
    data = replace(data, ordered=data.ordered or (spec.ordered is None and bool(timed or spec.sequence)))
    if data.is_fault.any():
        notes = outlier_notes(Compass.fit(data).apply(data.values), data.is_fault, data.names)
        data = replace(data, notes=(*data.notes, *notes))
    problem = Problem.of(data)
    _require_order(config, data)
    filled = {"features": _features(config, problem)}
    return with_constraints_settled(config, data).model_copy(update=filled), problem


def _require_classes(data: Dataset) -> None:
    if data.labels is None:
        raise InputError(f"{data.source}: isolation learns from labelled faults. Name them in dataset.label.")
    labels, counts = np.unique(data.labels, return_counts=True)
    if len(labels) < 2:
        raise InputError(
            f"{data.source}: every row is labelled '{labels[0]}', so there is nothing to tell apart. "
            "Add rows with other labels, or use kind: detection."
        )
    if len(labels) > _MOST_CLASSES or np.median(counts) < 2:
        raise InputError(
            f"{data.source} has {len(labels):,} different labels in {counted(len(data), 'row')}, which look "
            "like measurements or ids. dataset.label must name a column of classes, each with several rows."
        )


def _require_order(config: IsolationConfig, data: Dataset) -> None:
    residuals = config.features.residuals if isinstance(config.features.residuals, list) else []
    asked = {
        "features.windows": config.features.windows,
        "features.residuals.lags": any(residual.lags for residual in residuals),
        "alarm.k": (config.alarm.k or 1) > 1,
        "alarm.n": (config.alarm.n or 1) > 1,
        "alarm.steady": (config.alarm.steady or 1) > 1,
    }
    for key in (key for key, given in asked.items() if given and not data.ordered):
        raise InputError(
            f"{key} needs rows in time order. If those of {data.source} are, name dataset.time or say "
            "dataset.ordered: true; otherwise leave it out."
        )


def _features(config: IsolationConfig, problem: Problem) -> Features:
    given, data = config.features, problem.data
    windows = given.windows
    if windows is None:
        # Shuffled folds leave no run of rows for a window to cover.
        in_runs = data.ordered and not config.validation.shuffle
        windows = [window for window in _WINDOWS if in_runs and 2 * window <= problem.fault_length]
    elif windows and config.validation.shuffle:
        raise InputError("features.windows needs unbroken runs of rows. Set validation.shuffle to false.")
    normal = int((problem.classes == 0).sum()) if problem.has_normal else 0
    residuals = given.residuals
    if residuals is None:
        residuals = "auto" if windows and normal >= 2 * max(LEAST_NORMAL, len(data.names)) else []
    elif residuals and normal < LEAST_NORMAL:
        raise InputError(
            f"features.residuals are learnt from at least {LEAST_NORMAL} normal rows, and {data.source} has "
            f"{normal}. Set dataset.normal, add rows, or leave the residuals out."
        )
    if isinstance(residuals, list):
        residuals = [_residual(residual, data, _LAGS if windows else 0) for residual in residuals]
    if not (given.levels or given.redundant or residuals):
        raise InputError(
            "features.levels is false, which leaves no features. Add redundant sensors or residuals."
        )
    redundant = [data.variables_named(group, "features.redundant") for group in given.redundant]
    for group in (group for group in redundant if len(group) < 2):
        raise InputError(
            f"features.redundant: '{group[0]}' is paired with itself. Name two different sensors."
        )
    return Features(
        windows=sorted(set(windows)), redundant=redundant, residuals=residuals, levels=given.levels
    )


def _residual(given: Residual, data: Dataset, usual_lags: int) -> Residual:
    """With its lags filled in, and its variables in the table's own spelling."""
    of, inputs, stores = (
        data.variables_named(getattr(given, key), f"features.residuals.{key}")
        for key in ("of", "inputs", "stores")
    )
    lags = usual_lags if given.lags is None else given.lags
    if stores and not (lags and set(stores) <= set(inputs)):
        raise InputError(
            f"features.residuals: the stores of '{of[0]}' must be among its inputs, and their rate of change "
            "needs lags."
        )
    if both := set(of) & set(inputs):
        raise InputError(f"features.residuals: '{min(both)}' would predict itself. Take it out of inputs.")
    if conditions := set(of) & set(data.conditions):
        raise InputError(
            f"features.residuals: '{min(conditions)}' is in dataset.conditions, which are never faults "
            "themselves. Take it out of one of them."
        )
    return given.model_copy(update={"of": of, "inputs": inputs, "stores": stores, "lags": lags})
