"""The steps from readings to isolation's features: levels and residuals, then their windows."""

from dataclasses import replace
from itertools import combinations

import numpy as np

from faultbench.arrays import Bools, Floats, Ints, complete_rows
from faultbench.config.isolation import Features
from faultbench.data.dataset import Dataset
from faultbench.errors import InputError
from faultbench.features.autoregression import MAX_LAGS, Autoregression, history_of
from faultbench.features.chain import Chain, SideBySide
from faultbench.features.cleaning import optional_columns
from faultbench.features.residuals import Differences, RbfResidual
from faultbench.features.scaling import Scaler, Standardise
from faultbench.features.step import Select, Stream
from faultbench.features.windows import WindowStatistics

LEAST_NORMAL = 20  # rows to learn residuals from
_MOST_NORMAL = 50_000


def fit_features(data: Dataset, normal: Bools, config: Features) -> tuple[Chain, Floats]:
    """The steps, and these rows as the last step would get them had they been new."""
    scaler = replace(Scaler.fit(data.values, ~normal), keeps_blanks=True)
    rows, moving = scaler.transform(data.values), np.flatnonzero(scaler.informative)
    pairs = [pair for group in config.redundant for pair in combinations(map(data.names.index, group), 2)]
    models = _listed_residuals(data, rows, normal, config)
    # One blank spoils all the residuals of its row, so a column that is often blank stays out of them.
    related = np.setdiff1d(moving, np.array(optional_columns(data.values), np.int64))
    relations = _relations(rows, data.sequences, normal, related, config)
    unscaled = SideBySide(
        (
            Differences(np.array(pairs, np.int64).reshape(-1, 2)),
            Chain((scaler, SideBySide((*models, *(step for step, _, _ in relations))))),
        )
    )
    residuals = unscaled.transform(data.values, Stream(data.sequences))
    # The rows that a model was fitted on fit it too well, and a classifier would learn that as "normal".
    for number, (_, at, out_of_fold) in enumerate(relations):
        first = len(pairs) + len(models) + number * len(related)
        residuals[at, first : first + len(related)] = out_of_fold
    standardise = Standardise.fit(residuals[normal])
    levels, counted = moving if config.levels else moving[:0], related if config.windows else related[:0]
    signals = SideBySide((Chain((scaler, Select(levels))), Chain((unscaled, standardise)), Select(counted)))
    steps = Chain((signals, WindowStatistics(tuple(config.windows or ()), len(levels), len(counted))))
    return steps, np.hstack([rows[:, levels], standardise.transform(residuals), data.values[:, counted]])


def _listed_residuals(data: Dataset, rows: Floats, normal: Bools, config: Features) -> list[RbfResidual]:
    models = []
    for wanted in config.residuals if isinstance(config.residuals, list) else ():
        outputs, inputs = (np.array([*map(data.names.index, names)]) for names in (wanted.of, wanted.inputs))
        model = RbfResidual.fit(rows, data.sequences, normal, outputs, inputs, wanted.lags or 0, wanted.units)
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
