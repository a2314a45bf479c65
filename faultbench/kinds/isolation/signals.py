"""The steps from readings to isolation's features: levels and residuals, then their windows."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, complete_rows
from faultbench.config.isolation import Features
from faultbench.errors import InputError
from faultbench.features.autoregression import MAX_LAGS, Autoregression, history_of
from faultbench.features.chain import Chain, SideBySide
from faultbench.features.cleaning import optional_columns
from faultbench.features.conditions import Unexplained
from faultbench.features.residuals import Design, Differences, RbfResidual
from faultbench.features.scaling import Scaler, Standardise
from faultbench.features.step import Select, Stream
from faultbench.features.windows import WindowStatistics
from faultbench.kinds.isolation.problem import Problem

LEAST_NORMAL = 20  # rows to learn residuals from
_MOST_NORMAL = 50_000


def fit_features(problem: Problem, normal: Bools, config: Features) -> tuple[Chain, Floats, int]:
    """The steps; these rows as the last step would get them had they been new; and how many of the first
    features are readings, differences or listed residuals of the row itself."""
    data = problem.data
    scaler = replace(Scaler.fit(data.values, ~normal), keeps_blanks=True)
    rows = readings = scaler.transform(data.values)
    moving, adjust = np.setdiff1d(np.flatnonzero(scaler.informative), problem.conditions), Chain(())
    if len(problem.conditions):
        adjust = Chain((Unexplained.fit(rows, problem.conditions, problem.classes, normal),))
        readings = adjust.transform(rows)
    pairs = [pair for group in config.redundant for pair in combinations(map(data.names.index, group), 2)]
    models = _listed_residuals(problem, rows, normal, config)
    listed = len(pairs) + sum(model.signals for model in models)
    # One blank spoils all the residuals of its row, so a column that is often blank stays out of them.
    related = np.setdiff1d(moving, np.array(optional_columns(data.values), np.int64))
    relations = _relations(readings, data.sequences, normal, related, config)
    unscaled = SideBySide(
        (
            Differences(np.array(pairs, np.int64).reshape(-1, 2)),
            Chain((scaler, SideBySide((*models, *(Chain((adjust, step)) for step, _, _ in relations))))),
        )
    )
    residuals = unscaled.transform(data.values, Stream(data.sequences))
    # The rows that a model was fitted on fit it too well, and a classifier would learn that as "normal".
    for number, (_, at, out_of_fold) in enumerate(relations):
        first = listed + number * len(related)
        residuals[at, first : first + len(related)] = out_of_fold
    standardise = Standardise.fit(residuals[normal])
    levels, counted = moving if config.levels else moving[:0], related if config.windows else related[:0]
    signals = SideBySide(
        (Chain((scaler, adjust, Select(levels))), Chain((unscaled, standardise)), Select(counted))
    )
    steps = Chain((signals, WindowStatistics(tuple(config.windows or ()), len(levels), len(counted))))
    series = np.hstack([readings[:, levels], standardise.transform(residuals), data.values[:, counted]])
    return steps, series, len(levels) + listed


def _listed_residuals(problem: Problem, rows: Floats, normal: Bools, config: Features) -> list[RbfResidual]:
    data, models = problem.data, []
    for wanted in config.residuals if isinstance(config.residuals, list) else ():
        outputs, inputs = (np.array([*map(data.names.index, names)]) for names in (wanted.of, wanted.inputs))
        design = Design(outputs, inputs, wanted.lags or 0, tuple(map(wanted.inputs.index, wanted.stores)))
        faults = np.where(normal, 0, np.where(problem.classes > 0, problem.classes, -1))
        model = RbfResidual.fit(design, rows, data.sequences, faults, wanted.units)
        if model is None:
            raise InputError(
                f"{data.source}: too few complete normal rows to learn the residual of "
                f"{wanted.of[0]} with {wanted.lags} lags. Add normal rows, or lower its lags."
            )
        models.append(model)
    return models


def _relations(
    rows: Floats, sequences: Ints | None, normal: Bools, related: Ints, config: Features
) -> list[tuple[Chain, Ints, Floats]]:
    """Steps that whiten the related columns, each with some normal rows and their out-of-fold residuals."""
    known = np.flatnonzero(normal & complete_rows(rows, related))[:_MOST_NORMAL]
    if config.residuals != "auto" or len(known) < LEAST_NORMAL or not len(related):
        return []
    history, found = history_of(np.isin(np.arange(len(rows)), known), sequences)[known], []
    # A step fades from a one-step residual, and stays in a static one.
    orders = (
        {"residual": range(1), "innovation": range(MAX_LAGS + 1)}
        if config.windows
        else {"residual": range(1)}
    )
    for called, lags in orders.items():
        model, out_of_fold = Autoregression.fit(rows[np.ix_(known, related)], history, lags)
        step = Chain((Select(related), replace(model, called=called)))
        found.append((step, known[history >= np.sort(history)[-len(out_of_fold)]], out_of_fold))
    return found
